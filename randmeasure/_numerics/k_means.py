"""A quick partition of points, from which better ones start."""

import numpy as np
from numpy.random import Generator

from randmeasure._numerics.labels import batches
from randmeasure._types import Floats, Ints

_CANDIDATES, _ROUNDS = 4, 8


def nearest(points: Floats, centres: Floats) -> Ints:
    """Each point's nearest centre."""
    halves = (centres**2).sum(axis=1) / 2
    some = batches(len(points), len(centres))
    # Rounding lets exact ties fall the same way whatever the units of the data were.
    return np.concatenate([np.round(halves - points[rows] @ centres.T, 6).argmin(axis=1) for rows in some])


def means_by_label(points: Floats, labels: Ints) -> Floats:
    """For labels that use each of 0, ..., K − 1."""
    members = labels == np.arange(labels.max() + 1)[:, None]
    return np.asarray(members @ points / members.sum(axis=1, keepdims=True))


def spreads_within(points: Floats, labels: Ints) -> Floats:
    """Each standardized column's variance within the groups. As a unit it favours the columns that separate them."""
    return np.asarray(((points - means_by_label(points, labels)[labels]) ** 2).mean(axis=0).clip(0.1))


def k_means(points: Floats, count: int, rng: Generator, reweighs: bool = False) -> Ints:
    """Labels of at most `count` groups. Each seed is the best of a few points drawn by squared distance.

    If it `reweighs`, standardized columns are measured by their spread within the groups. That finds groups that
    differ in a few columns of many.
    """
    norms, distances = (points**2).sum(axis=1), np.full(len(points), 1e100)
    seeds: list[int] = []
    while len(seeds) < count and distances.sum() > 1e-6:
        drawn = rng.choice(len(points), _CANDIDATES, p=distances / distances.sum())
        trials = np.clip(norms + norms[drawn, None] - 2 * points[drawn] @ points.T, 0, distances).round(9)
        best = trials.sum(axis=1).round(6).argmin()
        seeds, distances = [*seeds, drawn[best]], trials[best]
    centres, units = points[seeds], np.ones(points.shape[1])
    for _ in range(_ROUNDS * (3 if reweighs else 1)):
        labels = np.unique(nearest(points / units, centres / units), return_inverse=True)[1]
        centres = means_by_label(points, labels)
        units = spreads_within(points, labels) if reweighs else units
    return labels
