"""Counting partitions."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from randmeasure._types import Ints


def log_num_set_partitions(sizes: Ints) -> float:
    """log of the number of set partitions with these positive block sizes: n! / (Π n_j! Π m_i!)."""
    _, multiplicities = np.unique(sizes, return_counts=True)
    return float(gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum() - gammaln(multiplicities + 1).sum())


def num_growth_patterns(multiplicities: list[int], m: int) -> float:
    """A bound on the size profiles reached by adding up to m items, for m up to 500, and inf beyond.

    Each of `multiplicities` counts the blocks of one size that can grow; new blocks can open without limit.
    """
    if m > 500:
        return np.inf
    ways = np.ones(m + 1)  # generating function 1/(1 − x), times 1/(1 − x^part) for each part allowed
    for blocks in [*multiplicities, m]:
        for part in range(1, min(blocks, m) + 1):
            for residue in range(part):
                ways[residue::part] = np.cumsum(ways[residue::part])
    return float(ways[m])


def integer_partitions(n: int, largest: int | None = None) -> Iterator[tuple[int, ...]]:
    """Every decreasing list of positive integers that sums to n."""
    if n == 0:
        yield ()
    for first in range(n if largest is None else min(n, largest), 0, -1):
        for rest in integer_partitions(n - first, first):
            yield (first, *rest)
