"""All that a collapsed sampler sees of the prior: the weights with which one item joins each block."""

from typing import Protocol

import attrs
import numpy as np

from randmeasure._compile import Compilable, built_in
from randmeasure._types import Floats, Ints
from randmeasure.processes import GibbsTypeProcess, PartitionProcess


class Seating(Protocol):
    """A seating rule for the last of n items. One that is `Compilable` is compiled into the sampler."""

    def log_weights(self, sizes: Ints, count: int, out: Floats) -> None:
        """Write log weights, up to a constant, for the blocks ``sizes[:count]`` of the other n − 1 items.

        Exactly one of those sizes is 0, and stands for a new block.
        """

    def refresh(self, sizes: Ints, count: int, rng: np.random.Generator) -> None:
        """Before each sweep, redraw in place any latent variable, given the `count` blocks of all n items."""

    def with_capacity(self, capacity: int) -> "Seating":
        """The same rule, latent variable included, good for a `count` of up to `capacity`. Never compiled."""


@built_in
@attrs.frozen(eq=False)
class TabulatedSeating(Compilable):
    """Weights that depend only on a block's own size, or for a new block on the number of the others."""

    process: GibbsTypeProcess
    log_join: Floats
    log_new: Floats

    def log_weights(self, sizes: Ints, count: int, out: Floats) -> None:
        log_new = self.log_new[count - 1]
        for block in range(count):
            size = sizes[block]
            out[block] = self.log_join[size] if size > 0 else log_new

    def refresh(self, sizes: Ints, count: int, rng: np.random.Generator) -> None:
        """There is no latent variable."""

    def with_capacity(self, capacity: int) -> Seating:
        return marginal_seating(self.process, len(self.log_join), capacity)


@attrs.frozen(eq=False)
class EppfSeating:
    """Ratios of any EPPF. They call the process's Python methods, so the sampler runs interpreted."""

    process: PartitionProcess

    def log_weights(self, sizes: Ints, count: int, out: Floats) -> None:
        occupied = sizes[:count] > 0
        log_weights = self.process.log_predictive_weights(sizes[:count][occupied])
        out[:count][occupied] = log_weights[:-1]
        out[:count][~occupied] = log_weights[-1]

    def refresh(self, sizes: Ints, count: int, rng: np.random.Generator) -> None:
        """There is no latent variable."""

    def with_capacity(self, capacity: int) -> Seating:
        return self


def marginal_seating(process: PartitionProcess, n: int, capacity: int) -> Seating:
    """The process's own rule for the last of `n` items, for a `count` of up to `capacity`."""
    if not isinstance(process, GibbsTypeProcess):
        return EppfSeating(process)
    # The EPPF is V(n, k) Π (1 − discount)_(size − 1). Neither entry 0 is ever weighed against another.
    log_join, log_new = np.zeros(n), np.zeros(min(n, capacity))
    log_join[1:] = np.log(np.arange(1, n) - process.discount)
    if n > 1:
        log_new[1:] = process.log_v_step(n, np.arange(1, len(log_new)))
    return TabulatedSeating(process, log_join, log_new)
