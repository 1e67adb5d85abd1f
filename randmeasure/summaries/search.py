"""The partition of least expected loss, by local search over the tables of the estimate against every draw.

Items that are together in every draw are together in the best partition, as both losses are concave in how they are
divided. So each such set is one weighted unit.
"""

from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_generator
from randmeasure._compile import compiled
from randmeasure._limits import require_memory
from randmeasure._numerics.labels import batches, renumber
from randmeasure._types import Floats, Ints, Seed, Values
from randmeasure.summaries._draws import as_draws
from randmeasure.summaries.losses import loss_terms

_WORK = 1.5e9  # table look-ups that the search spends once it has a first answer
_MOST_STARTS, _ENOUGH_AGREE, _ROUNDING = 32, 6, 1e-12


@compiled
def _shift(rows: Values, cluster: int, amount: int, table: Values) -> None:
    table[0, cluster] += amount
    for row in rows:
        table[row, cluster] += amount


@compiled
def _sum_rows(rows: Values, table: Values, totals: Ints) -> None:
    for k in range(totals.size):
        totals[k] = 0
    for row in rows:
        for k in range(totals.size):
            totals[k] += table[row, k]


@compiled
def _place(units: Ints, rows: Values, weights: Ints, terms: Floats, labels: Ints, table: Values) -> tuple[int, float]:
    """Move each unit to its best cluster, until none is empty. Returns how many were placed, and the loss saved."""
    gains, live, saved = np.empty(table.shape[1]), np.empty(table.shape[1], np.int64), 0.0
    totals, is_quadratic = np.empty(table.shape[1], np.int64), terms[1] > 0
    for done, unit in enumerate(units):
        weight, old, count, empty = weights[unit], labels[unit], 0, -1
        for k in range(table.shape[1]):
            if table[0, k] > weight * (k == old):
                live[count], gains[count], count = k, 0.0, count + 1
            elif empty < 0 or k == old:
                empty = k
        if empty < 0:
            return done, saved
        if old >= 0:
            _shift(rows[unit], old, -weight, table)
        if is_quadratic:  # the gain is linear in the counts, whose sums vectorize
            _sum_rows(rows[unit], table, totals[: live[count - 1] + 1 if count else 0])
            for j in range(count):
                gains[j] = terms[1] * weight * (2 * totals[live[j]] + weight * rows.shape[1])
        for row in rows[unit, : 0 if is_quadratic else rows.shape[1]]:
            for j in range(count):
                shared = table[row, live[j]]
                gains[j] += terms[shared + weight] - terms[shared]
        best, least = empty, -terms[weight]
        before = least
        for j in range(count):
            size = table[0, live[j]]
            cost = terms[size + weight] - terms[size] - 2 * gains[j] / rows.shape[1]
            before = cost if live[j] == old else before
            if cost < least:
                best, least = live[j], cost
        if old >= 0 and least > before - _ROUNDING:
            best, least = old, before
        saved += before - least if old >= 0 else 0.0
        labels[unit] = best
        _shift(rows[unit], best, weight, table)
    return units.size, saved


@compiled
def _shift_all(units: Ints, rows: Values, amounts: Ints, labels: Ints, table: Values) -> None:
    for unit in units:
        _shift(rows[unit], labels[unit], amounts[unit], table)


@attrs.define(eq=False)
class _Search:
    """`table` has a row for the estimate's sizes and one for each cluster of each draw, and a column a cluster."""

    rows: Values  # (units, draws)
    weights: Ints
    terms: Floats
    rng: Generator
    labels: Ints = attrs.field(init=False)
    table: Values = attrs.field(init=False)
    work: float = 0.0

    def start(self, labels: Ints) -> None:
        """From these labels, of which −1 is not yet placed."""
        self.labels = labels
        self._allocate(int(labels.max()) + 8)
        self.place(np.flatnonzero(labels < 0))

    def _allocate(self, capacity: int) -> None:
        height = int(self.rows[:, -1].max()) + 1
        require_memory(16.0 * height * capacity, f"a table of {height} clusters by {capacity}", "Pass fewer draws.")
        self.table = np.zeros((height, capacity), dtype=np.int32)
        _shift_all(np.flatnonzero(self.labels >= 0), self.rows, self.weights, self.labels, self.table)

    def place(self, units: Ints) -> float:
        units, saved = self.rng.permutation(units), 0.0
        for batch in batches(len(units), self.rows.shape[1] * self.table.shape[1] / 400):
            some = units[batch]
            while len(some):
                done, more = _place(some, self.rows, self.weights, self.terms, self.labels, self.table)
                some, saved = some[done:], saved + more
                if len(some):
                    self._allocate(2 * self.table.shape[1])
        self.work += len(units) * self.rows.shape[1] * (2.0 + np.count_nonzero(self.table[0]))
        return saved

    def _column_losses(self, table: Values) -> Floats:
        return np.asarray(self.terms[table[0]] - 2 * self.terms[table[1:]].sum(axis=0) / self.rows.shape[1])

    @property
    def loss(self) -> float:
        """Less a constant."""
        self.work += 4.0 * self.table.size
        return float(self._column_losses(self.table).sum())

    def settle(self) -> None:
        while self.place(np.arange(len(self.labels))) > 1e-9 or self._merge():
            pass

    def _merge(self) -> bool:
        """Merge each cluster with the one that gains most, if any does."""
        merged = False
        for k in np.flatnonzero(self.table[0]):
            others = np.flatnonzero(self.table[0] * (np.arange(self.table.shape[1]) != k))
            touched = self.table[self.table[:, k] > 0]  # only these rows change
            own, rest = touched[:, [k]], touched[:, others]
            changes = self._column_losses(own + rest) - self._column_losses(own) - self._column_losses(rest)
            self.work += 10.0 * rest.size + len(self.table)
            if len(others) and changes.min() < -_ROUNDING:
                self.labels[self.labels == k], merged = (other := others[changes.argmin()]), True
                self.table[:, other] += self.table[:, k]
                self.table[:, k] = 0
        return merged

    def shake(self, budget: float) -> None:
        """Dissolve each cluster and place its units afresh, as long as that gains."""
        loss, untried = self.loss, list(self.rng.permutation(np.flatnonzero(self.table[0])))
        while untried and self.work < budget:
            units = np.flatnonzero(self.labels == untried.pop())
            labels, table = self.labels.copy(), self.table.copy()
            _shift_all(units, self.rows, -self.weights, self.labels, self.table)
            self.labels[units] = -1
            self.place(units)
            if self.loss < loss - _ROUNDING:
                self.settle()
                loss, untried = self.loss, list(self.rng.permutation(np.flatnonzero(self.table[0])))
            else:
                self.labels, self.table = labels, table


def _units(draws: Values) -> tuple[Values, Ints, Ints]:
    """For each unit, its row of the table in each draw, and its weight; and each item's unit."""
    keys, rng = np.zeros(draws.shape[1], dtype=np.uint64), np.random.default_rng(0)
    for row in draws:  # two items that are ever apart share a key with probability 2^−64
        keys += rng.bit_generator.random_raw(int(row.max()) + 1)[row]
    _, first, inverse, weights = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    require_memory(4.0 * len(first) * len(draws), f"{len(draws)} draws of {len(first)} items", "Pass fewer draws.")
    rows, offset = np.empty((len(first), len(draws)), dtype=np.int32), 1
    for batch in batches(len(draws), len(first) / 8):
        labels = renumber(draws[batch][:, first].astype(np.int64, order="C"))
        ends = offset + np.cumsum(labels.max(axis=1) + 1)
        rows[:, batch], offset = labels.T + np.append(offset, ends[:-1]), ends[-1]
    return rows, weights, inverse


def point_estimate(labels: Any, loss: str = "vi", *, rng: Seed = 0) -> Ints:
    """The partition with the least `expected_loss` that a search finds. It need not be one of the draws.

    The search moves single items, merges clusters, and dissolves and rebuilds them, from up to 32 starts. It makes no
    n × n matrix, and sets no limit on the number of clusters.

    Parameters
    ----------
    labels : array_like of shape (draws, n) or (chains, draws, n), or a fit
    loss : {"vi", "binder"}
    rng : int or Generator
        For the order of the search.

    Returns
    -------
    ndarray of shape (n,)
        Numbered by first appearance.

    Examples
    --------
    >>> rm.point_estimate([[0, 0, 1, 1]] * 9 + [[0, 0, 0, 0]])
    array([0, 0, 1, 1])
    """
    draws = as_draws(labels)
    terms, (rows, weights, units) = loss_terms(loss, draws.shape[1]), _units(draws)
    search, found = _Search(rows, weights, terms, as_generator(rng)), []
    for start in range(_MOST_STARTS):
        drawn = rows[:, search.rng.integers(len(draws))].astype(np.int64)
        search.start(0 * drawn if start == 2 else drawn - drawn.min() if start % 2 == 0 else np.full(len(rows), -1))
        search.settle()
        search.shake(_WORK)
        found.append((search.loss, search.labels))
        losses = np.array([each for each, _ in found])
        if start > 0 and (search.work > _WORK or (losses < losses.min() + _ROUNDING).sum() >= _ENOUGH_AGREE):
            break
    return np.asarray(renumber(min(found, key=lambda pair: pair[0])[1][None, units])[0])
