"""The Ferguson–Klass series."""

import attrs

from randmeasure.representations.series import SeriesRepresentation


@attrs.frozen
class FergusonKlass(SeriesRepresentation):
    """Jumps in decreasing order: the k-th is where the Lévy tail mass equals the k-th arrival of a Poisson process.

    Every query is to a tolerance. The jumps not made are replaced by their mean, which is spread by the base.
    Refining a measure keeps its jumps, and its weights move by less than the tolerance.

    Parameters
    ----------
    tolerance : float, optional
        For masses and measures it bounds the remainder's share, and is chosen by default as for `StickBreaking`.
        For partitions, values and counts it bounds the total variation distance, and is 1e-4 by default.

    Examples
    --------
    >>> G = rm.DirichletProcess(2.0).sample_measure(representation=rm.FergusonKlass(1e-6), rng=0)
    >>> bool((np.diff(G.weights) < 0).all())
    True
    """

    name = "ferguson_klass"
    order = "decreasing"
