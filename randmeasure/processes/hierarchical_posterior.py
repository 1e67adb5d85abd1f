"""The group measures of a hierarchical process, given observed values."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_generator
from randmeasure._types import Floats, Ints, Seed, Size, Values
from randmeasure.measures.base import short_repr
from randmeasure.measures.points import array_key, keys
from randmeasure.processes._franchise import Levels, Seating, Tables, draw_measures
from randmeasure.processes._groups import Groups
from randmeasure.processes._reseating import Reseating
from randmeasure.processes._table_counts import TableCounts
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
        return all(level._admits(route) for level in given)

    @functools.cached_property
    def _on_atoms(self) -> Floats:
        base = self.prior.atom_law
        return np.array([0.0 if base.is_diffuse else base({atom}) for atom in keys(self.atoms)])

    @functools.cached_property
    def _tables(self) -> DirichletTables | TableCounts:
        levels = self.prior.levels
        on_atoms = concentration * self._on_atoms if (concentration := levels[0].dirichlet_concentration) else None
        if self.exact:
            return DirichletTables.of(levels, self.counts, on_atoms)
        return TableCounts.of(levels, self._groups, self.counts, on_atoms)

    def _seatings(self, count: int, rng: Generator) -> Iterator[tuple[Levels, Seating | None]]:
        """For each draw, the levels with the top given its items, and the tables of every group below."""
        top, *below = levels = self.prior.levels
        if not len(self.atoms):
            return iter([(levels, None)] * count)
        drawn: Iterator[tuple[Ints, Seating]]
        gibbs = all(level.gibbs_form is not None for level in levels)
        source = self._tables if gibbs else Reseating(levels, self._groups, self.counts, self._on_atoms)
        if isinstance(source, DirichletTables):  # a Dirichlet group needs only its own counts
            held = [np.flatnonzero(row) for row in self.counts]
            tables = [
                Tables(row[clusters], clusters, clusters) for row, clusters in zip(self.counts, held, strict=True)
            ]
            drawn = ((sizes, [tables]) for sizes in source.draw(count, rng))
        else:
            drawn = (source.draw(self.sweeps, rng) for _ in range(count))
        return (([top._given(self.atoms, sizes), *below], seating) for sizes, seating in drawn)

    def sample_measure(self, size: Size = None, *, representation: Route = None, rng: Seed = None) -> Any:
        """One `GroupMeasures`, or a list of independent ones."""
        shape, count = plan_draws(size, (1000 + 3 * len(self.atoms)) * self._groups.num_nodes, "numbers or more")
        generator, groups = as_generator(rng), self._groups
        seatings = self._seatings(count, generator)
        return nest([draw_measures(levels, representation, groups, generator, own) for levels, own in seatings], shape)

    def sample_masses(self, cells: Any, size: Size = None, *, representation: Route = None, rng: Seed = None) -> Any:
        """The masses of the cells: an array of shape (*size, cells) a group."""
        cells, shape, base = self.prior.levels[0]._plan_cells(cells, size, len(self.counts))
        masses, generator = np.empty((len(self.counts), *base.shape)), as_generator(rng)

        def draw(level: Any, tables: Tables, probabilities: Floats) -> Any:
            given = level._given(self.atoms[tables.clusters], tables.sizes) if len(tables.sizes) else level
            route = given._route(representation, "masses")
            return given._draw_cells(route, "sample_masses", cells, probabilities[None], generator)[0]

        for index, (levels, seating) in enumerate(self._seatings(len(base), generator)):
            rows = [draw(levels[0], Tables(), base[0])]
            for depth, children in enumerate(self._groups.children):
                above = np.repeat(np.reshape(rows, (-1, base.shape[1])), children, axis=0)
                tables = seating[depth] if seating else [Tables()] * len(above)
                rows = [draw(levels[depth + 1], own, row) for own, row in zip(tables, above, strict=True)]
            masses[:, index] = np.reshape(rows, (-1, base.shape[1]))
        return self._groups.nest(list(masses.reshape(len(masses), *shape, base.shape[1])))
