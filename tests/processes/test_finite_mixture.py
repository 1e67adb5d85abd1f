import functools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import randmeasure as rm
from tests.goodness import ALARM, by_first_appearance, cell_counts, chi_square, law_from_eppf

MFM = rm.MixtureOfFiniteMixtures


def eppf_given(m, shape, sizes):
    """Choose a component for each block, and integrate out the Dirichlet weights."""
    blocks = math.prod(special.poch(shape, size) for size in sizes)
    return math.perm(m, len(sizes)) * blocks / special.poch(shape * m, sum(sizes))


def eppf(components, shape, sizes):
    return sum(components.pmf(m) * eppf_given(m, shape, sizes) for m in range(1, 200))


@pytest.mark.parametrize("components", [stats.geom(0.2), stats.poisson(3, loc=1), stats.randint(2, 6)])
@pytest.mark.parametrize("sizes", [[1], [1, 1, 1], [5, 3, 1, 1], [30, 2]])
def test_the_eppf_and_the_posterior_of_the_number_of_components(components, sizes):
    mfm, evidence, m = MFM(components, -0.7), eppf(components, 0.7, sizes), np.arange(1, 200)
    assert math.exp(mfm.log_eppf(sizes)) == pytest.approx(evidence, rel=1e-11)
    posterior = components.pmf(m) * [eppf_given(each, 0.7, sizes) / evidence for each in m.tolist()]
    assert mfm.num_components(sizes).pmf(m) == pytest.approx(posterior, rel=1e-10)
    assert mfm.num_components(sizes).mean() == pytest.approx(posterior @ m, rel=1e-10)


def test_a_fixed_number_of_components_is_pitman_yor():
    fixed, finite = MFM({300: 1.0}, -0.5).num_clusters(2000), rm.PitmanYorProcess(150, -0.5).num_clusters(2000)
    assert fixed.logpmf([1, 150, 220, 300, 301]) == pytest.approx(finite.logpmf([1, 150, 220, 300, 301]), rel=1e-9)


def test_a_heavy_tail():
    # Two items tie with probability 2 / (M + 1), and Σ 1 / (m^3 (m + 1)) = ζ(3) − ζ(2) + 1.
    tie = 2 * (special.zeta(3) - special.zeta(2) + 1) / special.zeta(3)
    assert MFM(stats.zipf(3)).num_clusters(2).pmf([1, 2]) == pytest.approx([tie, 1 - tie], rel=1e-9)


@pytest.mark.parametrize("route", ["urn", "stick_breaking", "finite_partition"])
@pytest.mark.parametrize("observed", [[], [0.1, 0.1, 0.7]])
def test_draws_follow_the_eppf(route, observed):
    process, given = MFM(stats.geom(0.3), -0.5).posterior(observed), [2, 1] if observed else []
    right, wrong = (
        law_from_eppf(functools.cache(functools.partial(eppf, stats.geom(p), 0.5)), 3, given) for p in (0.3, 0.15)
    )
    counts = process.sample_counts([0.2, 0.5], 3, 50_000, representation=route, rng=0)
    laws = [cell_counts(law, [0.2, 0.3, 0.5], [0, 2][: len(given)]) for law in (right, wrong)]
    assert chi_square(counts, laws[0]) > ALARM > chi_square(counts, laws[1])
    labels = process.sample_partition(3, 20_000, representation=route, rng=0)
    assert chi_square(labels, by_first_appearance(right)) > ALARM > chi_square(labels, by_first_appearance(wrong))


def test_compare_finds_it_consistent():
    assert rm.compare(MFM({1: 0.2, 3: 0.3, 7: 0.5}), draws=500, false_alarm_rate=ALARM, rng=0).consistent


@pytest.mark.parametrize("components", [stats.poisson(3), stats.gamma(2), ["a"], [1.5], 5])
def test_components_must_be_whole_numbers_from_one(components):
    with pytest.raises(ValueError, match="components must be a law on the whole numbers from 1"):
        MFM(components)


@mp.workdps(30)
def test_a_power_law_tail_at_a_larger_size():
    def term(m):
        return mp.ff(m, 50) / mp.rf(m, 51) * 2 / (m**2 * mp.zeta(2))

    mfm, exact = MFM(stats.zipf(2)), mp.fsum(map(term, range(50, 3000))) + mp.sumem(term, [3000, mp.inf])
    assert math.exp(mfm.log_eppf([2] + [1] * 49)) == pytest.approx(float(exact), rel=1e-9, abs=0)
    assert mfm.num_clusters(300).pmf(range(301)).sum() == pytest.approx(1)
    for law in (stats.zipf(3.5), stats.zipf(2.5), stats.yulesimon(4.5)):
        prior = MFM(law).num_components()
        assert (prior.mean(), prior.var(), prior.ppf(0.999), prior.sf(9)) == pytest.approx(
            (law.mean(), law.var(), law.ppf(0.999), law.sf(9))
        )
