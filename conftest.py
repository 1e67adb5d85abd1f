"""Settings for the tests and for the examples in docstrings."""

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from scipy import stats

import randmeasure as rm

matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _names_and_figures(doctest_namespace):
    doctest_namespace.update(rm=rm, np=np, stats=stats)
    yield
    from matplotlib import pyplot

    pyplot.close("all")
