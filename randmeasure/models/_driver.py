"""The one loop that runs chains, whatever the model and the sampler."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_generator
from randmeasure._limits import limits, require_memory
from randmeasure._types import Seed, Values


class Runnable(Protocol):
    """The state of one chain."""

    is_warmup: bool

    def finish_sweep(self) -> None:
        """Make the updates that follow the sampler's."""

    def summary(self) -> Mapping[str, Any]:
        """A few numbers, of fixed shapes, that are kept of every draw."""

    def details(self) -> Mapping[str, Values]:
        """Arrays that are kept of as many draws as there is room for. Integers must fit 32 bits."""

    def state(self) -> Mapping[str, Any]:
        """Everything that decides the chain's future."""


@attrs.frozen(eq=False)
class Traces:
    """What a run keeps."""

    summaries: dict[str, Values]  # (chains, draws, ...)
    details: dict[str, Values]  # (chains, kept draws, ...); ragged ones end to end, by chain and then by draw
    thinning: int  # details are of the draws 0, thinning, 2 thinning, ...
    states: list[Mapping[str, Any]]  # where each chain ended


def streams(rng: Seed, chains: int) -> list[Generator]:
    """A generator for each chain, which does not depend on how many there are."""
    # Seeding from the generator's output lets its state, and nothing else, decide the draws.
    seeds = np.random.SeedSequence(as_generator(rng).integers(2**63, size=4).tolist()).spawn(chains)
    return list(map(np.random.default_rng, seeds))


def _thinning(bytes_a_draw: float, chains: int, draws: int) -> int:
    """A power of two, so that a longer run keeps a subset of the same draws."""
    room = max(1, int(min(limits.stored_draws, limits.memory) / (chains * max(bytes_a_draw, 1))))
    return 1 << (math.ceil(draws / room) - 1).bit_length()


def _stored_type(array: Values) -> Any:
    return np.dtype(np.int32) if array.dtype.kind == "i" else array.dtype


def run_chains(
    sampler: Any, starts: Iterable[Runnable], *, chains: int, draws: int, warmup: int, ragged: tuple[str, ...] = ()
) -> Traces:
    """Run `chains` chains one after another. The details named in `ragged` change in length from draw to draw."""
    summaries: dict[str, Values] = {}
    details: dict[str, Any] = {}
    states, thinning = [], 1
    for index, chain in enumerate(starts):
        sampler.init(chain)
        if index == 0:
            few, many = {name: np.asarray(value) for name, value in chain.summary().items()}, chain.details()
            size = chains * draws * 8.0 * sum(value.size for value in few.values())
            require_memory(size, f"keeping {chains} chains of {draws} draws", "Ask for fewer draws or chains.")
            thinning = _thinning(
                sum(_stored_type(array).itemsize * array.size for array in many.values()), chains, draws
            )
            summaries = {name: np.empty((chains, draws, *value.shape), value.dtype) for name, value in few.items()}
            for name, array in many.items():
                shape = (chains, math.ceil(draws / thinning), *array.shape)
                details[name] = [] if name in ragged else np.empty(shape, _stored_type(array))
        own = {name: trace if name in ragged else trace[index] for name, trace in (summaries | details).items()}
        _run_chain(sampler, chain, own, draws, warmup, thinning)
        states.append(chain.state())
    details |= {name: np.concatenate(details[name]) for name in ragged if name in details}
    return Traces(summaries, details, thinning, states)


def _run_chain(sampler: Any, chain: Runnable, traces: dict[str, Any], draws: int, warmup: int, thinning: int) -> None:
    for draw in range(-warmup, draws):
        chain.is_warmup = draw < 0
        sampler.step(chain)
        chain.finish_sweep()
        if draw >= 0:
            for name, value in chain.summary().items():
                traces[name][draw] = value
            for name, array in chain.details().items() if draw % thinning == 0 else ():
                if isinstance(traces[name], list):
                    traces[name].append(array)
                else:
                    traces[name][draw // thinning] = array
