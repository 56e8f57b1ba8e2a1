"""The working-set rounds of one sample: find the atoms that should join, then improve."""

from typing import Any

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine
from fusionkit_plugins.solvers.compiled.certificate import column_dots, dual_norm
from fusionkit_plugins.solvers.compiled.factor import append_panel
from fusionkit_plugins.solvers.compiled.lanes import WIDTH, array_sum
from fusionkit_plugins.solvers.compiled.selection import (
    drop_idle,
    fill,
    grown,
    refresh,
    violations,
    violators,
)
from fusionkit_plugins.solvers.compiled.splitting import distance, improve, prox_step
from fusionkit_plugins.solvers.compiled.structures import (
    CORRELATIONS,
    DENSE,
    DUALS,
    GRADIENTS,
    SPARSE,
    Sample,
    Settings,
    Workspace,
)

RHO_SHARE = 0.5  # ADMM's penalty, as a share of the duals' size over the coefficients'
RHO_DRIFT = 3
RHO_SETTLES = 5000  # iterations; ADMM is sure to converge only once rho stays put
MOST_IDLE = 0.25
FEW_VIOLATORS = 12  # with no more, the next set is probably the last, and is solved in full
MOST_FINISHES = 8  # after so many, the set only grows, so that it cannot cycle
ROUGH_GOAL = 0.1  # other sets are solved to this share of the violation outside them
ROUGH_STEPS, FINISHING_STEPS = 12, 30


@subroutine
def _summary(
    iterate: Array, activity: Array, atoms: Array, lengths: Array
) -> tuple[int, float, float]:
    """Of the atoms in use: the count, the mean squared dual, and dual size over code size."""
    pulls = column_dots(iterate[DUALS], iterate[DUALS])
    live, squares, dual, primal = 0, 0.0, 0.0, 1e-300
    for j in range(len(activity)):
        if activity[j] > 0:
            live, squares = live + 1, squares + pulls[j]
            dual += np.sqrt(pulls[j] / lengths[atoms[j]])
            primal += np.sqrt(activity[j] * lengths[atoms[j]])
    return live, squares / max(live, 1), dual / primal


@subroutine
def _imbalance(before: Array, after: Array, rho: Array) -> float:
    """A factor on rho that evens out how far the codes and the duals have moved.

    With more atoms than features the codes creep along flat valleys, at a speed of 1 / rho.
    """
    primal = dual = 1e-300
    for s in range(before.shape[1]):
        for j in range(before.shape[2]):
            primal += (after[SPARSE, s, j] - before[SPARSE, s, j]) ** 2 * rho[j]
            dual += (after[DUALS, s, j] - before[DUALS, s, j]) ** 2 / rho[j]
    return min(max((dual / primal) ** 0.25, 1 / 8), 8)


@subroutine
def _travel(moves: Array, atoms: Array, lengths: Array) -> float:
    """The summed squares of the terms that a move adds to a gradient, to size its rounding."""
    squares, travel = column_dots(moves, moves), 0.0
    for j in range(len(squares)):
        travel += squares[j] * (lengths[atoms[j]] / len(moves)) ** 2
    return travel


@subroutine
def _restart(gradients: Array, correlations: Array, iterate: Array) -> None:
    """Set DENSE to zero, where the gradients are known exactly."""
    for s in range(len(gradients)):
        for atom in range(gradients.shape[1]):
            gradients[s, atom] = correlations[s, atom]
        for j in range(iterate.shape[2]):
            iterate[DENSE, s, j], iterate[GRADIENTS, s, j] = 0.0, iterate[CORRELATIONS, s, j]


@subroutine
def _trace(lengths: Array, atoms: Array) -> float:
    trace = 1e-300
    for atom in atoms:
        trace += lengths[atom]
    return trace


@subroutine
def solve_sample(
    prox: Any,
    parameters: Array,
    settings: Settings,
    grams: Array,
    lengths: Array,
    sample: Sample,
    space: Workspace,
    atoms: Array,
    start: Array,
) -> tuple[Array, float]:
    """Code one sample from `start`, whose rows belong to the first `atoms`.

    `lengths` are the atoms' weighted squared lengths. Returns the iterate over the first
    `atoms`, and its `distance` from the optimum.
    """
    n_modalities, n_atoms = sample.correlations.shape
    alpha, size = settings.alpha, len(start)
    gradients, iterate = np.empty((n_modalities, n_atoms)), np.empty((5, n_modalities, size))
    rho, shift, moves = np.empty(n_atoms), np.empty(n_atoms), np.empty((n_modalities, size))
    _restart(gradients, sample.correlations, iterate)
    for s in range(n_modalities):
        for j in range(size):
            iterate[DENSE, s, j] = moves[s, j] = start[j, s] if sample.weights[s] > 0 else 0.0
            iterate[CORRELATIONS, s, j] = sample.correlations[s, atoms[j]]

    factored, iterations, finishes, level, balanced, share = 0, 0, 0, 0.0, 0.0, RHO_SHARE
    travel = 0.0
    while True:
        travel += _travel(moves, atoms, lengths)
        if size:
            refresh(gradients, grams, sample.weights, atoms, moves, space)
        for s in range(n_modalities):
            for j in range(size):
                pull = settings.ridge * iterate[DENSE, s, j]
                iterate[GRADIENTS, s, j] = gradients[s, np.uintp(atoms[j])] - pull
        curvature = _trace(lengths, atoms[:size])
        if size and not iterations:
            prox_step(prox, parameters, alpha, iterate, 1 / curvature)

        scores = violations(prox, parameters, gradients, alpha, atoms[:size])
        n_violators, worst = 0, array_sum(scores)
        for atom in range(n_atoms):
            n_violators += scores[atom] > 0
            scores[atom] /= lengths[atom]
        activity = column_dots(iterate[SPARSE], iterate[SPARSE])
        live, typical, ratio = _summary(iterate, activity, atoms, lengths)
        worst = np.sqrt(worst / max(n_violators, 1) / (typical + 1e-300))

        if np.isnan(worst):
            return iterate, np.nan
        exhausted = iterations >= settings.max_iter
        if worst <= 10 * settings.tol or exhausted or not live:
            floor = alpha
            if settings.is_norm and n_violators:
                outside = violators(gradients, scores, n_violators)
                floor = dual_norm(prox, parameters, outside, alpha, settings.tol / 100)
            error = distance(prox, parameters, settings, iterate, sample.energy, curvature, floor)
            if not settings.is_norm:
                error = max(error, worst * np.sqrt(n_violators / max(live, 1)))
            if exhausted or not error > settings.tol:
                return iterate, error if np.sqrt(travel) <= settings.most_travel else np.nan

        # Factors only grow. They are rebuilt when many atoms are idle, or rho is far off.
        idle, wanted = size - live, max(share * ratio or balanced, settings.least_rho)
        finishing = n_violators <= FEW_VIOLATORS
        rebuild = not factored
        if factored and iterations < RHO_SETTLES:
            crowded = idle >= WIDTH and idle > MOST_IDLE * size and n_violators > 0
            rebuild = (
                rebuild
                or (crowded and finishes < MOST_FINISHES)
                or not 1 / RHO_DRIFT < wanted / level < RHO_DRIFT
            )
        finishes += finishing
        kept = (
            drop_idle(iterate, atoms, activity) if rebuild and finishes <= MOST_FINISHES else size
        )
        room = max(WIDTH, live // (8 if 20 * idle > size else 2))
        size = min((kept + min(n_violators, room) + WIDTH - 1) // WIDTH * WIDTH, n_atoms)
        size = max(size, WIDTH)
        fill(prox, parameters, gradients, alpha, scores, atoms[:size], kept)
        iterate = grown(
            prox, parameters, alpha, iterate, kept, atoms[:size], gradients, sample.correlations
        )
        curvature = _trace(lengths, atoms[:size])
        if not live and not iterations:
            pull = column_dots(iterate[DUALS], iterate[DUALS])[0]
            wanted = np.sqrt(pull / (lengths[atoms[0]] * sample.energy))
            wanted = max(wanted, settings.least_rho)
        if rebuild:
            _restart(gradients, sample.correlations, iterate)
            factored, level, travel = 0, wanted, 0.0

        for j in range(factored, size):
            rho[j] = wanted * lengths[atoms[j]]
        for s in range(n_modalities):
            if sample.weights[s] > 0:
                for j in range(factored, size):
                    shift[j] = (rho[j] + settings.ridge) / sample.weights[s]
                for done in range(factored, size, WIDTH):
                    append_panel(space.factors[s], grams[s], atoms, done, shift, space.scratch)
        factored = size

        goal = 0.0 if finishing else ROUGH_GOAL * min(worst, 1.0)
        most = min(FINISHING_STEPS if finishing else ROUGH_STEPS, settings.max_iter - iterations)
        before = iterate[:DENSE].copy()
        moves, count = improve(
            prox, parameters, settings, sample, space, iterate, curvature, rho, goal, most
        )
        iterations += count
        balanced = level * _imbalance(before, iterate, rho) if count >= most else level
        if count >= most and ratio > 0:
            share = min(max(balanced / ratio, 1e-6), 1e6)
