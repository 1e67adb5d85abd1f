"""Goodness-of-fit p-values, and exact laws written from the definitions. Nothing here calls the library.

Every statistical test is seeded and rejects below ALARM, so it fails on right code for one seed in 100,000.
"""

from collections import Counter
from fractions import Fraction

import numpy as np
from scipy import stats

ALARM = 1e-5


def chi_square(draws, law):
    """The p-value of the rows of `draws` under `law`, a dict from tuples to probabilities."""
    seen = Counter(map(tuple, np.asarray(draws).reshape(len(draws), -1).tolist()))
    if any(not law.get(outcome) for outcome in seen):
        return 0.0
    expected, observed = np.array(sorted((float(p) * len(draws), seen[x]) for x, p in law.items() if p)).T
    pooled = min(len(expected), max(np.sum(expected < 10), np.searchsorted(np.cumsum(expected), 10) + 1))
    expected, observed = (np.append(x[:pooled].sum(), x[pooled:]) for x in (expected, observed))
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1) if len(expected) > 1 else 1.0


def mean_test(values, mean):
    """The two-sided p-value of the mean of many independent values."""
    return 2 * stats.norm.sf(abs(np.mean(values) - mean) / stats.sem(values))


def restaurant(concentration, discount, n, given=()):
    """The law of the next n labels in the two-parameter Chinese restaurant, in exact arithmetic."""
    t, d, law = Fraction(concentration), Fraction(discount), {(): Fraction(1)}
    for _ in range(n):
        law, earlier = {}, law
        for labels, p in earlier.items():
            sizes = Counter(dict(enumerate(given))) + Counter(labels)
            weights = [sizes[j] - d for j in range(len(sizes))] + [t + len(sizes) * d if sizes else 1]
            law |= {(*labels, j): p * w / sum(weights) for j, w in enumerate(weights) if w}
    return law


def cell_counts(label_law, probabilities, fixed_cells=()):
    """The law of the counts by cell, when each label's atom falls in a cell at random or is fixed in one."""
    law, cells = Counter(), range(len(probabilities))
    for labels, p in label_law.items():
        partial = {(0,) * len(probabilities): float(p)}
        for label, size in Counter(labels).items():
            chances = [cell == fixed_cells[label] for cell in cells] if label < len(fixed_cells) else probabilities
            partial, earlier = Counter(), partial
            for counts, q in earlier.items():
                for cell in cells:
                    partial[tuple(c + size * (i == cell) for i, c in enumerate(counts))] += q * chances[cell]
        law.update(partial)
    return law


def by_first_appearance(label_law):
    law = Counter()
    for labels, p in label_law.items():
        order = list(dict.fromkeys(labels))
        law[tuple(map(order.index, labels))] += p
    return law


def law_from_eppf(eppf, n, given=()):
    """The law of the next n labels, as ratios of a function of block sizes."""
    sequences = [()]
    for _ in range(n):
        sequences = [(*labels, j) for labels in sequences for j in range(max([len(given) - 1, *labels]) + 2)]
    sizes = {labels: (Counter(dict(enumerate(given))) + Counter(labels)).values() for labels in sequences}
    return {labels: eppf(tuple(sorted(sizes[labels]))) / (eppf(tuple(given)) if given else 1) for labels in sequences}
