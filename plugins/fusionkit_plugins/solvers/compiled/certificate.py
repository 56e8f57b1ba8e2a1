"""The duality gap of one sample, from a norm's prox alone."""

from typing import Any

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine


@subroutine
def excess(prox: Any, parameters: Array, gradients: Array, step: float) -> Array:
    """The prox of each atom's gradient: zero exactly where a zero row is optimal."""
    n_modalities, n_atoms = gradients.shape
    shrunk, steps = np.empty((n_modalities, n_atoms)), np.empty(n_atoms)
    for j in range(n_atoms):
        steps[j] = step
    for s in range(n_modalities):
        for j in range(n_atoms):
            shrunk[s, j] = gradients[s, j]
    prox(shrunk, steps, parameters)
    return shrunk


@subroutine
def column_dots(left: Array, right: Array) -> Array:
    dots = np.empty(left.shape[1])
    for j in range(len(dots)):
        dots[j] = 0.0
    for s in range(len(left)):
        for j in range(len(dots)):
            dots[j] += left[s, j] * right[s, j]
    return dots


@subroutine
def dual_norm(prox: Any, parameters: Array, gradients: Array, floor: float, slack: float) -> float:
    """At least `floor` and the largest dual norm of a column, and within `slack` of the greater.

    That norm is the least step whose prox is zero, which Newton's method reaches from below.
    """
    step = floor
    for _ in range(100):
        shrunk = excess(prox, parameters, gradients, step)
        squares, overlaps = column_dots(shrunk, shrunk), column_dots(shrunk, gradients)
        growth = 0.0
        for j in range(len(squares)):
            if squares[j] > 0:
                growth = max(growth, squares[j] / max(overlaps[j] - squares[j], 1e-300))
        if growth == 0:
            return step
        step *= 1 + growth + slack
    return np.inf


@subroutine
def relative_gap(overlap: float, misfit: float, surplus: float, scale: float) -> float:
    """The gap to the dual point ``scale * r``, for a residual r of the sample y.

    `overlap` is <y, r>, `misfit` is <r, r>, and the primal value is ``misfit / 2 + surplus``.
    """
    primal = misfit / 2 + surplus
    dual = scale * overlap - scale * scale * misfit / 2
    return max(primal - dual, 0.0) / max(primal, 1e-300)
