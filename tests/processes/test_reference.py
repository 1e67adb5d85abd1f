"""Exact laws against values computed to high precision."""

import mpmath as mp
import numpy as np
import pytest

import randmeasure as rm
from tests.reference import entries

BUILD = {
    "DP": lambda alpha: rm.DirichletProcess(alpha),
    "PY": lambda strength, discount: rm.PitmanYorProcess(strength, discount),
    "NStable": lambda sigma: rm.PitmanYorProcess(0, sigma),
}
QUANTITIES = {
    "log_eppf": lambda p, sizes: p.log_eppf(sizes),
    "pmf_K": lambda p, n, k: p.num_clusters(n).pmf(k),
    "log_pmf_K": lambda p, n, k: p.num_clusters(n).logpmf(k),
    "mean_K": lambda p, n: p.num_clusters(n).mean(),
    "var_K": lambda p, n: p.num_clusters(n).var(),
    "mean_mass_left": lambda p, sticks: p.expected_remainder(sticks),
    "mean_new_clusters": lambda p, n, k, m: p.new_clusters([n - k + 1] + [1] * (k - 1), m).mean(),
}
CONCENTRATIONS = [1e-8, 0.3, 40.0, 1e6, 1e12]
DISCOUNTS = [0.0, 1e-12, 1e-6, 0.3, 0.999]


@pytest.mark.parametrize("entry", entries(BUILD, QUANTITIES))
def test_reference_value(entry):
    found = QUANTITIES[entry["quantity"]](BUILD[entry["process"]](**entry["params"]), **entry["args"])
    assert found == pytest.approx(entry["value"], rel=1e-9 if entry["args"].get("n", 0) >= 1e5 else 1e-12, abs=0)


@pytest.mark.parametrize("t", CONCENTRATIONS)
@pytest.mark.parametrize("d", DISCOUNTS)
@mp.workdps(150)
def test_pitman_yor_across_its_domain(t, d):
    py, t, d = rm.PitmanYorProcess(t, d), mp.mpf(t), mp.mpf(d) or mp.mpf(10) ** -40

    def check(found, exact):
        assert found == pytest.approx(float(exact), rel=1e-12, abs=0)

    for sizes in ([1] * 10, [40], [5, 3, 1, 1], [100_000, 7, 2]):
        openings = mp.fprod(t + i * d for i in range(1, len(sizes)))
        check(
            py.log_eppf(sizes),
            mp.log(openings / mp.rf(t + 1, sum(sizes) - 1) * mp.fprod(mp.rf(1 - d, s - 1) for s in sizes)),
        )
    for n in (2, 1000, 10**6, 10**12):  # from the factorial moments of K + t/d
        first = t / d * mp.rf(t + d, n) / mp.rf(t, n)
        second = t / d * (t / d + 1) * mp.rf(t + 2 * d, n) / mp.rf(t, n)
        check(py.num_clusters(n).mean(), first - t / d)
        check(py.num_clusters(n).var(), second - first - first**2)
    pmf = [mp.mpf(1)]
    for n in range(1, 40):  # the Markov chain of K_n
        opens = [p * (t + k * d) / (t + n) for k, p in enumerate(pmf, 1)]
        pmf = [stay - out + into for stay, out, into in zip([*pmf, 0], [*opens, 0], [0, *opens], strict=True)]
    for k in (1, 2, 20, 39, 40):
        check(py.num_clusters(40).logpmf(k), mp.log(pmf[k - 1]))
        check(1e-300 + py.num_clusters(40).cdf(k), 1e-300 + mp.fsum(pmf[:k]))
        check(1e-300 + py.num_clusters(40).sf(k), 1e-300 + mp.fsum(pmf[k:]))


def test_tails_beyond_the_bulk():
    law = rm.DirichletProcess(200.0).num_clusters(1000)
    pmf = rm.DirichletProcess(200.0).num_clusters(1000).pmf(np.arange(1001))
    assert law.cdf(100) == pytest.approx(pmf[:101].sum(), rel=1e-11, abs=0)
    assert law.sf(650) == pytest.approx(pmf[651:].sum(), rel=1e-11, abs=0)
    levels = [1e-200, 0.05, 0.5, 0.999]
    assert (
        rm.DirichletProcess(200.0).num_clusters(1000).ppf(levels).tolist()
        == np.searchsorted(np.cumsum(pmf), levels).tolist()
    )
    assert (law.pmf(2.5), law.pmf(0), law.cdf(-np.inf), law.cdf(np.inf), law.ppf(0), law.ppf(1)) == (
        0,
        0,
        0,
        1,
        1,
        1000,
    )


def test_a_law_too_large_is_refused_but_keeps_its_moments():
    law = rm.PitmanYorProcess(1.0, 0.5).num_clusters(10**10)
    assert law.mean() == pytest.approx(4e5 / np.sqrt(np.pi) - 2, rel=1e-9)
    with pytest.raises(rm.LimitError, match=r"rm\.limits\.steps"):
        law.pmf(10**5)
