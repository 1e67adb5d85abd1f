"""How much a Markov chain's draws are worth."""

import numpy as np
from scipy import fft

from randmeasure._types import Floats


def effective_size(draws: Floats) -> float:
    """The effective sample size for the mean of draws of shape (chains, draws); their number if they are constant.

    Chains are cut in halves, whose disagreement counts as correlation. The autocorrelations are summed in pairs
    while those stay positive and do not rise.
    """
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]]).astype(float)
    if np.ptp(halves) == 0:
        return float(draws.size)
    power = np.abs(fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariances = fft.irfft(power)[:, :length].mean(axis=0) / length
    between = halves.mean(axis=1).var(ddof=1)
    correlations = (covariances + between) / (covariances[0] + between)
    pairs = np.minimum.accumulate(correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    return float(halves.size / max(2 * pairs[pairs > 0].sum() - 1, 1 / np.log10(halves.size)))
