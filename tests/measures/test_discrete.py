import pickle

import numpy as np
import pytest
from scipy import stats

import randmeasure as rm
from tests.goodness import ALARM, chi_square, mean_test

PY = rm.PitmanYorProcess(1.0, 0.3, stats.norm())


def coarse(process=PY, tolerance=0.3, rng=0):
    return process.sample_measure(representation=rm.StickBreaking(tolerance), rng=rng)


def test_the_remainder_is_kept():
    G = coarse()
    assert 0 < G.remainder <= 0.3 < G.remainder + G.weights[-1]
    assert G.weights.sum() + G.remainder == pytest.approx(1, abs=1e-15)
    assert G(rm.Interval()) == pytest.approx(1)
    with pytest.raises(ValueError, match="read-only"):
        G.weights[0] = 1


def test_it_stays_the_same_measure_whatever_is_asked_first():
    G, twin, A = coarse(), coarse(), rm.Interval(-1, 0.5)
    copy, before = pickle.loads(pickle.dumps(G)), G(A)
    sample = G.sample(5000, rng=1)
    fine = G.refine(1e-4).refine(1e-9)
    assert G(A) == before
    assert fine == twin.refine(1e-9) == copy.refine(1e-9) == coarse(tolerance=1e-9) == fine.refine(0.5)
    np.testing.assert_array_equal(fine.log_weights[: len(G.atoms)], G.log_weights)
    np.testing.assert_array_equal(twin.sample(5000, rng=1), sample)
    assert np.isin(sample, fine.atoms).all()
    assert abs(fine(A) - before) <= G.remainder


def test_samples_follow_the_weights_beyond_the_atoms_shown():
    G = coarse(rm.PitmanYorProcess(20.0, 0.3), 0.8)
    sample, fine = G.sample(100_000, rng=0), G.refine(1e-8)
    assert chi_square(sample, {(x,): w for x, w in zip(fine.atoms, fine.weights, strict=True)}) > ALARM
    assert mean_test(np.isin(sample[-5000:], G.atoms), 1 - G.remainder) > ALARM
    assert mean_test(np.isin(sample, G.atoms), 1.0) < ALARM  # which renormalizing would give


def test_cdf_quantiles_and_integrals_agree_with_sums_over_atoms():
    G = coarse(tolerance=1e-9)
    x, q = np.linspace(-3, 3, 13), np.array([0.01, 0.3, 0.5, 0.99])
    np.testing.assert_allclose(G.cdf(x), [G.weights[G.atoms <= each].sum() for each in x], atol=1e-9)
    np.testing.assert_array_equal(G.quantile(q), np.quantile(G.atoms, q, weights=G.weights, method="inverted_cdf"))
    assert G.integrate(np.square) == pytest.approx(G.weights @ G.atoms**2, abs=1e-8)
    assert G.integrate(lambda x: np.column_stack([x**0, x > 0])) == pytest.approx([1, G(rm.Interval(low=0))])


def test_quantiles_invert_the_cdf_of_a_coarse_measure():
    G, q = coarse(), np.linspace(0.001, 0.999, 200)
    x = G.quantile(q)
    assert (G.cdf(x) >= q - 1e-12).all()
    assert (G.cdf(x - 1e-7) < q).all()
    assert G.cdf(0.2) == pytest.approx(G(rm.Interval(high=0.2)))


def test_a_large_concentration_follows_the_base():
    G = rm.DirichletProcess(1e5, stats.norm()).sample_measure(rng=0)
    assert G.remainder <= G.tolerance == 1e-10
    assert G.weights.sum() == pytest.approx(1, abs=2e-10)
    masses = np.histogram(G.atoms, stats.norm.ppf(np.linspace(0, 1, 201)), weights=G.weights)[0]
    distance = (1e5 + 1) * 200 * ((masses - 1 / 200) ** 2).sum()  # about χ²(199); 20 times that if α acted as 5,000
    assert ALARM < stats.chi2.sf(distance, 199) < 1 - ALARM


def test_finitely_many_species_leave_nothing():
    G = rm.PitmanYorProcess(2.0, -0.5).sample_measure(rng=0).refine(1e-300)
    assert (len(G.atoms), G.remainder) == (4, 0)


def test_a_drawn_measure_as_a_base_shares_its_atoms():
    G = coarse()
    child = rm.DirichletProcess(5.0, G)
    assert child.mean(rm.Interval(0, 1)) == G(rm.Interval(0, 1))
    assert np.isin(child.sample_measure(rng=0).atoms, G.refine(1e-9).atoms).all()


def test_size_gives_lists():
    assert [len(row) for row in rm.DirichletProcess(1.0).sample_measure((2, 3), rng=0)] == [3, 3]
    assert rm.DirichletProcess(1.0).sample_measure(0) == []


def test_a_tolerance_out_of_reach_is_refused_at_once():
    heavy = rm.PitmanYorProcess(1.0, 0.9)
    for request in (heavy.sample_measure, lambda: coarse(heavy, 0.01), lambda: coarse(heavy, 0.6).refine(0.01)):
        with pytest.raises(rm.LimitError, match=r"tolerance=0.01 takes about 1.\de\+18 atoms.*FinitePartition"):
            request()
