"""ADMM on the working set."""

from typing import Any

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine
from fusionkit_plugins.solvers.compiled.anderson import MEMORY, extrapolate
from fusionkit_plugins.solvers.compiled.certificate import dual_norm, excess, relative_gap
from fusionkit_plugins.solvers.compiled.factor import apply_inverse
from fusionkit_plugins.solvers.compiled.lanes import WIDTH, filled, load, load_double, store, total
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

RELAXATION = 1.7


@subroutine
def prox_step(prox: Any, parameters: Array, alpha: float, iterate: Array, step: float) -> None:
    """Set SPARSE and DUALS by a proximal gradient step from DENSE."""
    _, n_modalities, size = iterate.shape
    for s in range(n_modalities):
        for j in range(size):
            iterate[DUALS, s, j] = iterate[DENSE, s, j] + step * iterate[GRADIENTS, s, j]
    sparse = excess(prox, parameters, iterate[DUALS], step * alpha)
    for s in range(n_modalities):
        for j in range(size):
            iterate[SPARSE, s, j] = sparse[s, j]
            iterate[DUALS, s, j] = (iterate[DUALS, s, j] - sparse[s, j]) / step


@subroutine
def distance(
    prox: Any,
    parameters: Array,
    settings: Settings,
    iterate: Array,
    energy: float,
    curvature: float,
    floor: float,
) -> float:
    """The iterate's duality gap, or for a prior that is no norm its relative residual.

    `curvature` bounds the Hessian, and `floor` the dual norm of the other atoms.
    """
    overlap, fit, surplus, error, scale = energy, 0.0, 0.0, 0.0, 1e-300
    for s in range(iterate.shape[1]):
        sparse, duals, dense = iterate[SPARSE, s], iterate[DUALS, s], iterate[DENSE, s]
        gradients, correlations = iterate[GRADIENTS, s], iterate[CORRELATIONS, s]
        for j in range(len(sparse)):
            move = sparse[j] - dense[j]
            overlap -= correlations[j] * dense[j]
            fit += gradients[j] * dense[j]
            surplus += duals[j] * sparse[j] + move * (curvature * move / 2 - gradients[j])
            error += (gradients[j] - duals[j]) ** 2
            scale += duals[j] ** 2
    if not settings.is_norm:
        return np.sqrt(error / scale)
    largest = dual_norm(prox, parameters, iterate[GRADIENTS], floor, settings.tol / 100)
    return relative_gap(overlap, overlap - fit, surplus, settings.alpha / largest)


@subroutine
def improve(
    prox: Any,
    parameters: Array,
    settings: Settings,
    sample: Sample,
    space: Workspace,
    iterate: Array,
    curvature: float,
    rho: Array,
    goal: float,
    most: int,
) -> tuple[Array, int]:
    """Iterate until the relative residual is under `goal`, or the set's own gap is closed.

    Returns the move of DENSE, and the number of iterations, which stop at `most`
    unless that one is discarded.
    """
    _, n_modalities, size = iterate.shape
    sparse, duals, dense = iterate[SPARSE], iterate[DUALS], iterate[DENSE]
    gradients, length = iterate[GRADIENTS], n_modalities * size
    weights, vector = sample.weights, space.vectors[0]
    # Solving for the move from the first `dense` makes rounding shrink with the error.
    origin, pull, point = np.empty((n_modalities, size)), np.empty(length), np.empty(length)
    steps, roots, inverses = np.empty(size), np.empty(size), np.empty(size)
    images, errors = np.empty(MEMORY * length), np.empty(MEMORY * length, vector.dtype)
    products = np.empty((2 * MEMORY, MEMORY + 1))
    for j in range(size):
        inverses[j], roots[j] = 1 / rho[j], np.sqrt(rho[j])
        steps[j] = settings.alpha / rho[j]
    for first in range(0, length, size):
        for j in range(0, size, WIDTH):
            at = first + j
            store(origin, at, load(dense, at))
            store(pull, at, load(gradients, at) - load(rho, j) * load(dense, at))
            store(point, at, load(sparse, at) + load(duals, at) * load(inverses, j))

    count, best = 0, np.inf
    for iteration in range(1, most + 2):
        for at in range(0, length, WIDTH):
            store(sparse, at, load(point, at))
        prox(sparse, steps, parameters)
        slot = count % MEMORY * length
        squared_step = squared_error = squared_scale = filled(point, 0)
        for s in range(n_modalities):
            inverse = filled(point, 1 / (weights[s] or 1.0))
            for j in range(0, size, WIDTH):
                at = s * size + j
                reflected = load(sparse, at) + load(sparse, at) - load(point, at)
                store(vector, j, (load(pull, at) + load(rho, j) * reflected) * inverse)
            if weights[s] > 0:
                apply_inverse(space.factors[s], size, vector, space.scratch)
            else:
                for j in range(size):
                    vector[j] /= rho[j] + settings.ridge
            for j in range(0, size, WIDTH):
                at = s * size + j
                store(dense, at, load(origin, at) + load_double(vector, j))
                miss = load(dense, at) - load(sparse, at)
                store(images, slot + at, load(point, at) + filled(point, RELAXATION) * miss)
                squared_step += miss * miss
                miss, shrunk = load(roots, j) * miss, load(point, at) - load(sparse, at)
                store(errors, slot + at, miss)
                squared_error += miss * miss
                squared_scale += load(rho, j) * shrunk * shrunk
        error, scale = total(squared_error), total(squared_scale)
        if count > 1 and error > best:  # a bad extrapolation: take the plain step instead
            for at in range(0, length, WIDTH):
                store(point, at, load(images, (count - 1) % MEMORY * length + at))
            count = 0
            continue
        done = iteration >= most or (error <= goal**2 * scale and iteration > 1)
        if done or error <= settings.tol**2 * scale:
            for first in range(0, length, size):
                for j in range(0, size, WIDTH):
                    at = first + j
                    store(duals, at, load(rho, j) * (load(point, at) - load(sparse, at)))
                    miss = load(dense, at) - load(sparse, at)
                    store(gradients, at, load(duals, at) + load(rho, j) * miss)
            if done or 0.7 * settings.tol >= distance(
                prox, parameters, settings, iterate, sample.energy, curvature, settings.alpha
            ):
                break
        count, best = count + 1, error
        extrapolate(point, images, errors, products, count, total(squared_step))
    for at in range(0, length, WIDTH):
        store(origin, at, load(dense, at) - load(origin, at))
    return origin, iteration
