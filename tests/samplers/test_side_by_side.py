import pytest

import randmeasure as rm
from randmeasure.likelihoods import Normal
from tests.mixtures import FlatSticks, Laplace

GALAXIES = rm.datasets.galaxies()


class Shy(rm.samplers.Sampler):
    """Now and then it folds the last cluster into the first."""

    def __repr__(self):
        return "<b>Shy</b>"

    def step(self, chain):
        if chain.rng.random() < 0.2:
            chain.relabel(chain.labels % max(len(chain.sizes) - 1, 1))


def test_the_usual_samplers_agree_and_one_that_does_not_suit_is_left_out():
    report = rm.compare(rm.Mixture(rm.PitmanYorProcess(1.0, 0.5), Normal()), x=GALAXIES, draws=1000, rng=0)
    assert report.consistent
    assert len({row.sampler for row in report.rows}) == 5
    assert all(row.effective_rate > 0 for row in report.rows)
    assert "Left out, Blocked" in repr(report)


def test_a_wrong_sampler_is_flagged_and_its_name_stays_text():
    gibbs = rm.samplers.CollapsedGibbs()
    report = rm.compare(
        rm.Mixture(rm.DirichletProcess(1.0), Normal()), [gibbs, gibbs + Shy()], x=GALAXIES, draws=1000, rng=0
    )
    assert not report.consistent
    assert "INCONSISTENT" in repr(report)
    assert "&lt;b&gt;Shy" in report._repr_html_()


def test_the_data_are_required():
    with pytest.raises(TypeError, match="x must be the data"):
        rm.compare(rm.Mixture(rm.DirichletProcess(1.0), Normal()))


@pytest.mark.parametrize(
    ("process", "likelihood"), [(FlatSticks(), Normal()), (rm.DirichletProcess(1.0), Laplace(700, 2e4, 7e3))]
)
def test_a_users_sticks_and_a_users_kernel_fit_the_galaxies(process, likelihood):
    fit = rm.Mixture(process, likelihood).fit(GALAXIES, 400, 200, 2, rng=0)
    near, gap, main = fit.density([9_700, 13_500, 20_000])
    assert main > near > 3 * gap
    assert (fit.labels[..., 0] != fit.labels[..., 40]).mean() > 0.95
