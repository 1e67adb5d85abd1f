"""Hierarchies and features, as a ratio to the random numbers that the result stands for."""

from functools import partial

import numpy as np
from _timing import duration, print_table, seconds

import randmeasure as rm
from randmeasure.covariances import Exponential, Matern, White

rng = np.random.default_rng(0)


def franchise():
    hpy = rm.HierarchicalProcess(rm.PitmanYorProcess(5.0, 0.5), rm.PitmanYorProcess(2.0, 0.5))
    for name, process in {"HDP": rm.HierarchicalDirichletProcess(5.0, 2.0), "HPY, discounts 0.5": hpy}.items():
        for groups, items, size in [(10, 100, 1000), (10, 10**4, 10), (10, 10**6, 1), (10**4, 100, 1)]:
            taken = seconds(partial(process.sample_partition, [items] * groups, size, rng=rng))
            ratio = taken / seconds(partial(rng.random, groups * items * size))
            yield name, f"{groups:,} × {items:,} × {size:,}", duration(taken / (groups * items * size)), f"{ratio:.1f}×"


def buffet():
    for discount in (0.0, 0.5):
        for n, size in [(100, 1000), (10**4, 10), (10**6, 1), (10**7, 1)]:
            ibp = rm.IndianBuffetProcess(3.0, 1.0, discount)
            ones = sum(z.nnz for z in ibp.sample_features(n, size, sparse=True, rng=0))
            taken = seconds(partial(ibp.sample_features, n, size, sparse=n > 100, rng=0))
            ratio = taken / seconds(partial(rng.random, ones))
            yield f"{discount:g}", f"{n:,} × {size:,}", f"{ones:,}", duration(taken / ones), f"{ratio:.0f}×"


def dependent():
    jobs = [(covariance, times, 3.0) for covariance in (White(), Exponential(1, 50)) for times in (10**3, 10**4, 10**5)]
    for covariance, times, mass in [*jobs, (Matern(1, 50), 2000, 3.0), (Matern(1, 50), 2000, 30.0)]:
        dibp, grid = rm.DependentIndianBuffetProcess(mass, item=covariance), np.arange(times)
        values = len(dibp.sample_latent(2, grid, rng=0).sticks) * 2 * times
        taken = seconds(partial(dibp.sample_features, 2, grid, rng=0))
        ratio = taken / seconds(partial(rng.standard_normal, values))
        yield type(covariance).__name__, f"{times:,}", f"{values // 2 // times:,}", duration(taken), f"{ratio:.1f}×"


if __name__ == "__main__":
    print_table(["franchise", "groups × items × draws", "an item", "over `Generator.random`"], franchise())
    print_table(["buffet's discount", "n × draws", "ones", "a one", "over `Generator.random`"], buffet())
    print_table(["dependent buffet", "times", "sticks", "two items", "over `Generator.standard_normal`"], dependent())
