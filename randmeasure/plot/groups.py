"""The picture of a hierarchy's measures."""

import numpy as np

from randmeasure._arguments import as_count
from randmeasure.measures import GroupMeasures
from randmeasure.plot._axes import Axes, axes_or_new


def group_measures(groups: GroupMeasures, count: int = 30, *, ax: Axes | None = None) -> Axes:
    """The top measure and each group's, a row each on one scale, over the `count` atoms that weigh most in any.

    Atoms on the line stand at their values, and others in the top measure's order.

    Examples
    --------
    >>> hdp = rm.HierarchicalDirichletProcess(5.0, 2.0, stats.norm())
    >>> ax = rm.plot.group_measures(hdp.sample_measure(3, rng=0))
    """
    if not isinstance(groups, GroupMeasures):
        raise TypeError(f"groups must be one draw of a hierarchical process's sample_measure, got {type(groups)}")
    weights = GroupMeasures([groups.top, *groups], groups.top).weights
    shown = np.sort(np.argsort(weights.max(axis=0))[-as_count(count, "count", 1) :])
    on_line = groups.top.is_real and groups.top.base.is_diffuse
    places, heights = groups.atoms[shown] if on_line else shown, 0.9 * weights[:, shown] / weights.max()
    ax, colours = axes_or_new(ax, (6.4, 1.2 + 0.7 * len(weights))), [f"C{k % 10}" for k in range(len(shown))]
    for row, spikes in enumerate(heights):
        ax.axhline(-row, color="0.7", linewidth=0.6, zorder=0)
        ax.vlines(places, -row, spikes - row, colors=colours, linewidth=2.5)
    ax.set_yticks(-np.arange(len(weights)), ["top", *(f"group {j}" for j in range(len(weights) - 1))])
    ax.set(xlabel="atom" if on_line else "atom's number", ylim=(0.85 - len(weights), 1))
    ax.set_title(f"The {len(shown)} heaviest atoms; the tallest spike is {weights.max():.2g}", fontsize="medium")
    return ax
