"""The upper incomplete gamma function at a negative order, which SciPy lacks."""

import math

import numpy as np
from scipy.special import exprel, factorial, gammaln, zeta

from randmeasure._types import Floats

_ORDERS = np.arange(1.0, 26)


def _log_gamma_over(discount: float) -> float:
    """log Γ(1 − σ) / σ, without cancellation at small σ."""
    if discount > 0.2:
        return float(gammaln(1 - discount) / discount)
    return float(np.euler_gamma + (zeta(_ORDERS + 1) * discount**_ORDERS / (_ORDERS + 1)).sum())


def log_upper_gamma(discount: float, log_x: Floats) -> Floats:
    """log Γ(−σ, x) for 0 ≤ σ < 1."""
    result, small = np.empty(log_x.shape), log_x < math.log(1.5)
    # x^σ Γ(−σ, x) = (1 − x^σ Γ(1 − σ)) / σ − Σ_{k≥1} (−x)^k / (k! (k − σ))
    near = log_x[small]
    exponent = near + _log_gamma_over(discount)
    series = np.polynomial.polynomial.polyval(-np.exp(near), [0, *(1 / factorial(_ORDERS) / (_ORDERS - discount))])
    result[small] = np.log(-exponent * exprel(discount * exponent) - series) - discount * near
    # Legendre's continued fraction, from the bottom up
    far = np.minimum(log_x[~small], 700.0)
    x = fraction = np.exp(far)
    for k in range(80 if x.size else 0, 0, -1):
        fraction = x + (2 * k - 1 + discount) - k * (k + discount) / fraction
    result[~small] = -x - discount * far - np.log(fraction)
    return result
