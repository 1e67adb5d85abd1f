"""Clusters under a normal-inverse-Wishart prior, whose predictive is Student's t.

A cluster of m points has a mean μ, a scale matrix Ψ, κ = κ₀ + m and ν = ν₀ + m. With δ = x − μ and
q = δᵀΨ⁻¹δ, the predictive density is

    c(m) |Ψ|^(−1/2) (1 + q κ/(κ+1))^(−(ν+1)/2),    c(m) = (κ/(π(κ+1)))^(d/2) Γ((ν+1)/2) / Γ((ν+1−d)/2),

and adding x moves μ by δ/(κ+1) and Ψ by δδᵀ κ/(κ+1). Ψ is kept as L D Lᵀ, so that each costs O(d²).
"""

import math
from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from randmeasure._limits import require_memory
from randmeasure._numerics.elementary import log1p, padded
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods._table import LEAST_REMAINDER, ClusterTable

_MOST_UNROLLED = 4


@attrs.frozen(eq=False)
class StudentTable(ClusterTable):
    """Points are measured from the prior mean. The slot is the last axis, which is the one vectorized."""

    prior_inverse_diagonal: Any  # a tuple if d is small, which fixes d at compile time and unrolls its loops
    prior_lower: Floats
    prior_log_determinant: float
    mean_precision: float
    dof: float
    log_constants: Floats  # log c(m), by size
    mean: Floats  # (d, capacity)
    lower: Floats  # L: (d, d, capacity), below the diagonal only
    inverse_diagonal: Floats  # 1/D: (d, capacity)
    log_determinant: Floats
    log_peak: Floats  # log c(m) |Ψ|^(−1/2)
    shrinkage: Floats  # κ/(κ+1)
    exponent: Floats  # (ν+1)/2
    solved: Floats  # L⁻¹δ of the point scored last: (d, capacity)
    distance: Floats  # and its q

    @classmethod
    def allocate(cls, mean_precision: float, dof: float, scale: Floats, n: int, capacity: int) -> Self:
        """A table for clusters of up to `n` points."""
        d = len(scale)
        require_memory(8.0 * d * (d + 3) * capacity, f"storing {capacity} clusters in {d} dimensions")
        cholesky = np.linalg.cholesky(scale)
        root = np.diag(cholesky)
        sizes = np.arange(n + 1)
        # The ratio of gamma functions, by way of the beta function, stays accurate at large ν.
        log_ratio = special.gammaln(d / 2) - special.betaln((dof + sizes + 1 - d) / 2, d / 2)
        return cls(
            prior_inverse_diagonal=tuple((root**-2).tolist()) if d <= _MOST_UNROLLED else root**-2,
            prior_lower=np.ascontiguousarray(cholesky / root),
            prior_log_determinant=2 * float(np.log(root).sum()),
            mean_precision=mean_precision,
            dof=dof,
            log_constants=log_ratio - d / 2 * (math.log(math.pi) + np.log1p(1 / (mean_precision + sizes))),
            mean=np.empty((d, capacity)),
            lower=np.empty((d, d, capacity)),
            inverse_diagonal=np.empty((d, capacity)),
            log_determinant=np.empty(capacity),
            log_peak=np.empty(capacity),
            shrinkage=np.empty(capacity),
            exponent=np.empty(capacity),
            solved=np.empty((d, capacity)),
            distance=np.empty(capacity),
        )

    def clear(self, slot: int) -> None:
        for i in range(len(self.prior_inverse_diagonal)):
            self.mean[i, slot] = 0.0
            self.inverse_diagonal[i, slot] = self.prior_inverse_diagonal[i]
            for j in range(i):
                self.lower[i, j, slot] = self.prior_lower[i, j]
        self.log_determinant[slot] = self.prior_log_determinant
        self._resize(slot, 0)

    def add(self, slot: int, size: int, point: Floats) -> None:
        kappa = self.mean_precision + size
        self._update(slot, point, 1 / (kappa + 1), kappa / (kappa + 1))
        self._resize(slot, size + 1)

    def remove(self, slot: int, size: int, point: Floats) -> None:
        kappa = self.mean_precision + size
        self._update(slot, point, -1 / kappa, -(kappa + 1) / kappa)
        self._resize(slot, size)

    def log_predictive(self, sizes: Ints, count: int, point: Floats, out: Floats) -> None:
        slots = padded(count)
        for i in range(len(self.prior_inverse_diagonal)):
            coordinate = point[i]
            for slot in range(slots):
                self.solved[i, slot] = coordinate - self.mean[i, slot]
            for j in range(i):
                for slot in range(slots):
                    self.solved[i, slot] -= self.lower[i, j, slot] * self.solved[j, slot]
            for slot in range(slots):
                so_far = self.distance[slot] if i else 0.0
                self.distance[slot] = so_far + self.solved[i, slot] ** 2 * self.inverse_diagonal[i, slot]
        for slot in range(slots):
            log_decay = log1p(self.shrinkage[slot] * self.distance[slot])
            out[slot] = self.log_peak[slot] - self.exponent[slot] * log_decay

    def log_predictive_without(self, slot: int, size: int, point: Floats) -> float:
        kappa = self.mean_precision + size
        share = (kappa + 1) / kappa * self.distance[slot]  # without the point, |Ψ| is smaller by this part
        if not share < 1 - LEAST_REMAINDER:
            return math.nan
        log_peak: float = self.log_constants[size] - 0.5 * self.log_determinant[slot]
        return log_peak + 0.5 * (self.dof + size) * log1p(-share)

    def _update(self, slot: int, point: Floats, step: float, weight: float) -> None:
        """μ += step δ and Ψ += weight δδᵀ, by eliminating one coordinate of δ at a time."""
        d = len(self.prior_inverse_diagonal)
        for i in range(d):
            self.solved[i, slot] = point[i] - self.mean[i, slot]
            self.mean[i, slot] += step * self.solved[i, slot]
        growth = 0.0  # of the determinant of the leading block, as a fraction
        for j in range(d):
            pivot = self.solved[j, slot]
            gain = weight * pivot * self.inverse_diagonal[j, slot]
            before = 1.0 + growth
            growth += gain * pivot
            shrink = 1.0 / (1.0 + growth)
            self.inverse_diagonal[j, slot] *= before * shrink
            for i in range(j + 1, d):
                entry, rest = self.lower[i, j, slot], self.solved[i, slot]
                self.lower[i, j, slot] = (before * entry + gain * rest) * shrink
                self.solved[i, slot] = rest - pivot * entry
        self.log_determinant[slot] += log1p(growth)

    def _resize(self, slot: int, size: int) -> None:
        kappa = self.mean_precision + size
        self.log_peak[slot] = self.log_constants[size] - 0.5 * self.log_determinant[slot]
        self.shrinkage[slot] = kappa / (kappa + 1)
        self.exponent[slot] = 0.5 * (self.dof + size + 1)
