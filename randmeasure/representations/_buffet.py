"""The buffet: each item takes features by how many hold them, and then opens new ones."""

from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from randmeasure._limits import require_steps
from randmeasure._types import Floats
from randmeasure.measures.feature_matrices import FeatureBatch
from randmeasure.representations._columns import fill_columns, new_features


class HasBuffet(Protocol):
    """A feature process with a buffet rule."""

    @property
    def linear_rule(self) -> tuple[float, float] | None:
        """(c, σ) if the item after n takes a feature held by m with probability (m − σ) / (n + c)."""

    def _keep_probabilities(self, n: Any, m: Any) -> Floats: ...

    def _new_feature_rates(self, n: Any) -> Floats: ...


def buffet(process: HasBuffet, n: int, size: int, rng: Generator) -> FeatureBatch:
    """`size` matrices of n items."""
    widths, first = new_features(process._new_feature_rates(np.arange(n)), size, rng)
    if process.linear_rule is not None:
        concentration, discount = process.linear_rule
        return fill_columns(n, widths, first, np.array(1 - discount), concentration, rng)
    require_steps(n * (1e5 + 20.0 * len(first)), f"serving n={n} items by a buffet rule in Python")
    holders, taken = np.zeros(len(first), dtype=np.int64), []
    for item in range(n):
        counts, inverse = np.unique(holders[first < item], return_inverse=True)
        takes = first == item
        takes[first < item] = rng.random(len(inverse)) < process._keep_probabilities(item, counts)[inverse]
        holders += takes
        taken.append(np.flatnonzero(takes))
    items = np.repeat(np.arange(n), list(map(len, taken)))
    return FeatureBatch(n, widths, holders, items[np.argsort(np.concatenate(taken), kind="stable")])
