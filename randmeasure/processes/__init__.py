"""The abstract hierarchy, and one file for each process."""

from randmeasure.processes.dirichlet import DirichletProcess
from randmeasure.processes.gibbs import GibbsTypeProcess
from randmeasure.processes.partition import PartitionProcess
from randmeasure.processes.pitman_yor import PitmanYorProcess
from randmeasure.processes.posterior import Posterior
from randmeasure.processes.process import Process
from randmeasure.processes.random_measure import RandomMeasure, RandomProbabilityMeasure
from randmeasure.processes.stick_breaking import StickBreakingProcess

__all__ = [
    "DirichletProcess",
    "GibbsTypeProcess",
    "PartitionProcess",
    "PitmanYorProcess",
    "Posterior",
    "Process",
    "RandomMeasure",
    "RandomProbabilityMeasure",
    "StickBreakingProcess",
]
