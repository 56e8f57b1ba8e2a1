"""Which atoms form the working set."""

from typing import Any

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine
from fusionkit_plugins.solvers.compiled.certificate import column_dots, excess
from fusionkit_plugins.solvers.compiled.lanes import WIDTH, combine_rows, filled, load, store
from fusionkit_plugins.solvers.compiled.structures import (
    CORRELATIONS,
    DENSE,
    DUALS,
    GRADIENTS,
    SPARSE,
    Workspace,
)

NEAR = 0.8  # atoms past this share of the threshold fill the set's spare places


@subroutine
def refresh(
    gradients: Array, grams: Array, weights: Array, atoms: Array, moves: Array, space: Workspace
) -> None:
    """Update every atom's gradient for a move of the working set's coefficients."""
    n_modalities, n_atoms = gradients.shape
    starts = np.empty(moves.shape[1] + 8, np.intp)
    change, factors = space.vectors[0, :n_atoms], space.vectors[1]
    for s in range(n_modalities):
        weight = weights[s]
        if weight > 0:
            count = 0
            for j in range(moves.shape[1]):
                starts[count], factors[count] = (s * n_atoms + atoms[j]) * n_atoms, moves[s, j]
                count += moves[s, j] != 0
            combine_rows(change, grams, starts, factors, count)
            for atom in range(n_atoms):
                gradients[s, atom] -= weight * change[atom]


@subroutine
def violations(
    prox: Any, parameters: Array, gradients: Array, threshold: float, atoms: Array
) -> Array:
    """How far, squared, each atom outside `atoms` is from being optimal at zero."""
    shrunk = excess(prox, parameters, gradients, threshold)
    squares = column_dots(shrunk, shrunk)
    for atom in atoms:
        squares[atom] = 0.0
    return squares


@subroutine
def violators(gradients: Array, scores: Array, count: int) -> Array:
    """The gradients of the `count` atoms with positive scores."""
    chosen, at = np.empty((len(gradients), count)), 0
    for atom in range(len(scores)):
        if scores[atom] > 0:
            for s in range(len(gradients)):
                chosen[s, at] = gradients[s, atom]
            at += 1
    return chosen


@subroutine
def take_best(scores: Array, places: Array) -> int:
    """Fill `places` with the atoms of the highest positive scores, and return how many."""
    count, bar = 0, 0.0
    for atom in range(len(scores) if len(places) else 0):
        if scores[atom] > bar:
            count = min(count + 1, len(places))
            at = count - 1
            while at > 0 and scores[places[at - 1]] < scores[atom]:
                places[at] = places[at - 1]
                at -= 1
            places[at] = atom
            if count == len(places):
                bar = scores[places[count - 1]]
    return count


@subroutine
def fill(
    prox: Any,
    parameters: Array,
    gradients: Array,
    alpha: float,
    scores: Array,
    atoms: Array,
    taken: int,
) -> None:
    """Fill `atoms` from `taken` on: the worst violators, then the nearest, then any others."""
    taken += take_best(scores, atoms[taken:])
    if taken < len(atoms):
        scores = violations(prox, parameters, gradients, NEAR * alpha, atoms[:taken])
        for atom in range(len(scores)):
            scores[atom] = scores[atom] if scores[atom] > 0 else 1e-300  # even if NaN
        for j in range(taken):
            scores[atoms[j]] = 0.0
        take_best(scores, atoms[taken:])


@subroutine
def drop_idle(iterate: Array, atoms: Array, activity: Array) -> int:
    """Move the atoms in use to the front, and return how many there are."""
    kept = 0
    for j in range(len(activity)):
        if activity[j] > 0:
            atoms[kept] = atoms[j]
            for s in range(iterate.shape[1]):
                iterate[SPARSE, s, kept] = iterate[SPARSE, s, j]
                iterate[DUALS, s, kept] = iterate[DUALS, s, j]
            kept += 1
    return kept


@subroutine
def grown(
    prox: Any,
    parameters: Array,
    alpha: float,
    iterate: Array,
    kept: int,
    atoms: Array,
    gradients: Array,
    correlations: Array,
) -> Array:
    """The iterate over `atoms`: its first `kept` columns as they were, and the rest at zero."""
    n_modalities, size = len(gradients), len(atoms)
    new = np.empty((5, n_modalities, size))
    for s in range(n_modalities):
        for j in range(size):
            atom = np.uintp(atoms[j])
            new[GRADIENTS, s, j], new[CORRELATIONS, s, j] = (
                gradients[s, atom],
                correlations[s, atom],
            )
    beyond = excess(prox, parameters, new[GRADIENTS], alpha)
    for s in range(n_modalities):
        for at in range(s * size, (s + 1) * size, WIDTH):
            store(new[SPARSE], at, filled(new, 0))
            store(new[DENSE], at, filled(new, 0))
            store(new[DUALS], at, load(new[GRADIENTS], at) - load(beyond, at))
        for part in range(CORRELATIONS):
            for j in range(kept):
                new[part, s, j] = iterate[part, s, j]
    return new
