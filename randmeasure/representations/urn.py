"""The urn: items are seated one at a time, by the predictive weights."""

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._compile import compiled
from randmeasure._limits import require_memory
from randmeasure._numerics.labels import batches
from randmeasure._parameters import parameter
from randmeasure._types import Bools, Floats, Ints
from randmeasure.representations.representation import Representation


class Predicts(Protocol):
    """Any exchangeable partition."""

    def predictive_weights(self, sizes: Any) -> Floats: ...


class OpensBlocks(Protocol):
    """A Gibbs-type partition: an item that opens no block joins one in proportion to its size − discount."""

    @property
    def discount(self) -> float: ...

    def sample_openings(self, given: Ints, n: int, size: int, rng: Generator) -> Bools:
        """Which of the next n items open a block, after blocks of the `given` sizes."""


@compiled
def _seat_joiners(opens: Bools, discount: float, given: Ints, repeats: Ints, rng: Generator, labels: Ints) -> None:
    # size − σ = (size − 1) + (1 − σ): copy an earlier joiner's label from `repeats`, or pick a block uniformly.
    share = 1 - discount
    per_share = 1 / share
    given_joiners = given.sum() - given.size
    for row in range(opens.shape[0]):
        blocks, joiners = given.size, given_joiners
        for i in range(opens.shape[1]):
            x = rng.random() * (joiners + blocks * share)
            copied = repeats[min(int(x), joiners)]
            label = copied if x < joiners else min(int((x - joiners) * per_share), blocks - 1)
            label = blocks if opens[row, i] else label
            labels[row, i] = repeats[joiners] = label
            blocks += opens[row, i]
            joiners += not opens[row, i]


def _gibbs_urn(process: OpensBlocks, given: Ints, rng: Generator, labels: Ints) -> None:
    size, n = labels.shape
    repeats = np.zeros(given.sum() - given.size + n + 1, dtype=np.int64)
    repeats[: -n - 1] = np.repeat(np.arange(given.size), given - 1)
    opens = process.sample_openings(given, n, size, rng)
    for rows in batches(size, n / 16):
        _seat_joiners(opens[rows], float(process.discount), given, repeats, rng, labels[rows])


def _general_urn(process: Predicts, given: Ints, rng: Generator, labels: Ints) -> None:
    @functools.lru_cache(maxsize=2**14)
    def weight_by_size(profile: tuple[int, ...]) -> Callable[[int], float]:
        return dict(zip(profile, process.predictive_weights(profile).tolist(), strict=False)).__getitem__

    for row in labels:
        sizes = given.tolist()
        for i, u in enumerate(rng.random(len(row)).tolist()):
            label = 0
            for weight in map(weight_by_size(tuple(sorted(sizes))), sizes):
                u -= weight
                if u < 0:
                    sizes[label] += 1
                    break
                label += 1
            else:
                sizes.append(1)
            row[i] = label


@attrs.frozen
class Urn(Representation):
    """The generalized Pólya urn, or Chinese restaurant.

    Partitions, values and counts are exact, and cost O(1) an item for a Gibbs-type process. Masses are the
    long-run frequencies of 1 / (4 tolerance²) items. An urn has no measure.

    Parameters
    ----------
    tolerance : float
        Bounds the root mean square error of a mass.

    Examples
    --------
    >>> rm.DirichletProcess(1.0).sample_partition(5, size=2, representation=rm.Urn(), rng=0).shape
    (2, 5)
    """

    name = "urn"
    tolerance: float = parameter(above=0, below=1, default=0.005)

    def supports(self, process: Any) -> bool:
        return hasattr(process, "predictive_weights")

    def error(self, process: Any, query: str) -> float:
        return self.tolerance if query == "masses" else 0.0

    def sample_partition(self, process: Any, n: int, size: int, rng: Generator) -> Ints:
        given = np.array(process.observed_sizes)
        prior = process.prior if given.size else process
        advice = "FinitePartition gives counts and masses without seating each item."
        require_memory(9.0 * n * size + 8.0 * (n + given.sum()), f"an urn of {n:.3g} items", advice)
        labels = np.empty((size, n), dtype=np.int64)
        (_gibbs_urn if hasattr(prior, "sample_openings") else _general_urn)(prior, given, rng, labels)
        return labels

    def sample_masses(self, process: Any, probabilities: Floats, rng: Generator) -> Floats:
        # Given G, a frequency is binomial, of variance at most 1 / (4 items).
        items = 0.25 / self.tolerance / self.tolerance
        advice = "Raise it, or use FinitePartition, whose masses are exact."
        require_memory(32 * items, f"an urn with tolerance={self.tolerance:g}", advice)
        return self.sample_counts(process, probabilities, math.ceil(items), rng) / math.ceil(items)
