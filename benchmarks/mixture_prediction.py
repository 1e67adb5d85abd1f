"""Held-out log predictive density beside scikit-learn, and how soon a chain forgets its start.

    python benchmarks/mixture_prediction.py [--data FOLDER]

Every fifth row of the standardized data is held out. Times are CPU seconds, compilation aside.
"""

from _mixture_data import default_model, load, parser  # isort: skip  # it limits BLAS to one thread

import time

import numpy as np
from _timing import print_table
from sklearn.mixture import BayesianGaussianMixture


def split(x):
    is_held_out = np.arange(len(x)) % 5 == 0
    return x[~is_held_out], x[is_held_out]


def timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def scores(folder):
    for name in ("galaxies", "Old Faithful", "cpp", "gvhd"):
        if (x := load(name, folder)) is not None:
            train, test = split(x)
            default_model().fit(train, draws=1, warmup=0, chains=1)
            fit, ours = timed(default_model().fit, train, rng=0)
            peer, theirs = timed(BayesianGaussianMixture(n_components=30, max_iter=1000, random_state=0).fit, train)
            yield [
                name,
                f"{fit.log_density(test).mean():.3f} in {ours:.2g} s",
                f"{peer.score(test):.3f} in {theirs:.2g} s",
            ]


def starts(x):
    train, test = split(x)
    for init in (1, 100):
        for seed in range(2):
            fit, seconds = timed(default_model().fit, train, draws=600, warmup=600, chains=1, init=init, rng=seed)
            yield [
                str(init),
                str(seed),
                f"{seconds:.1f}",
                f"{fit.num_clusters.mean():.1f}",
                f"{fit.log_density(test).mean():.4f}",
            ]


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    print_table(["data", "default fit", "scikit-learn"], scores(folder))
    if (gvhd := load("gvhd", folder)) is not None:
        print_table(["clusters at the start", "seed", "seconds", "E K", "held-out score"], starts(gvhd))
