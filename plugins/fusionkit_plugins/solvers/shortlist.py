"""Coding over a dictionary too large for its Gram matrices.

Each sample is solved on a shortlist of atoms, whose Gram block is small. One matrix product for
the whole batch then finds the atoms that each shortlist lacks.
"""

import attrs
import numpy as np
from scipy import sparse

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.solvers.block import Block, Goal

SHORTLIST = 128
NEAR = 0.9  # atoms past this share of the threshold fill a shortlist's spare places
ROUGH_TOL = 0.01
MOST_ROUNDS = 200


def solve_by_shortlists(
    problem: fk.Problem, goal: Goal, part: slice, start: fk.Codes | None
) -> fk.Codes:
    """Solve for the modalities in `part`."""
    n_modalities = problem.weights[:, part].shape[1]
    empty = fk.Codes.from_dense(np.zeros((1, 0, n_modalities)))
    empty = attrs.evolve(empty, n_atoms=problem.dictionary.n_atoms)
    codes = [empty if start is None else start[row] for row in range(len(problem))]
    correlations = problem.correlations.transpose(2, 0, 1)[part]
    waiting = list(range(len(problem)))
    for round_ in range(MOST_ROUNDS):
        if not waiting:
            break
        fitted = _fitted(
            problem.dictionary, fk.Codes.concatenate([codes[r] for r in waiting]), part
        )
        still_waiting = []
        for at, row in enumerate(waiting):
            gradients = np.empty((n_modalities, empty.n_atoms))
            for s in range(n_modalities):
                np.subtract(correlations[s, row], fitted[s][at], out=gradients[s])
            gradients *= problem.weights[row, part, None]
            codes[row], finished = _improve(problem, goal, part, row, codes[row], gradients, round_)
            if not finished:
                still_waiting.append(row)
        waiting = still_waiting
    for row in waiting:
        codes[row] = attrs.evolve(codes[row], gap=np.full(1, np.nan), converged=np.zeros(1, bool))
    return fk.Codes.concatenate(codes or [empty[:0]])


def _fitted(dictionary: fk.Dictionary, codes: fk.Codes, part: slice) -> list[Array]:
    """Each modality's (n, N) product of the codes with its Gram matrix."""
    if not len(codes.atoms):
        return [np.zeros((len(codes), 1))] * codes.shape[2]
    return [
        dictionary.gram_times_sparse(
            s, sparse.csr_array((values, codes.atoms, codes.offsets), codes.shape[:2])
        )
        for s, values in zip(range(dictionary.n_modalities)[part], codes.values.T, strict=True)
    ]


def _improve(
    problem: fk.Problem,
    goal: Goal,
    part: slice,
    row: int,
    code: fk.Codes,
    gradients: Array,
    round_: int,
) -> tuple[fk.Codes, bool]:
    """A better code for one sample, and whether it is final."""
    gradients[:, code.atoms] = 0
    scores = _excess(goal, gradients, NEAR)
    near, room = np.flatnonzero(scores), max(SHORTLIST, len(code.atoms))
    if len(near) > room:
        best = np.argpartition(-scores[near], room)
        near, others = near[best[:room]], near[best[room:]]
        # The ranking is by the lower threshold, so make sure that it hides no last violator.
        complete = not _excess(goal, gradients[:, near], 1.0).all()
        if complete:
            hidden = others[_excess(goal, gradients[:, others], 1.0) > 0]
            near, complete = np.concatenate([near, hidden[:room]]), len(hidden) <= room
    else:
        complete = True
    atoms = np.concatenate([code.atoms, near])
    if not len(atoms):
        gap = np.full(1, 0.0 if goal.prox.is_norm else np.nan)
        return attrs.evolve(code, gap=gap, converged=np.ones(1, bool)), True

    block = Block(problem.dictionary.gram_block(atoms, atoms, part))
    sample = (
        problem.correlations[row, atoms, part].T[:, None],
        problem.energies[row, None, part],
        problem.weights[row, None, part],
    )
    local = attrs.evolve(code, atoms=np.arange(len(code.atoms)), n_atoms=len(atoms))
    finished = False
    if complete:  # the block then holds every atom that counts in the duality gap
        result = block.solve(attrs.evolve(goal, max_iter=0), *sample, local)
        finished = bool(result.converged[0])
    if not finished:
        tol = goal.tol / 10 if complete else max(ROUGH_TOL, goal.tol)
        result = block.solve(attrs.evolve(goal, tol=tol), *sample, local)
        finished = not result.converged[0]
    return attrs.evolve(result, atoms=atoms[result.atoms], n_atoms=code.n_atoms), finished


def _excess(goal: Goal, gradients: Array, share: float) -> Array:
    """How far, squared, each atom's gradient is past a share of the threshold."""
    rows = np.array(gradients, order="C")
    steps = np.full(rows.shape[1], share * goal.alpha)
    goal.prox.function(rows, steps, np.array(goal.prox.parameters, dtype=float))
    return np.einsum("sj,sj->j", rows, rows)
