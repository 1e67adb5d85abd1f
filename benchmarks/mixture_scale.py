"""Large and wide data: accuracy and time beside scikit-learn, the cost of a sweep, memory and threads.

    python benchmarks/mixture_scale.py [--peer]

The data are 20 unit normal groups in 8 columns, with centres of standard deviation 3. scikit-learn takes minutes.
"""

from _mixture_data import default_model, parser  # isort: skip  # it limits BLAS to one thread

import resource
import time
import warnings

import numba
import numpy as np
from _timing import duration, print_table
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

import randmeasure as rm


def groups(n, d=8):
    rng = np.random.default_rng(0)
    centres, labels = 3 * rng.normal(size=(20, d)), rng.integers(20, size=n)
    return centres[labels] + rng.normal(size=(n, d)), labels


def seconds_a_sweep(model, x, labels, sampler=None, threads=1, sweeps=50):
    """From the difference between a longer and a shorter fit: CPU time on one thread, and wall time on more."""
    numba.config.NUMBA_NUM_THREADS = threads
    clock = time.process_time if threads == 1 else time.perf_counter

    def fit(warmup):
        start = clock()
        model.fit(x, draws=1, warmup=warmup, chains=1, sampler=sampler, init=labels, rng=0)
        return clock() - start

    fit(0)
    return (fit(sweeps) - fit(0)) / sweeps


def accuracy(with_peer):
    x, truth = groups(200_000)
    numba.config.NUMBA_NUM_THREADS = 1
    default_model().fit(x, draws=1, warmup=0, chains=1)
    for seed in range(3):
        start = time.process_time()
        fit = default_model().fit(x, draws=50, warmup=50, chains=1, rng=seed)
        seconds = time.process_time() - start
        yield [
            f"100 sweeps, last draw, seed {seed}",
            duration(seconds),
            f"{adjusted_rand_score(truth, fit.labels[0, -1]):.4f}",
        ]
    if with_peer:
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):  # it does not converge
            labels = BayesianGaussianMixture(n_components=40, max_iter=200, random_state=0).fit_predict(x)
        yield [
            "scikit-learn, 200 iterations",
            duration(time.process_time() - start),
            f"{adjusted_rand_score(truth, labels):.4f}",
        ]


def sweeps():
    for n in (200_000, 1_000_000):
        x, labels = groups(n)
        one, two = (seconds_a_sweep(default_model(), x, labels, threads=threads) for threads in (1, 2))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        yield [f"{n:,}", duration(one), duration(two), f"{one / two:.2f}×", f"{peak:.2f} GiB"]


def widths():
    model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.DiagonalNormal())
    for d in (16, 64, 256):
        yield [str(d), duration(seconds_a_sweep(model, *groups(2000, d), rm.samplers.CollapsedGibbs(), sweeps=30))]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--peer", action="store_true")
    print_table(["rows", "a sweep, one thread", "two threads", "gain", "peak memory so far"], sweeps())
    print_table(["columns of 2,000 rows, diagonal", "a sweep"], widths())
    print_table(["200,000 rows", "CPU time", "adjusted Rand index"], accuracy(arguments.parse_args().peer))
