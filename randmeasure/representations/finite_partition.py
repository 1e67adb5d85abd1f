"""Finite partitions: the joint law of the masses of cells, with no atoms."""

import math
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._limits import require_memory
from randmeasure._numerics.labels import batches, scatter
from randmeasure._numerics.variates import multinomial
from randmeasure._parameters import parameter
from randmeasure._types import Floats, Ints
from randmeasure.representations._halving import partition_by_halving
from randmeasure.representations.representation import Representation


class HasCellLaw(Protocol):
    """A process whose finite-dimensional laws can be drawn from."""

    @property
    def observed_sizes(self) -> Ints: ...

    @property
    def dirichlet_concentration(self) -> float | None:
        """α if the cells' law is Dirichlet(α · probabilities)."""

    @property
    def exact_totals(self) -> bool:
        """Whether a cell's mass can be drawn exactly, and not only to a tolerance."""

    def sample_log_cell_masses(self, probabilities: Floats, rng: Generator, tolerance: float) -> Floats:
        """The logs of the masses of any fixed atoms and of the cells, for each row of base probabilities."""


@attrs.frozen
class FinitePartition(Representation):
    """The law of (G(A_1), ..., G(A_r)), drawn directly.

    Masses and counts are exact. A Dirichlet process's partitions are exact too: cells are halved until each holds
    one cluster. Other processes' clusters are the cells of a fine grid. There is no measure.

    For the Indian buffet process at discount 0, and the dependent one, it is the beta-Bernoulli model with K columns.

    Parameters
    ----------
    tolerance : float
        Bounds the probability that the grid merges any two clusters. For a Lévy density outside the generalized
        gamma family, where each cell's small jumps are replaced by their mean, it also bounds the root mean square
        error of a mass, relative to the total, and the total variation distance of counts. For features it bounds
        that distance, and so sets K.

    Examples
    --------
    >>> py = rm.PitmanYorProcess(1.0, 0.9, stats.norm())
    >>> masses = py.sample_masses([-1.0, 0.5], representation=rm.FinitePartition(), rng=0)
    >>> masses.shape, round(float(masses.sum()), 12)
    ((3,), 1.0)
    """

    name = "finite_partition"
    tolerance: float = parameter(above=0, below=1, default=0.005)

    def supports(self, process: Any) -> bool:
        return hasattr(process, "sample_log_cell_masses") or hasattr(process, "sample_finite_prevalences")

    def error(self, process: Any, query: str) -> float:
        if query in ("features", "prevalences"):
            return self.tolerance
        on_grid = query == "partition" and process.dirichlet_concentration is None
        return self.tolerance if on_grid or not process.exact_totals else 0.0

    def for_seating(self, n: int) -> Representation:
        # Errors of mean 0 and size e in the masses move the law of n items by about 2 n² e².
        return self.with_tolerance(math.sqrt(self.tolerance / (20 * max(n, 1) * (n + 1))))

    def sample_masses(self, process: HasCellLaw, probabilities: Floats, rng: Generator) -> Floats:
        size, cells = probabilities.shape
        masses = np.empty((size, len(process.observed_sizes) + cells))
        for rows in batches(size, masses.shape[1]):
            np.exp(process.sample_log_cell_masses(probabilities[rows], rng, self.tolerance), out=masses[rows])
        return masses

    def sample_counts(self, process: HasCellLaw, probabilities: Floats, n: int, rng: Generator) -> Ints:
        return multinomial(n, self.for_seating(n).sample_masses(process, probabilities, rng), rng)

    def sample_partition(self, process: HasCellLaw, n: int, size: int, rng: Generator) -> Ints:
        labels = np.zeros((size, n), dtype=np.int64)
        if process.dirichlet_concentration is not None:
            for rows in batches(size, n):
                partition_by_halving(process.dirichlet_concentration, rng, labels[rows])
            return labels
        cells, placed = self._grid_size(process, n), np.zeros(size, dtype=np.int64)
        for rows in batches(size, cells):
            grid = np.broadcast_to(1 / cells, (rows.stop - rows.start, cells))
            counts = rng.multinomial(n, self.for_seating(n).sample_masses(process, grid, rng))
            scatter(counts, 0, np.arange(rows.start, rows.stop), placed, rng, labels)
        return labels

    def sample_prevalences(self, process: Any, n: int, size: int, rng: Generator) -> Floats:
        return np.asarray(process.sample_finite_prevalences(n, size, self.tolerance, rng))

    def _grid_size(self, process: Any, n: int) -> int:
        """Each pair of new clusters shares one of M equal cells with probability 1/M."""
        given = process.observed_sizes
        prior = (process.prior if len(given) else process).gibbs_form
        pairs = n * (n - 1) / 2
        if prior is not None:
            law = prior.new_clusters(given, n)
            pairs = (law.var() + law.mean() * (law.mean() - 1)) / 2
        pairs /= 1 if process.exact_totals else 0.9  # leave a tenth of the tolerance to the masses
        request = f"a grid that separates the clusters of n={n} items to tolerance={self.tolerance:g}"
        require_memory(64 * pairs / self.tolerance, request, "Raise the tolerance, or use Urn, which is exact.")
        return max(1, math.ceil(pairs / self.tolerance))
