"""The group measures of a hierarchical process, given observed values."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_generator
from randmeasure._limits import require_steps
from randmeasure._types import Floats, Ints, Seed, Size, Values
from randmeasure.measures import GroupMeasures
from randmeasure.measures.base import short_repr
from randmeasure.measures.cells import as_cells
from randmeasure.measures.conversion import as_base
from randmeasure.measures.points import array_key, keys
from randmeasure.processes._franchise import Tables, draw_measures
from randmeasure.processes._groups import Groups
from randmeasure.processes._reseating import Reseating
from randmeasure.processes._table_sums import DirichletTables, factorizes
from randmeasure.processes.process import Process, Route, nest, plan_draws
from randmeasure.representations import Representation

if TYPE_CHECKING:
    from randmeasure.processes.hierarchical import HierarchicalProcess


@attrs.frozen(repr=False, slots=False)
class HierarchicalPosterior(Process):
    """The groups' measures given their observations, from `HierarchicalProcess.posterior`.

    A draw first finds how the observations sit at tables, and given that, each level is its own posterior. Every
    measure has the observed values as its first atoms.

    Attributes
    ----------
    prior : HierarchicalProcess
    atoms : ndarray
        The distinct observations, sorted.
    counts : ndarray of shape (groups, atoms)
        How often each of the lowest groups observed each.
    sweeps : int
        The length of the Gibbs chain behind each draw, where the draws are not `exact`.

    Examples
    --------
    >>> posterior = rm.HierarchicalDirichletProcess(5.0, 2.0).posterior([[0.1, 0.1, 0.7], [0.7], []])
    >>> posterior.exact, posterior.counts.tolist(), len(posterior.sample_measure(rng=0))
    (True, [[2, 1], [0, 1], [0, 0]], 3)
    """

    prior: "HierarchicalProcess"
    atoms: Values = attrs.field(eq=array_key)
    counts: Ints = attrs.field(eq=array_key)
    sweeps: int
    _groups: Groups = attrs.field(repr=False, eq=lambda groups: tuple(map(array_key, groups.children)))
    __repr__ = short_repr

    def __attrs_post_init__(self) -> None:
        def fewest_tables(level: int, parts: list[Any]) -> Any:
            items, process = (
                np.sum([np.zeros(len(self.atoms), dtype=np.int64), *parts], axis=0),
                self.prior.levels[level],
            )
            if process.gibbs_form is not None and np.count_nonzero(items) > process.gibbs_form.max_clusters:
                raise ValueError(
                    f"observations must be possible, but {process!r} cannot give {np.count_nonzero(items)} values"
                )
            return np.minimum(items, 1)

        self._groups.fold([fewest_tables(-1, [row]) for row in self.counts], fewest_tables)

    @property
    def exact(self) -> bool:
        """Whether the tables are drawn exactly, as they are for Dirichlet groups right under a Gibbs-type top."""
        return factorizes(self.prior.levels)

    def _admits(self, route: Representation) -> bool:
        given = (level._given(np.zeros(1), np.ones(1, dtype=np.int64)) for level in self.prior.levels)
        return route.answers("measure") and all(level._admits(route) for level in given)

    @functools.cached_property
    def _on_atoms(self) -> Floats:
        base = self.prior.atom_law
        return np.array([0.0 if base.is_diffuse else base({atom}) for atom in keys(self.atoms)])

    @functools.cached_property
    def _exact_tables(self) -> DirichletTables:
        concentration = self.prior.levels[0].dirichlet_concentration
        return DirichletTables.of(
            self.prior.levels, self.counts, concentration * self._on_atoms if concentration else None
        )

    def _seatings(self, count: int, rng: Generator) -> Iterator[tuple[Ints, list[list[Tables]]]]:
        if self.exact:  # a Dirichlet group needs only its own counts
            held = [np.flatnonzero(row) for row in self.counts]
            tables = [
                Tables(row[clusters], clusters, clusters) for row, clusters in zip(self.counts, held, strict=True)
            ]
            return ((top, [tables]) for top in self._exact_tables.draw(count, rng))
        cost = sum(3e3 if level.gibbs_form else 10 * level.steps_an_eppf for level in self.prior.levels)
        require_steps(cost * self.counts.sum() * (self.sweeps + 1), f"reseating {self.counts.sum()} observations")
        chains = Reseating(self.prior.levels, self._groups, self.counts, self._on_atoms)
        return (chains.draw(self.sweeps, rng) for _ in range(count))

    def _draws(self, count: int, representation: Route, rng: Generator) -> Iterator[GroupMeasures]:
        top, *below = levels = self.prior.levels
        if not len(self.atoms):
            return (draw_measures(levels, representation, self._groups, rng) for _ in range(count))
        return (
            draw_measures([top._given(self.atoms, sizes), *below], representation, self._groups, rng, seating)
            for sizes, seating in self._seatings(count, rng)
        )

    def sample_measure(self, size: Size = None, *, representation: Route = None, rng: Seed = None) -> Any:
        """One `GroupMeasures`, or a list of independent ones."""
        shape, count = plan_draws(size, (1000 + 3 * len(self.atoms)) * self._groups.num_nodes, "numbers or more")
        return nest(list(self._draws(count, representation, as_generator(rng))), shape)

    def sample_masses(self, cells: Any, size: Size = None, *, representation: Route = None, rng: Seed = None) -> Any:
        """The masses of the cells under such draws: an array of shape (*size, cells) a group."""
        checked = as_cells(cells, as_base(self.prior.base))
        width = len(checked.probabilities(self.prior.atom_law))
        shape, count = plan_draws(size, width * len(self.counts), "cells in all groups")
        masses = np.empty((len(self.counts), count, width))
        for draw, measures in enumerate(self._draws(count, representation, as_generator(rng))):
            for group, measure in enumerate(measures.leaves):
                masses[group, draw] = checked.probabilities(measure)
        return self._groups.nest(list(masses.reshape(len(masses), *shape, width)))
