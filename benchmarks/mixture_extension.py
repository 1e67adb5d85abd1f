"""A user's likelihood or process beside the same one built in, and the time to a first fit.

python benchmarks/mixture_extension.py
"""

from _mixture_data import load  # isort: skip  # it limits BLAS to one thread

import math
import os
import subprocess
import sys
import tempfile
from functools import partial

import attrs
import numpy as np
from _timing import duration, print_table, seconds
from scipy import special

import randmeasure as rm


@attrs.frozen
class Normal(rm.likelihoods.ConjugateLikelihood):
    precision: float = 0.1
    shape: float = 1.5
    scale: float = 0.125

    def statistics(self, x):
        return np.hstack([x, x**2])

    def log_marginal(self, size, sums):
        precision, shape = self.precision + size, self.shape + size / 2
        scale = self.scale + (sums[1] - sums[0] ** 2 / precision) / 2
        prior = self.shape * math.log(self.scale) - math.lgamma(self.shape)
        spread = math.log(self.precision / precision) - size * math.log(math.tau)
        return prior + math.lgamma(shape) - shape * math.log(scale) + spread / 2


@attrs.frozen
class Poisson(rm.likelihoods.ConjugateLikelihood):
    shape: float = 1.0
    rate: float = 0.1

    def statistics(self, x):
        return np.column_stack([x, special.gammaln(x + 1)])

    def log_marginal(self, size, sums):
        shape, prior = self.shape + sums[0], self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return prior + math.lgamma(shape) - shape * math.log(self.rate + size) - sums[1]


class StudentT(rm.likelihoods.Likelihood):
    def log_density(self, x, parameters):
        return (
            math.log(3 / 8)
            - math.log(parameters[1]) / 2
            - 2.5 * math.log1p((x[0] - parameters[0]) ** 2 / (4 * parameters[1]))
        )

    def log_prior(self, parameters):
        mean, variance = parameters
        return -(mean**2) / 2 - 2.5 * math.log(variance) - 0.1 / variance if variance > 0 else -math.inf

    def sample_prior(self, rng):
        return rng.normal(), 0.1 / rng.gamma(1.5)


class Dirichlet(rm.GibbsTypeProcess):
    discount = 0.0

    def log_v(self, n, k):
        return -math.lgamma(n + 1)


def pairs():
    dp, built_in, galaxies = rm.DirichletProcess(1.0), rm.likelihoods, load("galaxies", None)
    normal, counts = built_in.Normal(0, 0.1, 1.5, 0.125), np.random.default_rng(0).poisson(np.repeat([2, 9, 30], 100))
    cases = {
        "normal": (galaxies, (dp, Normal()), (dp, normal), rm.samplers.CollapsedGibbs()),
        "Poisson": (counts, (dp, Poisson()), (dp, built_in.Poisson(1, 0.1)), rm.samplers.CollapsedGibbs()),
        "Student t": (
            galaxies,
            (dp, StudentT()),
            (dp, built_in.StudentT(4, 0, 1, 1.5, 0.1)),
            rm.samplers.AuxiliaryGibbs(),
        ),
        "Gibbs-type process": (galaxies, (Dirichlet(), normal), (dp, normal), rm.samplers.CollapsedGibbs()),
    }
    for name, (x, *parts, named) in cases.items():
        for sampler in (named, None):
            own, theirs = (seconds(partial(rm.Mixture(*each).fit, x, sampler=sampler, rng=0)) for each in parts)
            yield [
                name,
                type(sampler).__name__ if sampler else "default",
                duration(own),
                duration(theirs),
                f"{own / theirs:.2f}",
            ]


FIRST_FIT = """
import time, randmeasure as rm
start = time.process_time()
rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal()).fit(rm.datasets.galaxies(), rng=0)
print(time.process_time() - start)
"""


def first_fits():
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first after installing", "in a later process"):
            output = subprocess.check_output(
                [sys.executable, "-c", FIRST_FIT], env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )
            yield [name, duration(float(output))]


if __name__ == "__main__":
    print_table(["default fit of the galaxies", "CPU time after the import"], first_fits())
    print_table(["part", "sampler", "a user's", "built in", "ratio"], pairs())
