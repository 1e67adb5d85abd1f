"""Exact identities between the representations, on generated processes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import randmeasure as rm
from randmeasure.testing import partition_laws as laws
from randmeasure.testing import strategies
from tests.processes.derived import FromEppf, FromSticks, FromV

PROCESSES = strategies.pitman_yor_processes()
CONCENTRATIONS = st.floats(0.01, 50)
OBSERVATIONS = st.lists(st.sampled_from([0.1, 0.25, 0.5, 0.9]), max_size=6)


@given(PROCESSES, st.integers(1, 8))
def test_eppf_sums_to_one_and_gives_the_cluster_count(process, n):
    laws.eppf_sums_to_one(process, n)
    laws.cluster_count_follows_eppf(process, n)


@given(PROCESSES, strategies.block_sizes())
def test_eppf_is_symmetric_and_adds_up(process, sizes):
    laws.eppf_is_symmetric(process, sizes)
    laws.addition_rule(process, sizes)


@given(PROCESSES, strategies.partitions().flatmap(lambda labels: st.permutations(labels.tolist())))
def test_urn_steps_multiply_to_the_eppf_in_any_order(process, labels):
    laws.urn_steps_multiply_to_eppf(process, labels)


@given(PROCESSES, strategies.block_sizes(), st.integers(0, 3))
def test_closed_forms_equal_the_derived_routes(process, sizes, m):
    sizes = sizes[: int(min(6, process.max_clusters))]
    for derived in (FromV(process), FromEppf(process)):
        assert derived.log_eppf(sizes) == pytest.approx(process.log_eppf(sizes), abs=1e-10)
        assert derived.tie_probability() == pytest.approx(process.tie_probability())
        np.testing.assert_allclose(derived.predictive_weights(sizes), process.predictive_weights(sizes), rtol=1e-9)
        found, closed = derived.new_clusters(sizes, m), process.new_clusters(sizes, m)
        np.testing.assert_allclose(found.pmf(range(4)), closed.pmf(range(4)), rtol=1e-9)
        assert (found.mean(), found.var()) == pytest.approx((closed.mean(), closed.var()), rel=1e-8)


@given(CONCENTRATIONS, st.floats(0.01, 0.99), st.integers(1, 4))
def test_stick_moments_equal_the_dirichlet_laws(concentration, p, order):
    by_sticks = FromSticks(rm.DirichletProcess(concentration)).moment(rm.Interval(0, p), order)
    assert by_sticks == pytest.approx(stats.beta(concentration * p, concentration * (1 - p)).moment(order), rel=1e-7)


@given(PROCESSES.filter(lambda py: py.discount < 0.5), strategies.block_sizes(3, 3))
def test_sticks_sum_to_the_eppf(process, sizes):
    assert FromSticks(process).log_eppf(sizes) == pytest.approx(process.log_eppf(sizes), abs=1e-6)


@given(PROCESSES, strategies.cells(), OBSERVATIONS)
def test_merging_cells_aggregates_their_moments(process, cells, observations):
    process = process.posterior(observations if process.discount >= 0 else observations[:1])
    a, b, merged = cells[0], cells[-1], cells[0] | cells[-1]
    assert process.mean(merged) == pytest.approx(process.mean(a) + process.mean(b))
    assert process.var(merged) == pytest.approx(process.var(a) + process.var(b) + 2 * process.cov(a, b))
    assert sum(process.cov(a, cell) for cell in cells) == pytest.approx(0)
    assert process.moment(a, 2) == pytest.approx(process.var(a) + process.mean(a) ** 2)


@given(CONCENTRATIONS, strategies.cells())
def test_dirichlet_moments_are_scipys(concentration, cells):
    dp, shapes = (
        rm.DirichletProcess(concentration, stats.norm()),
        np.diff(stats.norm.cdf([-np.inf] + [c.high for c in cells])),
    )
    np.testing.assert_allclose(
        [[dp.cov(a, b) for a in cells] for b in cells], stats.dirichlet(concentration * shapes).cov()
    )


@given(PROCESSES.filter(lambda py: py.max_clusters >= 4), OBSERVATIONS, OBSERVATIONS)
def test_updating_in_two_batches_equals_one(process, first, second):
    assert process.posterior(first).posterior(second) == process.posterior(second + first)


@given(CONCENTRATIONS, strategies.block_sizes(), OBSERVATIONS, strategies.cells())
def test_pitman_yor_with_discount_zero_is_the_dirichlet_process(concentration, sizes, observations, cells):
    py, dp = rm.PitmanYorProcess(concentration, 0.0), rm.DirichletProcess(concentration)
    ewens = np.prod([concentration * np.prod(np.arange(1.0, s)) for s in sizes]) / np.prod(
        concentration + np.arange(sum(sizes))
    )
    assert np.exp(py.log_eppf(sizes)) == pytest.approx(ewens, rel=1e-11, abs=0)
    # The two posteriors share no formula: one has fixed atoms, and the other a mixed base.
    py, dp, (a, b) = py.posterior(observations), dp.posterior(observations), cells[:2]
    assert (py.mean(a), py.cov(a, b | a), py.moment(b, 3)) == pytest.approx(
        (dp.mean(a), dp.cov(a, b | a), dp.moment(b, 3))
    )
