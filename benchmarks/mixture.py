"""Effective samples a second of `Mixture.fit` with its default sampler, beside the R package BNPmix.

    python benchmarks/mixture.py [--data FOLDER] [--repeats 3] [--only cpp]

Columns are standardized and the concentration is 1. The base is normal-inverse-Wishart with mean 0, mean
precision 0.1, d + 2 degrees of freedom and scale I/4. A run is one chain less its first quarter, timed
in CPU seconds on one thread, compilation aside. Each figure is the median over the repeats.
"""

from _mixture_data import load, parser  # isort: skip  # it limits BLAS to one thread

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import arviz
import numpy as np
from _timing import print_table
from scipy import special

import randmeasure as rm

# Data, discount, the faster of BNPmix's samplers, its sweeps, and ours. Its ICS misses the posterior at discount 0.5.
# Runs on cpp are long because a small cluster of outliers comes and goes only once in about a thousand passes.
WORKLOADS = [
    ("galaxies", 0.0, "MAR", 80_000, 80_000),
    ("galaxies", 0.5, "MAR", 80_000, 80_000),
    ("Old Faithful", 0.0, "ICS", 80_000, 80_000),
    ("cpp", 0.0, "ICS", 100_000, 70_000),
    ("simulated 300×1", 0.0, "ICS", 80_000, 80_000),
    ("simulated 1000×2", 0.0, "ICS", 60_000, 60_000),
]


def run_randmeasure(x, discount, sweeps, seed):
    likelihood = rm.likelihoods.MultivariateNormal(0, 0.1, x.shape[1] + 2, covariance_scale=0.25)
    model = rm.Mixture(rm.PitmanYorProcess(1.0, discount), likelihood)
    model.fit(x, draws=1, warmup=0, chains=1)  # compiles, or loads from the cache
    start = time.process_time()
    fit = model.fit(x, draws=sweeps - sweeps // 4, warmup=sweeps // 4, chains=1, rng=seed)
    return fit.labels[0], time.process_time() - start


def run_bnpmix(method, x, discount, sweeps, seed):
    with tempfile.TemporaryDirectory() as folder:
        data, labels = Path(folder, "data.csv"), Path(folder, "labels.bin")
        np.savetxt(data, x, delimiter=",")
        script = Path(__file__).with_name("mixture_bnpmix.R")
        command = ["Rscript", *map(str, [script, data, labels, method, discount, sweeps, seed])]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
        return np.fromfile(labels, dtype=np.int32).reshape(-1, len(x)), seconds


def has_bnpmix():
    command = ["Rscript", "-e", "library(BNPmix)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def figures(labels, seconds):
    """The mean number of clusters, then effective samples a second of that number and of the entropy."""
    shares = [np.bincount(draw) / len(draw) for draw in labels]
    counts = np.array([np.count_nonzero(share) for share in shares], dtype=float)
    entropies = np.array([special.entr(share).sum() for share in shares])
    return counts.mean(), *(arviz.ess(trace[None], method="mean") / seconds for trace in (counts, entropies))


def rows(options):
    with_peer = has_bnpmix()
    for name, discount, method, peer_sweeps, sweeps in WORKLOADS:
        if options.only in name and (x := load(name, options.data)) is not None:
            ours, theirs = [], []
            for seed in range(options.repeats):
                ours.append(figures(*run_randmeasure(x, discount, sweeps, seed)))
                theirs.append(
                    figures(*run_bnpmix(method, x, discount, peer_sweeps, seed)) if with_peer else [np.nan] * 3
                )
            ours, theirs = np.median(ours, axis=0), np.median(theirs, axis=0)
            yield [
                f"{name}, discount {discount:g}",
                f"{ours[0]:.2f} / {theirs[0]:.2f}",
                f"{ours[1]:,.0f} / {ours[2]:,.0f}",
                f"{method} {theirs[1]:,.1f} / {theirs[2]:,.1f}" if with_peer else "no Rscript with BNPmix on PATH",
                "{:.1f}× / {:.1f}×".format(*(ours / theirs)[1:]),
            ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--only", default="", help="part of the name of a data set")
    header = ["workload", "E K: ours / BNPmix", "ours: K / entropy", "BNPmix", "ratio"]
    print_table(header, rows(arguments.parse_args()))
