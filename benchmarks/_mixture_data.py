"""The data sets of the mixture benchmarks. Those that the package does not ship are read from a folder."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # before NumPy is imported

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import randmeasure as rm

FILES = {"cpp": ("cpp.csv", ["gest", "dde", "weight"]), "gvhd": ("gvhd_pos.csv", slice(None))}


def parser(description):
    options = argparse.ArgumentParser(description=description.splitlines()[0])
    options.add_argument("--data", type=Path, help="a folder with cpp.csv (R's BNPmix) and gvhd_pos.csv (R's mclust)")
    return options


def simulated(n, d, groups, seed):
    """Overlapping normal groups of unequal weights and spreads."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(groups, n, p=rng.dirichlet(np.full(groups, 2.0)))
    return 2.5 * rng.normal(size=(groups, d))[labels] + rng.uniform(0.5, 1.5, (groups, d))[labels] * rng.normal(
        size=(n, d)
    )


def load(name, folder):
    """The standardized data, of shape (n, d), or None if they are in a folder that was not given."""
    if name in FILES:
        if folder is None:
            print(f"Skipping {name}: it needs --data.")
            return None
        x = pd.read_csv(folder / FILES[name][0]).loc[:, FILES[name][1]].dropna().to_numpy(float)
    else:
        x = {
            "galaxies": lambda: rm.datasets.galaxies()[:, None],
            "Old Faithful": rm.datasets.old_faithful,
            "simulated 300×1": lambda: simulated(300, 1, 5, seed=1),
            "simulated 1000×2": lambda: simulated(1000, 2, 8, seed=2),
        }[name]()
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def default_model():
    return rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.MultivariateNormal())
