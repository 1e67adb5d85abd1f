"""How many sticks a dependent feature model keeps, and where its chains start."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from randmeasure._types import Bools, Floats
from randmeasure.processes import IndianBuffetProcess
from randmeasure.samplers import CollapsedFeatures
from randmeasure.samplers._hyperpriors import Hyperprior
from randmeasure.samplers.dependent_chain import levels_of
from randmeasure.samplers.feature_chain import FeatureChain, Scales

_POOLED_SWEEPS = 100


def sticks_for(mass: Floats, rows: int, tolerance: float) -> int:
    """The least K at which the later sticks have `tolerance` holders on average: rows α (α / (1 + α))^K, over `mass`."""
    low, high = 0, 2**40
    while high - low > 1:
        middle = (low + high) // 2
        lost = rows * np.mean(mass * np.exp(-middle * np.log1p(1 / mass)))
        low, high = (middle, high) if lost > tolerance else (low, middle)
    return high


def pooled_start(
    mass: float, scales: Scales, data: Floats, features: Bools, hyperpriors: tuple[Hyperprior, ...], rng: Generator
) -> FeatureChain:
    """A short run of one Indian buffet on all the rows, whose moves find features and leave poor modes."""
    of_scales = tuple(each for each in hyperpriors if not each.is_of_process)
    chain = FeatureChain(IndianBuffetProcess(mass), scales, data, features, rng, of_scales)
    for _ in range(_POOLED_SWEEPS):
        CollapsedFeatures(jumps=20).step(chain)
        chain.finish_sweep()
    return chain


def functions_for(process: Any, points: Floats, features: Bools, size: int) -> tuple[Floats, Floats]:
    """So many log sticks, and items' functions that hold these features. The functions step across the thresholds."""
    rows = features.shape[1]
    shares = features.sum(axis=1) / (rows + 1)
    least = math.log(min(shares.min(initial=1.0), 1 / rows))
    log_sticks = np.r_[np.log(shares), least - np.arange(1, 1 + size - len(shares)) / process.mass]
    log_sticks -= 1e-9 * np.arange(size)  # no ties
    held = np.zeros((size, rows // len(points), len(points)), dtype=bool)
    held[: len(features)] = features.reshape(-1, *held.shape[1:])
    levels, step = levels_of(process, points, log_sticks)[:, None], 0.3 * np.sqrt(process._variances(points).sum(0))
    return log_sticks, np.where(held, np.minimum(levels - step, 0), np.maximum(levels + step, 0))
