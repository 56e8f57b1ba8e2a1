"""Canonical correlation analysis of two or more views, and partial least squares."""

from __future__ import annotations

from typing import ClassVar, Literal

import attrs
import numpy as np

import fusionkit as fk
from fusionkit_plugins.projections.eigen import Coupling, relaxed
from fusionkit_plugins.projections.sweeps import per_set
from fusionkit_plugins.projections.whitening import Shrunk

CONSTRAINTS = "pooled", "per-set"


@attrs.frozen
class MCCA(Shrunk):
    """Multiset CCA: maximises the sum of the covariances between all pairs of views.

    Parameters
    ----------
    shrinkage : float in [0, 1] or "auto"
        Blends each view's covariance with its mean variance. 0 is classical MCCA, and 1 is PLS.
    constraint : {"pooled", "per-set"}
        "pooled" fixes the sum of the views' variances, which gives an eigenproblem. "per-set"
        fixes each view's own (Eq. 5 of Yuan and Sun, 2013), and is solved by Horst's iteration.
    """

    constraint: Literal["pooled", "per-set"] = attrs.field(default="pooled")

    @constraint.validator
    def _known(self, _: object, value: str) -> None:
        if value not in CONSTRAINTS:
            raise ValueError(fk.unknown("constraint", value, CONSTRAINTS))

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        whiteners = self.total_whiteners(scatter)
        if self.constraint == "pooled" or len(scatter) == 2:
            return relaxed(scatter, whiteners, n_components)
        coupling = Coupling(scatter, whiteners)
        return per_set(coupling, n_components, lambda pulls, _: pulls.sum(axis=0), np.sum)


@attrs.frozen
class CCA(Shrunk):
    """Canonical correlation analysis of two views.

    Parameters
    ----------
    shrinkage : float in [0, 1] or "auto"
        As in `MCCA`.
    """

    for_more_views: ClassVar[str] = "mcca"

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        return relaxed(scatter, self.total_whiteners(scatter), n_components)


@attrs.frozen
class PLS(fk.CovarianceProjection):
    """Partial least squares: the singular vectors of the covariance between two views."""

    for_more_views: ClassVar[str] = "mcca"

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        return relaxed(scatter, [np.ones_like(each) for each in scatter.variances], n_components)
