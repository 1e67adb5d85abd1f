"""Generalized Stirling numbers, as ratios of neighbours, which neither overflow nor underflow."""

import numpy as np

from randmeasure._compile import compiled
from randmeasure._limits import require_memory, require_steps
from randmeasure._types import Floats

_STEPS_A_CALL = 10**8  # keeps Ctrl-C live


@compiled
def _next_row(ratios: Floats, weights: Floats, row: float, out: Floats) -> None:
    for j in range(out.size):
        below = ratios[j]
        out[j] = ((row + weights[j + 1]) * ratios[j + 1] + 1) * below / ((row + weights[j]) * below + 1)


@compiled
def _advance(rows: Floats, weights: Floats, start: int, stop: int, slack: int) -> None:
    high = rows.shape[1] - 1
    for i in range(start, stop):
        old, new = rows[i % 2], rows[1 - i % 2]
        new[1] = ((i + weights[1]) * old[1] + 1) / (i + weights[0])
        first, last = max(2, i + 1 - slack), min(i + 1, high)
        _next_row(old[first - 1 : last + 1], weights[first - 1 : last + 1], float(i), new[first : last + 1])


def stirling_ratios(m: int, discount: float, start_weight: float, low: int, high: int) -> Floats:
    """S(m, j) / S(m, j − 1) for low < j ≤ high ≤ m.

    S(0, 0) = 1 and S(i + 1, j) = (start_weight + i − jσ) S(i, j) + S(i, j − 1): the total weight of the ways
    for m more items to open j blocks, when joining the blocks already there has weight `start_weight`.
    """
    if high <= low:
        return np.empty(0)
    request = f"the law of the cluster count over {m} items"
    advice = "Its mean() and var() may still be available."
    require_steps(float(high) * (m - low), request, advice)
    require_memory(32.0 * high, request, advice)
    rows = np.zeros((2, high + 1))
    weights = start_weight - discount * np.arange(high + 1.0)
    block = max(1, _STEPS_A_CALL // min(high, m - low))
    for start in range(0, m, block):
        _advance(rows, weights, start, min(start + block, m), m - low - 1)
    return np.array(rows[m % 2, low + 1 :])
