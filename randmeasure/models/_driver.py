"""The one loop that runs chains, whatever the sampler."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from randmeasure._arguments import as_count, as_generator
from randmeasure._limits import require_memory
from randmeasure._numerics.labels import batches, renumber
from randmeasure._types import Ints, Seed
from randmeasure.samplers.base import Sampler, State, Trace


def run_chains(
    sampler: Sampler[State],
    start: Callable[[np.random.Generator], State],
    n: int,
    *,
    draws: int,
    warmup: int,
    chains: int,
    rng: Seed,
) -> tuple[NDArray[np.int32], Ints]:
    """Labels of shape (chains, draws, n) and numbers of clusters, from chains that each begin at `start`."""
    draws, warmup, chains = (
        as_count(draws, "draws", 1),
        as_count(warmup, "warmup"),
        as_count(chains, "chains", 1),
    )
    request = f"keeping {chains} chains of {draws} draws of {n} labels"
    require_memory(chains * draws * (4.0 * n + 8), request, "Ask for fewer draws or chains.")
    labels = np.empty((chains, draws, n), dtype=np.int32)
    num_clusters = np.empty((chains, draws), dtype=np.int64)
    # Seeding from the generator's output lets its state, and nothing else, decide the draws.
    seeds = np.random.SeedSequence(as_generator(rng).integers(2**63, size=4).tolist()).spawn(chains)
    for chain, stream in enumerate(map(np.random.default_rng, seeds)):
        trace = Trace(warmup, labels[chain], num_clusters[chain])
        state = start(stream)
        while state.sweeps < warmup + draws:
            state = sampler.step(state, trace, stream)
        for rows in batches(draws, n):
            renumber(labels[chain, rows])  # type: ignore[arg-type]
    return labels, num_clusters
