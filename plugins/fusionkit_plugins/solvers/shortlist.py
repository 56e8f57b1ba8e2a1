"""Coding over a dictionary too large for its Gram matrices.

Each sample is solved on a shortlist of atoms, whose Gram block is small. One matrix product for
the whole batch then finds the atoms that each shortlist lacks.
"""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.solvers.block import Block, Goal

SHORTLIST = 96
NEAR = 0.85  # atoms past this share of the threshold fill a shortlist's spare places
ROUGH_TOL = 0.03
MOST_PRUNINGS = 10  # after so many rounds a shortlist only grows, so that it cannot cycle


@attrs.define(eq=False)
class _Row:
    """One sample's progress."""

    correlations: Array  # (S, N)
    energies: Array  # (1, S)
    weights: Array  # (1, S)
    atoms: Array  # the shortlist
    sparse: Array  # (len(atoms), S) the code
    dense: Array  # the same, at the point whose residual certifies it
    gap: float = np.nan
    exact: bool = False  # whether the shortlist was solved to the full tolerance
    converged: bool = True


def solve_by_shortlists(
    problem: fk.Problem, goal: Goal, part: slice, start: fk.Codes | None
) -> fk.Codes:
    """Solve for the modalities in `part`."""
    dictionary = problem.dictionary
    correlations = problem.correlations.transpose(2, 0, 1)[part]
    if start is None:
        start = fk.Codes.from_dense(np.zeros((len(problem), 0, len(correlations))))
    rows = []
    for i, (first, last) in enumerate(itertools.pairwise(start.offsets)):
        given = correlations[:, i], problem.energies[i, None, part], problem.weights[i, None, part]
        values = start.values[first:last]
        rows.append(_Row(*given, start.atoms[first:last], values, values))

    waiting, round_ = rows, 0
    while waiting:
        fitted = _fitted(dictionary, waiting, part)
        waiting = [
            row
            for row, fit in zip(waiting, zip(*fitted, strict=True), strict=True)
            if _improve(dictionary, goal, part, row, fit, round_ < MOST_PRUNINGS)
        ]
        round_ += 1

    used = [row.sparse.any(axis=1) for row in rows]
    pairs = list(zip(rows, used, strict=True))
    return fk.Codes(
        np.cumsum([0, *map(np.count_nonzero, used)]),
        np.concatenate([start.atoms[:0], *(row.atoms[keep] for row, keep in pairs)]),
        np.concatenate([start.values[:0], *(row.sparse[keep] for row, keep in pairs)]),
        dictionary.n_atoms,
        np.array([row.gap for row in rows], dtype=float),
        np.array([row.converged for row in rows], dtype=bool),
    )


def _fitted(dictionary: fk.Dictionary, rows: list[_Row], part: slice) -> list[Array]:
    """Each modality's (n, N) product of the codes with its Gram matrix."""
    atoms, values = (
        np.concatenate(p) for p in zip(*[(r.atoms, r.dense) for r in rows], strict=True)
    )
    if not len(atoms):
        return [np.zeros((len(rows), 1))] * values.shape[1]
    offsets, shape = np.cumsum([0, *(len(r.atoms) for r in rows)]), (len(rows), dictionary.n_atoms)
    return [
        dictionary.gram_times_sparse(
            s, sparse.csr_array((column, atoms, offsets), shape, copy=True)
        )
        for s, column in zip(range(dictionary.n_modalities)[part], values.T, strict=True)
    ]


def _improve(
    dictionary: fk.Dictionary,
    goal: Goal,
    part: slice,
    row: _Row,
    fit: Sequence[Array],
    prune: bool,
) -> bool:
    """Solve on a better shortlist, unless the row is done. Returns whether to look again."""
    near, nearness, gradients = _near(goal, row, fit)
    # The shortlist's own gap takes half of the tolerance, and the other atoms may take a quarter.
    violating = _excess(goal, gradients, 1 + goal.tol / 4) > 0
    if row.exact and not violating.any():
        row.gap += goal.tol / 4
        return False

    kept = np.flatnonzero(row.sparse.any(axis=1) | (not prune))
    room = max(SHORTLIST, len(kept))
    best = np.lexsort([-nearness, ~violating])[:room]
    row.exact = int(violating.sum()) <= room // 2
    atoms = np.concatenate([row.atoms[kept], near[best]])
    if not len(atoms):
        atoms = np.zeros(1, np.intp)
    start = fk.Codes.from_dense(row.sparse[None, kept])
    tol = goal.tol / 2 if row.exact else max(ROUGH_TOL, goal.tol / 2)
    result = Block(dictionary.gram_block(atoms, atoms, part)).solve(
        attrs.evolve(goal, tol=tol, with_dense=True),
        row.correlations[:, None, atoms],
        row.energies,
        row.weights,
        start,
    )
    values = np.zeros((len(atoms), result.values.shape[1]))
    values[result.atoms] = result.values
    row.atoms, (row.sparse, row.dense) = atoms, np.hsplit(values, 2)
    row.converged = bool(result.converged[0])
    row.gap = result.gap[0] if row.converged else np.nan
    return row.converged


def _near(goal: Goal, row: _Row, fit: Sequence[Array]) -> tuple[Array, Array, Array]:
    """The unlisted atoms near or past the threshold, how far, and their gradients."""
    gradients = np.empty(row.correlations.shape)
    for s, weight in enumerate(row.weights[0]):
        np.subtract(row.correlations[s], fit[s], out=gradients[s])
        if weight != 1:
            gradients[s] *= weight
    gradients[:, row.atoms] = 0
    nearness = _excess(goal, gradients, NEAR)
    near = np.flatnonzero(nearness)
    return near, nearness[near], gradients[:, near]


def _excess(goal: Goal, gradients: Array, share: float) -> Array:
    """How far, squared, each atom's gradient is past a share of the threshold."""
    rows = np.array(gradients, order="C")
    steps = np.full(rows.shape[1], share * goal.alpha)
    goal.prox.function(rows, steps, np.array(goal.prox.parameters, dtype=float))
    return np.einsum("sj,sj->j", rows, rows)
