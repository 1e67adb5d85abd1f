"""Functions of label arrays and of traces."""

from randmeasure.summaries.diagnostics import Summary, effective_size, rhat
from randmeasure.summaries.losses import CredibleBall, credible_ball, expected_loss
from randmeasure.summaries.pairs import coclustering
from randmeasure.summaries.search import point_estimate

__all__ = [
    "CredibleBall",
    "Summary",
    "coclustering",
    "credible_ball",
    "effective_size",
    "expected_loss",
    "point_estimate",
    "rhat",
]
