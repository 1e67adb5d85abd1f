"""The one loop that runs chains, whatever the sampler."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from randmeasure._arguments import as_count, as_generator
from randmeasure._limits import require_memory
from randmeasure._numerics.labels import batches, renumber
from randmeasure._types import Floats, Ints, Seed
from randmeasure.samplers import Chain, Sampler


def run_chains(
    sampler: Sampler,
    start: Callable[[np.random.Generator], Chain],
    n: int,
    *,
    draws: int,
    warmup: int,
    chains: int,
    rng: Seed,
) -> tuple[NDArray[np.int32], Ints, Floats]:
    """Labels of shape (chains, draws, n), numbers of clusters and log U, from chains that each begin at `start`."""
    draws, warmup, chains = (
        as_count(draws, "draws", 1),
        as_count(warmup, "warmup"),
        as_count(chains, "chains", 1),
    )
    request = f"keeping {chains} chains of {draws} draws of {n} labels"
    require_memory(chains * draws * (4.0 * n + 8), request, "Ask for fewer draws or chains.")
    labels = np.empty((chains, draws, n), dtype=np.int32)
    log_u = np.zeros((chains, draws))
    # Seeding from the generator's output lets its state, and nothing else, decide the draws.
    seeds = np.random.SeedSequence(as_generator(rng).integers(2**63, size=4).tolist()).spawn(chains)
    for index, stream in enumerate(map(np.random.default_rng, seeds)):
        chain = start(stream)
        sampler.init(chain)
        for draw in range(-warmup, draws):
            chain.is_warmup = draw < 0
            sampler.step(chain)
            chain.finish_sweep()
            if draw >= 0:
                labels[index, draw], log_u[index, draw] = chain.labels, chain.prior.log_u
        for rows in batches(draws, n):
            renumber(labels[index, rows])  # type: ignore[arg-type]
    return labels, labels.max(axis=-1).astype(np.int64) + 1, np.nan_to_num(log_u)
