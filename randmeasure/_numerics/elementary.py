"""exp and log1p without branches or calls, so that loops over clusters are vectorized.

The C library's versions take one number at a time, and would be most of the cost of a Gibbs sweep. These are
accurate to a few units in the last place.
"""

import math

import numpy as np

from randmeasure._compile import inlined

LANES = 4  # Doubles in a vector register. A loop whose length is a multiple of it has no scalar remainder.

_LOG_2 = math.log(2)
_LOG_2_HIGH = float(np.float32(_LOG_2))  # short, so that its product with an exponent is exact
_LOG_2_LOW = -1.904654299957768e-09  # log 2 − _LOG_2_HIGH
_BIAS = 1023
_SHIFTER = 2.0**52 + _BIAS  # Adding it to k leaves round(k) + _BIAS in the low bits.
_SHIFTER_BITS = np.float64(2.0**52).view(np.uint64)
_ONE_BITS = np.float64(1.0).view(np.uint64)
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_MANTISSA_WIDTH = np.uint64(52)
_MANTISSA_MASK = np.uint64(2**52 - 1)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(2, 14))
_ATANH_SERIES = tuple(2 / power for power in range(1, 25, 2))


@inlined
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Σ c[i] xⁱ over twelve terms, grouped so that the products do not wait for each other."""
    square = x * x
    fourth = square * square
    low = (c[0] + c[1] * x) + square * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    high = (c[8] + c[9] * x) + square * (c[10] + c[11] * x)
    return low + fourth * (middle + fourth * high)


@inlined
def exp_of_negative(x: float) -> float:
    """exp(x) for x ≤ 0, as 2ᵏ exp(r) with |r| ≤ log(2)/2. Below −708, next to underflow, it is 0."""
    shifted = x * (1 / _LOG_2) + _SHIFTER
    k = shifted - _SHIFTER
    r = (x - k * _LOG_2_HIGH) - k * _LOG_2_LOW
    power = np.uint64(np.float64(shifted).view(np.uint64) << _MANTISSA_WIDTH).view(np.float64)
    result = power * ((1.0 + r) + r * r * _polynomial(_EXP_SERIES, r))
    return 0.0 if x < -708.0 else result


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x > −1, as k log 2 + 2 atanh(f / (2 + f)) where 1 + x = 2ᵏ (1 + f) and |f| < 0.42."""
    bits = np.float64(1.0 + x).view(np.uint64) + (_ONE_BITS - _ROOT_HALF_BITS)
    k = np.uint64((bits >> _MANTISSA_WIDTH) | _SHIFTER_BITS).view(np.float64) - _SHIFTER
    mantissa = np.uint64((bits & _MANTISSA_MASK) + _ROOT_HALF_BITS).view(np.float64)
    f = x if k == 0.0 else mantissa - 1.0  # x itself still has the digits that 1 + x lost
    s = f / (2.0 + f)
    result = k * _LOG_2 + s * _polynomial(_ATANH_SERIES, s * s)
    return result if x < math.inf else x


@inlined
def padded(count: int) -> int:
    """`count` rounded up to whole vector registers."""
    return (count + LANES - 1) & -LANES
