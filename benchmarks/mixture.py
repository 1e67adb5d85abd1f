"""Effective samples a second of `Mixture.fit`, beside the R package BNPmix on the same model.

    python benchmarks/mixture.py [--sweeps 40000] [--repeats 3]

Columns are standardized and the concentration is 1. The base is normal-inverse-Wishart with mean 0, mean
precision 0.1, d + 2 degrees of freedom and scale I/4. A run is one chain less its first quarter, timed
in CPU seconds on one thread, compilation aside. Each figure is the median over the repeats.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import arviz
import numpy as np
from scipy import special

import randmeasure as rm

# Data, discount and BNPmix's samplers. Its ICS is left out at discount 0.5, where it misses the posterior.
WORKLOADS = {
    "galaxies, DP": (rm.datasets.galaxies, 0.0, ["MAR", "ICS"]),
    "galaxies, PY 0.5": (rm.datasets.galaxies, 0.5, ["MAR"]),
    "Old Faithful, DP": (rm.datasets.old_faithful, 0.0, ["MAR", "ICS"]),
}


def run_randmeasure(x, discount, sweeps, seed):
    if x.ndim == 1:
        likelihood = rm.likelihoods.Normal(0, mean_precision=0.1, variance_shape=1.5, variance_scale=0.125)
    else:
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sweeps", type=int, default=40_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with_peer = has_bnpmix()
    if not with_peer:
        print("Skipping BNPmix: there is no Rscript on PATH that can load it.")
    print(f"{'workload':18}{'sampler':13}{'E K':>6}{'ESS/s: K':>10}{'entropy':>9}  randmeasure's ratio to it")
    for workload, (load, discount, methods) in WORKLOADS.items():
        x = load()
        x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
        runs = {"randmeasure": run_randmeasure}
        runs |= {f"BNPmix {method}": partial(run_bnpmix, method) for method in methods if with_peer}
        rates = {}
        for name, run in runs.items():
            repeats = [figures(*run(x, discount, options.sweeps, seed)) for seed in range(options.repeats)]
            mean, *rates[name] = np.median(repeats, axis=0)
            ratio = " / ".join(f"{value:.1f}×" for value in np.divide(rates["randmeasure"], rates[name]))
            line = f"{workload:18}{name:13}{mean:6.2f}{rates[name][0]:10.0f}{rates[name][1]:9.0f}"
            print(line if name == "randmeasure" else f"{line}  {ratio}", flush=True)


if __name__ == "__main__":
    main()
