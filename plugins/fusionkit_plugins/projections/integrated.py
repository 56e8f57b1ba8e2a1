"""Multiset integrated CCA (Yuan et al., 2011). Both solvers are reconstructions."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
from scipy.linalg import lapack

import fusionkit as fk
from fusionkit_plugins.projections.eigen import NEGLIGIBLE, Coupling, aligned, relaxed
from fusionkit_plugins.projections.sweeps import per_set
from fusionkit_plugins.projections.whitening import Shrunk


@attrs.frozen
class MICCA(Shrunk):
    """Minimises the determinant of the correlation matrix of the views' variates.

    Parameters
    ----------
    shrinkage : float in [0, 1] or "auto"
        Blends each view's covariance with its mean variance.
    """

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        return _integrated(scatter, self.total_whiteners(scatter), n_components)


@attrs.frozen
class DMICC(Shrunk):
    """`MICCA` under the within-class covariances. With two views it is `GCCA`.

    Parameters
    ----------
    shrinkage : float in [0, 1] or "auto"
        Blends each within-class covariance with its mean variance.
    """

    supervised: ClassVar[bool] = True

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        return _integrated(scatter, self.within_class_whiteners(scatter), n_components)


def _integrated(scatter: fk.Scatter, whiteners: list[fk.Array], count: int) -> list[fk.Array]:
    if len(scatter) == 2:
        return relaxed(scatter, whiteners, count)
    coupling = Coupling(scatter, whiteners)
    directions = per_set(coupling, count, _best_explained, lambda each: -np.linalg.slogdet(each)[1])
    return aligned(directions, scatter.cross)  # the determinant is blind to signs


def _best_explained(pulls: fk.Array, covariance: fk.Array) -> fk.Array:
    """The direction in which a regression on the other variates explains the most."""
    # LAPACK is called directly, since wrappers would take longer than these tiny problems.
    covariance.flat[:: len(covariance) + 1] *= 1 + NEGLIGIBLE
    _, mixes, _ = lapack.dsygv(pulls @ pulls.T, covariance)
    return mixes[:, -1] @ pulls
