"""When a Gibbs-type partition opens blocks, from few calls of its `log_v`.

With r = V(n + 1, k + 1) / V(n + 1, k), the item after n, in k blocks, opens one at odds of r to n − kσ. The recursion
of V gives r from the next row's, and is stable in that direction, so two edges of a table give the rest.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from randmeasure._compile import compiled
from randmeasure._types import Bools, Floats, Ints

if TYPE_CHECKING:
    from randmeasure.processes.gibbs import GibbsTypeProcess

_KEPT_ROWS = 2048


@compiled
def _earlier_row(later: Floats, n: float, k: float, discount: float, out: Floats) -> None:
    for j in range(out.size):
        joins = n - (k + j) * discount
        out[j] = later[j] * ((joins - discount + later[j + 1]) / (joins + later[j]))


@compiled
def _fill_upwards(table: Floats, n: int, k: int, discount: float) -> None:
    for row in range(table.shape[0] - 2, -1, -1):
        width = max(0, min(table.shape[1] - 1, n + row - k + 1))
        _earlier_row(table[row + 1], n + row + 1.0, float(k), discount, table[row, :width])


def new_block_weights(process: "GibbsTypeProcess", n: int, rows: int, k: int, columns: int) -> Floats:
    """r for so many `rows` and `columns` from (n, k ≤ n), and 0 where there are more blocks than items."""
    process._log_predictive(np.ones(1, dtype=np.int64))  # checks the scale of V, which r does not see
    table, last = np.zeros((rows, columns)), n + rows - 1
    edge, width = np.arange(max(n, k + columns - 1), last), min(columns, last - k + 1)
    items, blocks = np.r_[np.full(width, last), edge, n], np.r_[k : k + width, np.full(len(edge), k + columns - 1), k]
    weights = np.exp(np.minimum(process.log_v_step(items + 1, blocks), 600.0))
    table[-1, :width], table[edge - n, -1] = weights[:width], weights[width:-1]
    _fill_upwards(table, n, k, float(process.discount))
    if not math.isclose(table[0, 0], weights[-1], rel_tol=1e-6 + 1e-12 * last, abs_tol=1e-300):
        raise ValueError(
            f"{type(process).__name__}.log_v breaks the addition rule V(n, k) = (n − kσ) V(n + 1, k) + V(n + 1, k + 1) "
            f"between n={n + 1} and n={last + 1}"
        )
    return table


@compiled
def _open(
    table: Floats, n: int, k: int, discount: float, draws: Ints, blocks: Ints, rng: Generator, opens: Bools
) -> int:
    """Advance the draws together until one leaves the table's range of block counts; return the items done."""
    for i in range(table.shape[0]):
        most = 0
        for draw in draws:
            weight = table[i, blocks[draw] - k]
            opens[i, draw] = rng.random() * (n + i - blocks[draw] * discount + weight) < weight
            blocks[draw] += opens[i, draw]
            most = max(most, blocks[draw])
        if most - k == table.shape[1]:
            return i + 1
    return int(table.shape[0])


def sample_openings(process: "GibbsTypeProcess", given: Ints, n: int, size: int, rng: Generator) -> Bools:
    """Which of the next n items open a block, after blocks of the `given` sizes."""
    opens, done, discount = np.ones((n, size), dtype=bool), int(len(given) == 0), float(process.discount)
    seated, blocks, draws = int(given.sum()), np.full(size, len(given) + done), np.arange(size)
    if done:  # every draw starts in this corner, so it is kept
        rows = min(_KEPT_ROWS, 2 ** n.bit_length())
        corner = process._remembered(rows, lambda: new_block_weights(process, 1, rows, 1, rows + 1))
        done += _open(corner[: n - 1], 1, 1, discount, draws, blocks, rng, opens[1:])
    pending = [(draws, done, 1.0)] if done < n else []
    while pending:  # tabulate only the block counts that the draws can soon reach
        draws, done, rate = pending.pop()
        low, high = int(blocks[draws].min()), int(blocks[draws].max())
        if high - low > 1000 * len(draws):
            fewer = blocks[draws] <= (low + high) / 2
            pending += [(draws[fewer], done, rate), (draws[~fewer], done, rate)]
            continue
        items = min(n - done, int(min(2**15, 400 / math.sqrt(rate), 64 + 2**21 / (high - low + 1))))
        table = new_block_weights(process, seated + done, items, low, high - low + 5 + int(1.5 * rate * items))
        items = _open(table, seated + done, low, discount, draws, blocks, rng, opens[done:])
        pending += [(draws, done + items, (blocks[draws].max() - high + 1) / items)] if done + items < n else []
    return np.ascontiguousarray(opens.T)
