"""Every partition of a few items."""

from collections.abc import Iterator

import numpy as np

from randmeasure._arguments import as_count
from randmeasure._limits import require_memory
from randmeasure._numerics.combinatorics import integer_partitions
from randmeasure._types import Ints


def set_partitions(n: int) -> Ints:
    """Every partition of n items, one a row, as labels by first appearance, in lexicographic order.

    Examples
    --------
    >>> rm.testing.set_partitions(3).tolist()
    [[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [0, 1, 2]]
    """
    n, row = as_count(n, "n"), [1]
    for _ in range(min(n, 30)):  # Bell's triangle
        row = np.cumsum([row[-1], *row], dtype=float).tolist()
    require_memory(24.0 * n * row[0], f"listing the partitions of n={n} items")
    labels = np.zeros((1, 0), dtype=np.int64)
    for _ in range(n):
        choices = labels.max(axis=1, initial=-1) + 2
        last = np.arange(choices.sum()) - np.repeat(np.cumsum(choices) - choices, choices)
        labels = np.column_stack([np.repeat(labels, choices, axis=0), last])
    return labels


def size_profiles(n: int) -> Iterator[tuple[int, ...]]:
    """Every list of block sizes that sums to n, each in decreasing order.

    Examples
    --------
    >>> list(rm.testing.size_profiles(3))
    [(3,), (2, 1), (1, 1, 1)]
    """
    return integer_partitions(as_count(n, "n"))
