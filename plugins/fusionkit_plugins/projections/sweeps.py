"""Components under one constraint for each view, found by improving one view at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

import fusionkit as fk
from fusionkit_plugins.projections.eigen import NEGLIGIBLE, Coupling
from fusionkit_plugins.projections.whitening import times

MOST_SWEEPS = 100
TOLERANCE = 1e-6
PLAIN_SWEEPS = 6
OVERSHOOT = 1.7  # slow components creep, so a step goes past the view's best; under 2 still gains

Step: TypeAlias = Callable[[fk.Array, fk.Array], fk.Array]
"""A view's best direction, from its (m - 1, r) covariances with the other views' variates, and
those variates' covariance matrix."""


def per_set(
    coupling: Coupling, count: int, step: Step, merit: Callable[[fk.Array], float]
) -> list[fk.Array]:
    """Directions of unit length in each whitened view, orthogonal to that view's earlier ones.

    `merit` orders the components by their correlation matrices. A view that runs out of axes
    leaves the others to go on.
    """
    ranks = [len(whitener) for whitener in coupling.whiteners]
    paired = min(count, sorted(ranks)[-2])
    starts = coupling.eigenvectors(paired)
    found = [np.zeros((rank, min(rank, paired))) for rank in ranks]
    merits = []
    for k in range(paired):
        views = [s for s, rank in enumerate(ranks) if rank > k]
        earlier = [found[s][:, :k] for s in views]
        vectors = [_start(starts[s][:, k:], found[s][:, :k]) for s in views]
        correlations = _sweep(coupling, views, vectors, earlier, step)
        for s, vector in zip(views, vectors, strict=True):
            found[s][:, k] = vector
        merits.append((-len(views), -merit(correlations)))
    order = np.array(sorted(range(paired), key=merits.__getitem__))
    return coupling.directions([each[:, order[: each.shape[1]]] for each in found], count)


def _start(guesses: fk.Array, earlier: fk.Array) -> fk.Array:
    """The first guess, or else a principal axis, made orthogonal to the earlier directions."""
    vector = guesses[:, 0] - earlier @ (guesses[:, 0] @ earlier) if guesses.size else np.zeros(1)
    if vector @ vector < NEGLIGIBLE:
        axis = np.einsum("rk,rk->r", earlier, earlier).argmin()
        vector = -earlier @ earlier[axis]
        vector[axis] += 1
    return vector / np.linalg.norm(vector)


def _sweep(
    coupling: Coupling,
    views: list[int],
    vectors: list[fk.Array],
    earlier: list[fk.Array],
    step: Step,
) -> fk.Array:
    """Improve `vectors` in place until they settle, and return their correlation matrix."""
    spans = [coupling.spans[s] for s in views]
    others = [np.delete(np.arange(len(views)), i) for i in range(len(views))]
    pulls = np.array(
        [vector @ coupling.matrix[span] for vector, span in zip(vectors, spans, strict=True)]
    )
    covariance = np.empty((len(views), len(views)))

    def record(i: int) -> None:
        covariance[i] = covariance[:, i] = pulls[:, spans[i]] @ vectors[i]
        direction = times(coupling.whiteners[views[i]], vectors[i][:, None]).ravel()
        covariance[i, i] = coupling.scatter.variances[views[i]] @ direction**2

    for i in range(len(views)):
        record(i)
    for sweep in range(MOST_SWEEPS):
        stride = 1.0 if sweep < PLAIN_SWEEPS else OVERSHOOT
        moved = 0.0
        for i, (span, rest) in enumerate(zip(spans, others, strict=True)):
            free = pulls[rest, span]
            free -= free @ earlier[i] @ earlier[i].T
            if np.vdot(free, free) < NEGLIGIBLE**2:
                continue
            vector = step(free, covariance[rest][:, rest])
            length = np.sqrt(vector @ vector)
            if length > 0:
                vector /= length
                cosine = float(vector @ vectors[i])
                moved = max(moved, 1 - abs(cosine))
                if stride > 1 and abs(cosine) > 0.9:
                    vector = stride * vector - np.copysign(stride - 1, cosine) * vectors[i]
                    vector /= np.sqrt(vector @ vector)
                vectors[i], pulls[i] = vector, vector @ coupling.matrix[span]
                record(i)
        if 2 * moved < TOLERANCE**2:
            break
    spreads = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spreads, spreads)
