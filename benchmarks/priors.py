"""Prior simulation, as a ratio to Generator.random for as many numbers as the result holds."""

from functools import partial

import numpy as np
from _timing import duration, print_table, seconds
from scipy import stats

import randmeasure as rm

rng = np.random.default_rng(0)


def partitions():
    jobs = [("urn", d, n, size) for n, size in [(1000, 10_000), (10**7, 1)] for d in (0.0, 0.5, 0.9)]
    jobs += [("urn", 0.5, 10, 10**6), ("urn", 0.5, 10, 1)]
    jobs += [("stick_breaking", d, 1000, 10_000) for d in (0.0, 0.5, 0.9)] + [("finite_partition", 0.0, 1000, 10_000)]
    for route, discount, n, size in jobs:
        draw = partial(rm.PitmanYorProcess(1.0, discount).sample_partition, n, size, representation=route, rng=rng)
        taken, floor = seconds(draw), seconds(partial(rng.random, (size, n)))
        yield route, f"{discount:g}", f"{n:,} × {size:,}", duration(taken / n / size), f"{taken / floor:.1f}×"


def fixed_sticks(count):
    shares = rng.beta(1, 1, count)
    return rng.standard_normal(count), shares * np.cumprod(np.append(1, 1 - shares[:-1]))


def measures():
    for process in (
        rm.DirichletProcess(1.0, stats.norm()),
        rm.DirichletProcess(1e5, stats.norm()),
        rm.PitmanYorProcess(1.0, 0.5, stats.norm()),
    ):
        atoms = np.mean([len(process.sample_measure(rng=rng).atoms) for _ in range(20)])
        taken = seconds(partial(process.sample_measure, rng=rng))
        ratio = taken / seconds(partial(fixed_sticks, 10_000))
        yield f"{process.concentration:g}, {process.discount:g}", f"{atoms:,.0f}", duration(taken), f"{ratio:.2g}×"


def masses():
    for concentration, discount in [(1.0, 0.0), (1.0, 0.5), (1.0, 0.9), (1e6, 0.5)]:
        process = rm.PitmanYorProcess(concentration, discount)
        taken = seconds(partial(process.sample_masses, [0.2, 0.5, 0.9], 100_000, rng=rng))
        ratio = taken / seconds(partial(rng.dirichlet, [0.2, 0.3, 0.4, 0.1], 100_000))
        yield f"{concentration:g}, {discount:g}", duration(taken / 400_000), f"{ratio:.1f}×"


if __name__ == "__main__":
    print_table(["partitions by", "discount", "n × draws", "an item", "over `Generator.random`"], partitions())
    print_table(["concentration, discount", "atoms", "a measure", "over 10,000 sticks in NumPy"], measures())
    print_table(["concentration, discount", "a cell's mass", "over `Generator.dirichlet`"], masses())
