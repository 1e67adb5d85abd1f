"""Expectations under correlated standard normals, accurate far into the tails."""

import math
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from randmeasure._numerics.logspace import flat_broadcast
from randmeasure._numerics.quadrature import log_integrals
from randmeasure._types import Floats, Ints


def normal_nodes(step: float, reach: float = 9.0) -> tuple[Floats, Floats]:
    """Points and weights of the trapezoid rule for a standard normal, which converges geometrically."""
    points = np.arange(-reach, reach + step / 2, step)
    return points, step / math.sqrt(2 * math.pi) * np.exp(-(points**2) / 2)


def mean_surprise(count: int, correlation: float, least: bool) -> float:
    """E −log Φ(M), for M the least or the greatest of `count` standard normals with a common correlation."""
    points, weights = normal_nodes(0.1, 12.0)
    greatest = ndtri_exp(log_ndtr(points) / count)
    extremes = np.add.outer(
        math.sqrt(correlation) * points, math.sqrt(1 - correlation) * (-greatest if least else greatest)
    )
    return float(-weights @ log_ndtr(extremes) @ weights)


def stays_below(level: Any, correlation: Any) -> Floats:
    """P(Y < c | X < c) with c = Φ⁻¹(level), broadcast.

    By Plackett's identity P(X < c, Y < c) = max(0, 2 level − 1) + ∫ exp(−c²(1 + x²)/2) / (π(1 + x²)) dx, from
    x² = (1 − r)/(1 + r) up. Every term is positive.
    """
    shape, (level, correlation) = flat_broadcast(level, correlation)
    result = np.where(correlation == 1, 1.0, np.maximum(2 * level - 1, 0) / level)
    inside = (abs(correlation) < 1) & (level < 1)
    half_squares, starts = ndtri(level[inside]) ** 2 / 2, np.sqrt((1 - correlation[inside]) / (1 + correlation[inside]))

    def integrand(y: Floats, rows: Ints) -> Floats:
        spread = 1 + (starts[rows, None] + np.exp(y)) ** 2
        return np.asarray(y - half_squares[rows, None] * spread - np.log(spread))

    logs = log_integrals(integrand, -np.log(1 / (1 + starts) + np.sqrt(half_squares) + half_squares * starts))
    result[inside] += np.exp(logs - math.log(math.pi) - np.log(level[inside]))
    return np.asarray(np.minimum(result, 1.0).reshape(shape))
