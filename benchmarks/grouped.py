"""Held-out prediction by hospital: the grouped mixture, a mixture for each hospital, and one for all.

python benchmarks/grouped.py --data FOLDER, where the folder holds cpp.csv, of the Collaborative Perinatal Project.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import duration, print_table
from scipy import stats

import randmeasure as rm

FOLDS, SETTINGS = 5, {"draws": 500, "warmup": 500, "chains": 2, "rng": 0}
LIKELIHOOD, LAW = rm.likelihoods.MultivariateNormal(np.zeros(3), 0.1, 5, 0.25 * np.eye(3)), stats.gamma(2)
MIXTURE = rm.Mixture(rm.DirichletProcess(1.0), LIKELIHOOD, {"concentration": LAW})


def grouped(x, groups, new, new_groups):
    laws = {"top_concentration": LAW, "group_concentration": LAW}
    model = rm.GroupedMixture(rm.HierarchicalDirichletProcess(1.0, 1.0), LIKELIHOOD, laws)
    return model.fit(x, groups=groups, **SETTINGS).log_density(new, new_groups)


def separate(x, groups, new, new_groups):
    scores = np.empty(len(new))
    for group in np.unique(new_groups):
        scores[new_groups == group] = MIXTURE.fit(x[groups == group], **SETTINGS).log_density(new[new_groups == group])
    return scores


def pooled(x, groups, new, new_groups):
    return MIXTURE.fit(x, **SETTINGS).log_density(new)


def rows(x, groups):
    folds, first = np.arange(len(x)) % FOLDS, None
    for method in (grouped, separate, pooled):
        scores, start = np.empty(len(x)), time.process_time()
        for held in folds == np.arange(FOLDS)[:, None]:
            scores[held] = method(x[~held], groups[~held], x[held], groups[held])
        first = scores if first is None else first
        gap = f"{np.mean(scores - first):+.3f} ± {stats.sem(scores - first):.3f}" * (scores is not first)
        yield method.__name__, f"{scores.mean():.3f}", gap, duration((time.process_time() - start) / FOLDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    births = pd.read_csv(parser.parse_args().data / "cpp.csv").dropna()
    warnings.simplefilter("ignore", rm.ConvergenceWarning)
    header = "model", "log density of a held-out row", "against grouped", "time a fold"
    print_table(header, rows(stats.zscore(births[["gest", "dde", "weight"]].to_numpy()), births["hosp"].to_numpy()))
