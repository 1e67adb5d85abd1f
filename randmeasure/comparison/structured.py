"""What `compare` measures for hierarchies and for features."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from randmeasure._numerics.normal_pairs import normal_nodes
from randmeasure.comparison.statistics import (
    Experiment,
    Setting,
    Statistic,
    bounded,
    count_statistics,
    default_sets,
    experiments,
    mass_statistics,
)
from randmeasure.measures.conversion import as_base
from randmeasure.processes import DependentIndianBuffetProcess, FeatureProcess, HierarchicalProcess


def _nested(depth: int, lowest: Any) -> Any:
    """Two branches that part at the top, each of which ends in `lowest`."""
    for _ in range(depth - 1):
        lowest = [lowest]
    return [lowest, lowest]


def _first_and_last(nested: Any) -> Any:
    first, last = nested[0], nested[-1]
    while isinstance(first, list):
        first, last = first[0], last[-1]
    return first, last


@experiments.register
def _of_hierarchies(process: HierarchicalProcess, setting: Setting) -> Iterator[Experiment]:
    depth, gibbs = len(process.levels) - 1, all(level.gibbs_form for level in process.levels)
    n, (a, b) = setting.n or (4 if gibbs else 2), setting.sets or default_sets(as_base(process.base))
    sizes, groups, cells = _nested(depth, n), 2 if depth == 1 else _nested(depth - 1, 1), [a, b, ~(a | b)]
    law, p, between = process.num_clusters(sizes), process.mean(a), process.cov(a, a, apart=depth)
    note = f"Two groups that share only the top, of {n} items each. A = {a!r}, B = {b!r}; a prime marks the second."

    def side_by_side(sample: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        return lambda **options: np.hstack(_first_and_last(sample(*arguments, **options)))

    def measures_at(size: int, **options: Any) -> Any:
        return np.array(
            [
                [G(region) for G in process.sample_measure(groups, **options).leaves for region in cells]
                for _ in range(size)
            ]
        )

    partition = [
        bounded("E K", lambda x: x.max(axis=1) + 1, law.mean(), 2 * n - 1),
        bounded("Var K", lambda x: (x.max(axis=1) + 1 - law.mean()) ** 2, law.var(), (2 * n - 1) ** 2),
        bounded("P(tie within)", lambda x: x[:, -1] == x[:, -2], process.tie_probability(), 1),
        bounded("P(tie between)", lambda x: x[:, -1] == x[:, 0], process.tie_probability(depth), 1),
    ]
    yield Experiment("partition", side_by_side(process.sample_partition, sizes), partition, note)
    counts = count_statistics(process, a, n)
    counts += [bounded("Cov(N(A), N′(A))", lambda x: (x[:, 0] - n * p) * (x[:, 3] - n * p), n * n * between, n * n)]
    yield Experiment("counts", side_by_side(process.sample_counts, cells, sizes), counts, note)
    masses = mass_statistics(process, a, b, 4)
    across = Statistic(
        "Cov(G(A), G′(A))", lambda x: (x[:, 0] - p) * (x[:, 3] - p), between, masses[1].jump, masses[1].bias
    )
    yield Experiment("masses", side_by_side(process.sample_masses, cells, groups), [*masses, across], note)
    yield Experiment("measure", measures_at, [*masses[:2], across], note, share_of_draws=0.1)


def _count(name: str, count: Callable[[Any], Any], mean: float) -> Statistic:
    """A count of features. It has no bound, so its range is taken to be that of a Poisson count."""
    return bounded(name, lambda draws: [count(draw) for draw in draws], mean, 3 + mean + 3 * math.sqrt(mean))


def _feature_statistics(
    shared: Callable[[int], float], law: Any, n: int, matrix: Callable[[Any], Any]
) -> list[Statistic]:
    def held(draw: Any) -> int:
        return int(np.count_nonzero(matrix(draw).any(axis=0)))

    mean = law.mean() if law else sum((-1) ** (r + 1) * math.comb(n, r) * shared(r) for r in range(1, n + 1))
    statistics = [_count(f"E K_{n}", held, mean)]
    if law:
        statistics.append(_count(f"Var K_{n}", lambda draw: (held(draw) - mean) ** 2, law.var()))
    return [
        *statistics,
        _count("features of the first", lambda z: np.count_nonzero(matrix(z)[0]), shared(1)),
        _count("features of the last", lambda z: np.count_nonzero(matrix(z)[-1]), shared(1)),
        _count("shared by first and last", lambda z: np.count_nonzero(matrix(z)[0] & matrix(z)[-1]), shared(2)),
        _count("shared by all", lambda z: np.count_nonzero(matrix(z).all(axis=0)), shared(n)),
    ]


@experiments.register
def _of_features(process: FeatureProcess, setting: Setting) -> Iterator[Experiment]:
    poisson = hasattr(process, "new_feature_rate")
    n = setting.n or (12 if poisson else 4)
    if not poisson and n > 12:
        raise ValueError(f"n must be at most 12 where the feature count comes from an alternating sum, got {n}")
    statistics = _feature_statistics(
        process.shared_features, process.num_features(n) if poisson else None, n, lambda z: z
    )
    yield Experiment("features", functools.partial(process.sample_features, n), statistics)


@experiments.register
def _of_dependent_features(process: DependentIndianBuffetProcess, setting: Setting) -> Iterator[Experiment]:
    n, (start, end) = setting.n or 12, setting.times or (1.0, 2.0)
    shared, law = functools.partial(process.shared_features, time=end), process.num_features(n, end)
    statistics = _feature_statistics(shared, law, n, lambda z: z[1])
    if not process._listed_length_scales:  # features have the intensity α db / b
        points, weights = normal_nodes(0.5, 6.0)
        kept = process.mass * weights @ process.persistence(ndtr(points), start, end)
        statistics.append(_count("kept by the first", lambda z: np.count_nonzero(z[0, 0] & z[1, 0]), kept))
    note = f"The matrix is at time {end}; a feature is kept if it was also held at time {start}."
    yield Experiment("prevalences", functools.partial(process.sample_features, n, [start, end]), statistics, note)
