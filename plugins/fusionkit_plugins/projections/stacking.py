"""Serial and parallel fusion (Yang et al., 2003), which seek no correlation."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np

import fusionkit as fk
from fusionkit_plugins.projections.eigen import aligned, leading


@attrs.frozen
class Serial(fk.CovarianceProjection):
    """The views side by side, each on its principal axes. By default it keeps them all."""

    default_components: ClassVar[None] = None

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        axes = [np.eye(len(each), min(len(each), n_components)) for each in scatter.variances]
        return aligned(axes, scatter.cross)


@attrs.frozen
class Parallel(fk.CovarianceProjection):
    """PCA of the complex vector ``x + i * theta * y``, which pairs two views' principal axes.

    Parameters
    ----------
    theta : float
        The weight of the second view.
    """

    for_more_views: ClassVar[str] = "serial"

    theta: float = attrs.field(default=1.0, validator=fk.validators.number(above=True))

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        first, second = scatter.variances
        size = max(len(first), len(second))
        signs = np.ones(len(second))
        paired = scatter.cross(0, 1).diagonal()
        signs[: len(paired)][paired < 0] = -1
        cross = np.zeros((size, size))
        cross[: len(first), : len(second)] = self.theta * scatter.cross(0, 1) * signs
        variances = np.zeros(size)
        variances[: len(first)] += first
        variances[: len(second)] += self.theta**2 * second
        _, axes = leading(np.diag(variances) + 1j * (cross.T - cross), n_components)
        axes = axes.conj()
        return [axes[: len(first)], 1j * self.theta * signs[:, None] * axes[: len(second)]]
