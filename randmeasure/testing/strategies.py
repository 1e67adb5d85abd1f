"""Hypothesis strategies."""

import math
from typing import Any

import attrs
import numpy as np

from randmeasure._extras import import_extra
from randmeasure._numerics.labels import renumber
from randmeasure._parameters import Domain
from randmeasure._types import Bools, Ints
from randmeasure.measures import Interval, Set
from randmeasure.processes import (
    DirichletProcess,
    MixtureOfFiniteMixtures,
    NormalizedGeneralizedGamma,
    NormalizedInverseGaussian,
    NormalizedStable,
    PitmanYorProcess,
    RandomProbabilityMeasure,
)

import_extra("hypothesis", "testing")

from hypothesis import reject  # noqa: E402
from hypothesis import strategies as st  # noqa: E402
from hypothesis.extra.numpy import arrays  # noqa: E402

_NEAREST, _FARTHEST = 1e-3, 1e2


def block_sizes(max_blocks: int = 6, max_size: int = 8) -> st.SearchStrategy[list[int]]:
    """Non-empty lists of positive block sizes, in any order.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.block_sizes(), lambda sizes: len(sizes) > 1)
    [1, 1]
    """
    return st.lists(st.integers(1, max_size), min_size=1, max_size=max_blocks)


def partitions(max_items: int = 10) -> st.SearchStrategy[Ints]:
    """Label arrays, numbered by first appearance.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.partitions(), lambda labels: labels.max() > 0)
    array([0, 1])
    """
    labels = st.lists(st.integers(0, max_items - 1), min_size=1, max_size=max_items)
    return labels.map(lambda row: renumber(np.array([row], dtype=np.int64))[0])


def feature_matrices(max_items: int = 5, max_features: int = 5) -> st.SearchStrategy[Bools]:
    """Boolean matrices of one or more items, whose columns may be empty or repeated.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.feature_matrices(), lambda matrix: matrix.any())
    array([[ True]])
    """
    return arrays(np.bool_, st.tuples(st.integers(1, max_items), st.integers(0, max_features)), fill=st.nothing())


def cells(low: float = 0.0, high: float = 1.0, max_cells: int = 5) -> st.SearchStrategy[list[Set]]:
    """Two or more intervals that partition the line, cut on a grid between `low` and `high`.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.cells(), lambda cells: True)
    [Interval(low=-inf, high=0.0), Interval(low=0.0, high=inf)]
    """

    def intervals(steps: set[int]) -> list[Set]:
        cuts = [low + (high - low) * step / 64 for step in sorted(steps)]
        return [Interval(*ends) for ends in zip([-math.inf, *cuts], [*cuts, math.inf], strict=True)]

    return st.sets(st.integers(0, 64), min_size=1, max_size=max_cells - 1).map(intervals)


def _numbers_in(domain: Domain) -> st.SearchStrategy[float]:
    """Included ends, and numbers from 0.001 to 100 inside the ends."""
    ends = [
        end for end, included in ((domain.low, domain.includes_low), (domain.high, domain.includes_high)) if included
    ]
    distance = st.floats(math.log(_NEAREST), math.log(_FARTHEST)).map(math.exp)
    if math.isfinite(domain.high - domain.low):
        inside = st.floats(_NEAREST, 1 - _NEAREST).map(lambda u: domain.low + u * (domain.high - domain.low))
    elif math.isfinite(domain.low) or math.isfinite(domain.high):
        inside = distance.map(lambda x: domain.low + x if math.isfinite(domain.low) else domain.high - x)
    else:
        inside = st.floats(-_FARTHEST, _FARTHEST)
    return inside | st.sampled_from(ends) if ends else inside


def instances(cls: type, **given: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    """Instances of an attrs class, with each ``rm.parameter`` field drawn from its domain.

    Other fields keep their defaults unless `given` has a strategy for them. Combinations that the class refuses
    with a ValueError are skipped.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.instances(rm.DirichletProcess), lambda dp: True)
    DirichletProcess(concentration=1.0, base=None)
    """
    fields = [field for field in attrs.fields(cls) if field.init]
    drawn = {
        field.alias: _numbers_in(field.metadata["domain"]) for field in fields if "domain" in field.metadata
    } | given
    for field in fields:
        if field.default is attrs.NOTHING and field.alias not in drawn:
            raise TypeError(
                f"{cls.__name__}.{field.name} has no domain: declare it with rm.parameter, or pass a strategy"
            )

    def build(arguments: dict[str, Any]) -> Any:
        try:
            return cls(**arguments)
        except ValueError:
            reject()

    return st.fixed_dictionaries(drawn).map(build)


def pitman_yor_processes() -> st.SearchStrategy[PitmanYorProcess]:
    """Dirichlet and Pitman–Yor processes, with negative concentrations and finitely many species among them.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.pitman_yor_processes(), lambda py: py.discount < 0).max_clusters
    1
    """
    finite = st.builds(lambda m, a: PitmanYorProcess(m * a, -a), st.integers(1, 8), _numbers_in(Domain(0.0)))
    infinite = instances(PitmanYorProcess, discount=_numbers_in(Domain(0.0, 1.0, includes_low=True)))
    return instances(DirichletProcess) | infinite | finite


def processes() -> st.SearchStrategy[RandomProbabilityMeasure]:
    """Built-in random probability measures: Pitman–Yor, normalized generalized gamma, and mixtures of finite ones.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(rm.testing.strategies.processes(), lambda process: True)
    DirichletProcess(concentration=1.0, base=None)
    """
    components = st.sets(st.integers(1, 30), min_size=1, max_size=4)
    normalized = map(instances, (NormalizedGeneralizedGamma, NormalizedStable, NormalizedInverseGaussian))
    return st.one_of(pitman_yor_processes(), *normalized, instances(MixtureOfFiniteMixtures, components=components))
