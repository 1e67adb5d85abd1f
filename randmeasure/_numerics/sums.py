"""Sums of smooth sequences of any length."""

import math
from collections.abc import Callable

import numpy as np

from randmeasure._types import Floats

_DIRECT_TERMS = 4096
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def smooth_sum(term: Callable[[Floats], Floats], count: int) -> float:
    """Σ term(i) over i < count, in O(log count).

    `term` takes real i, and must vary on the scale of i itself, as ratios of gamma functions do. The first
    terms are added directly and the rest by the midpoint Euler–Maclaurin formula.
    """
    if count <= 2 * _DIRECT_TERMS:
        return float(term(np.arange(count, dtype=np.float64)).sum())
    start, end = _DIRECT_TERMS - 0.5, count - 0.5
    edges = np.geomspace(start, end, 2 + math.ceil(2 * math.log2(end / start)))
    half_widths = np.diff(edges)[:, None] / 2
    integral = (term(edges[:-1, None] + half_widths * (1 + _NODES)) * half_widths * _WEIGHTS).sum()
    head = term(np.arange(_DIRECT_TERMS + 1.0))
    last = term(count - np.array([3.0, 2.0, 1.0]))
    slope_change = last @ [1, -3, 2] - (head[-1] - head[-2])
    return float(head[:-1].sum() + integral - slope_change / 24)
