"""Pictures of how many clusters there are, and how large."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from randmeasure._arguments import as_count
from randmeasure.measures import CountLaw, DiscreteMeasure
from randmeasure.measures.jumps import JumpMeasure
from randmeasure.plot._axes import Axes, axes_or_new, labelled
from randmeasure.processes import GrowthCurve


def count_laws(laws: CountLaw | Sequence[CountLaw] | Mapping[Any, CountLaw], *, ax: Axes | None = None) -> Axes:
    """Laws of counts side by side, each over its central 99.98%. A dict's keys are the legend.

    Examples
    --------
    >>> priors = {"DP": rm.DirichletProcess(19.2), "PY": rm.PitmanYorProcess(1.0, 0.73)}
    >>> ax = rm.plot.count_laws({name: prior.num_clusters(50) for name, prior in priors.items()})
    """
    ax = axes_or_new(ax)
    for label, law in labelled(laws, CountLaw, "laws"):
        low, high = law.interval(0.9998)
        counts = np.arange(low, high + 1)
        ax.plot(counts, law.pmf(counts), marker="o" if len(counts) <= 80 else "", markersize=3, label=label)
    ax.locator_params(axis="x", integer=True)
    ax.set_ylim(bottom=0, auto=None)
    return _finish(ax, xlabel="count", ylabel="probability")


def growth_curves(
    curves: GrowthCurve | Sequence[GrowthCurve] | Mapping[Any, GrowthCurve], *, ax: Axes | None = None
) -> Axes:
    """The number of clusters against the sample size, with bands: solid up to the sample in hand, dashed beyond.

    Examples
    --------
    >>> ax = rm.plot.growth_curves(rm.DirichletProcess(3.0).growth_curve(range(31), sizes=[6, 3, 1, 1]))
    """
    ax = axes_or_new(ax)
    for label, curve in labelled(curves, GrowthCurve, "curves"):
        n, mean, low, high = np.array([curve.n, curve.mean, curve.low, curve.high])[:, np.argsort(curve.n)]
        seen = int(np.searchsorted(n, curve.observed, side="right")) if curve.observed else len(n)
        (line,) = ax.plot(n[:seen], mean[:seen], label=label)
        ax.plot(n[max(seen - 1, 0) :], mean[max(seen - 1, 0) :], "--", color=line.get_color())
        ax.fill_between(n, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if curve.observed:
            ax.axvline(curve.observed, color="0.6", linewidth=0.8, zorder=0)
    return _finish(ax, xlabel="sample size", ylabel="clusters")


def ranked_weights(measures: Any, count: int = 1000, *, ax: Axes | None = None) -> Axes:
    """The `count` largest weights of each drawn measure against their rank, on log scales.

    Only the atoms shown are ranked, so refine a measure first to see further down its tail.

    Examples
    --------
    >>> ax = rm.plot.ranked_weights({"PY": rm.PitmanYorProcess(1.0, 0.5).sample_measure(rng=0)})
    """
    ax, count = axes_or_new(ax), as_count(count, "count", 1)
    for label, measure in labelled(measures, DiscreteMeasure | JumpMeasure, "measures"):
        weights = np.sort(measure.weights[measure.weights > 0])[::-1][:count]
        ax.loglog(np.arange(1, len(weights) + 1), weights, marker=".", markersize=3, label=label)
    return _finish(ax, xlabel="rank", ylabel="weight")


def _finish(ax: Axes, **settings: Any) -> Axes:
    ax.set(**settings)
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax
