"""The constraints ``w' M w = 1``, as matrices R with ``R' M R = I``. A 1-D R is a diagonal."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

import fusionkit as fk

Fraction: TypeAlias = float | Literal["auto"]
AMPLE_ROWS_PER_AXIS = 10
MOST_SHRINKAGE = 0.9
FLOOR = 1e-8


def fraction_or_auto(_: Any, field: Any, value: Any) -> None:
    """An attrs validator."""
    if not (isinstance(value, str) and value == "auto"):
        fk.validators.check_number(f'{field.alias}, unless "auto",', value, 0, 1)


@attrs.frozen
class Shrunk(fk.CovarianceProjection):
    """A projection whose constraints are blended with the view's mean variance."""

    shrinkage: Fraction = attrs.field(default="auto", validator=fraction_or_auto)

    def amount(self, scatter: fk.Scatter) -> float:
        """The shrinkage. "auto" is none with ample rows, and grows as axes outnumber them."""
        if self.shrinkage != "auto":
            return self.shrinkage
        axes_per_row = sum(map(len, scatter.variances)) / scatter.n_rows
        return float(np.clip(axes_per_row - 1 / AMPLE_ROWS_PER_AXIS, 0, MOST_SHRINKAGE))

    def total_whiteners(self, scatter: fk.Scatter) -> list[fk.Array]:
        """For each view's covariance."""
        amount = self.amount(scatter)
        return [((1 - amount) * each + amount * each.mean()) ** -0.5 for each in scatter.variances]

    def within_class_whiteners(self, scatter: fk.Scatter) -> list[fk.Array]:
        """For each view's within-class covariance."""
        amount, whiteners = self.amount(scatter), []
        for variances, spread in zip(scatter.variances, scatter.class_spreads, strict=True):
            within = variances - np.einsum("ck,ck->k", spread, spread)
            # The floor serves directions in which no class varies.
            ridge = amount * max(within.mean(), 0) + FLOOR * variances
            # M = diag(d) - B'B, so only a space of one axis per class needs decomposing.
            roots = ((1 - amount) * variances + ridge) ** -0.5
            _, values, axes = np.linalg.svd(spread * roots, full_matrices=False)
            stretches = np.maximum(1 - (1 - amount) * values**2, FLOOR) ** -0.5 - 1
            whiteners.append(roots[:, None] * (np.eye(len(roots)) + (axes.T * stretches) @ axes))
        return whiteners


def times(whitener: fk.Array, matrix: fk.Array) -> fk.Array:
    """``R @ matrix``."""
    return whitener[:, None] * matrix if whitener.ndim == 1 else whitener @ matrix
