"""Fractional-order embedding multiset canonical correlations (Yuan and Sun, 2013)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import ClassVar, Self

import attrs

import fusionkit as fk
from fusionkit_plugins.projections.eigen import relaxed
from fusionkit_plugins.projections.whitening import Fraction, fraction_or_auto


@attrs.frozen
class FEMCC(fk.CovarianceProjection):
    """Multiset CCA after raising the covariances' spectra to fractional powers.

    Few samples exaggerate a spectrum's spread, and a power below one flattens it again. The
    multiset eigenproblem is a reconstruction from the paper's outline.

    Parameters
    ----------
    within_order : float in [0, 1] or "auto"
        The power of each view's eigenvalues.
    between_order : float in [0, 1] or "auto"
        The power of the singular values of each covariance between views.
    grid : sequence of float
        The values that cross-validation tries for an "auto" order.
    """

    default_components: ClassVar[int] = 60

    within_order: Fraction = attrs.field(default=0.2, validator=fraction_or_auto)
    between_order: Fraction = attrs.field(default=0.8, validator=fraction_or_auto)
    grid: Sequence[float] = attrs.field(
        default=tuple(tenths / 10 for tenths in range(1, 11)),
        converter=tuple,
        validator=attrs.validators.deep_iterable(
            fk.validators.number(0, 1), attrs.validators.min_len(1)
        ),
        repr=False,
    )

    def candidates(self) -> list[Self]:
        orders = self.within_order, self.between_order
        if "auto" not in orders:
            return []
        choices = (self.grid if order == "auto" else [order] for order in orders)
        return [
            self.with_params(within_order=within, between_order=between)
            for within, between in itertools.product(*choices)
        ]

    def solve(self, scatter: fk.Scatter, n_components: int) -> list[fk.Array]:
        within, between = self.within_order, self.between_order
        if within == "auto" or between == "auto":
            raise ValueError('"auto" orders are chosen by FeatureFusion. Use it, or give numbers.')

        def cross(i: int, j: int) -> fk.Array:
            left, values, right = scatter.cross_svd(i, j)
            return (left * values**between) @ right

        whiteners = [each ** (-within / 2) for each in scatter.variances]
        return relaxed(scatter, whiteners, n_components, None if between == 1 else cross)
