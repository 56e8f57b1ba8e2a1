"""Coding without classifying."""

from __future__ import annotations

from typing import Any

import numpy as np

from fusionkit._typing import Array
from fusionkit.engine.codes import Codes
from fusionkit.engine.context import FitContext
from fusionkit.engine.dictionary import Dictionary, Samples
from fusionkit.engine.engine import check_pair, rows_per_batch, warn_unconverged
from fusionkit.engine.problem import DEFAULT_TOL, Problem
from fusionkit.interfaces import Prior, Solver
from fusionkit.layout import Layout
from fusionkit.registry import make_prior, make_solver
from fusionkit.threads import map_batches
from fusionkit.validators import check_number
from fusionkit.views import Batch, Views


def encode(
    dictionary: Views,
    samples: Views,
    prior: str | Prior = "joint",
    alpha: float = 0.01,
    weights: Any = None,
    solver: str | Solver = "auto",
    tol: float = DEFAULT_TOL,
    *,
    start: Codes | Array | None = None,
    n_jobs: int | None = None,
) -> Codes:
    """Code each sample over the atoms. Nothing is scaled.

    Minimises ``sum_s weights[s]/2 * |y_s - D_s' a_s|^2 + alpha * prior(A)`` for each sample.

    Parameters
    ----------
    dictionary, samples : Views
        The N atoms and the n samples, as rows.
    prior, solver : str or instance
    alpha : float
        The strength of the prior.
    weights : array-like of shape (n, S) or (S,), optional
        The factor on each modality's squared error, in the dictionary's order.
    tol : float
        The relative duality gap to reach. Under a prior with no certificate it bounds the
        relative fixed-point residual.
    start : Codes or ndarray of shape (n, N, S), optional
        A warm start.
    n_jobs : int, optional
        Threads. By default, as many as BLAS may use.
    """
    check_number("alpha", alpha, above=True)
    check_number("tol", tol, above=True)
    dictionary, samples = (v if isinstance(v, Views) else Views(v) for v in (dictionary, samples))
    if not len(dictionary):
        raise ValueError("The dictionary has no rows. Give it at least one atom.")
    layout = Layout.of(dictionary)
    samples = layout.match(samples)
    weights = checked_weights("weights", 1.0 if weights is None else weights, samples)
    shape = len(samples), len(dictionary), len(layout.names)
    if start is not None and start.shape != shape:
        raise ValueError(f"start has shape {start.shape}, but the codes have shape {shape}.")
    warm = Codes.from_dense(start) if isinstance(start, np.ndarray) else start
    if warm is not None and not np.isfinite(warm.values).all():
        raise ValueError("start holds NaN or inf.")

    context = FitContext(layout.names)
    penalty, algorithm = make_prior(prior).fit(context), make_solver(solver).fit(context)
    check_pair(algorithm, penalty)
    batch = Batch.of(dictionary)
    atoms = Dictionary(Samples(batch.matrices, batch.present))

    def solve(rows: slice) -> Codes:
        batch = Batch.of(samples[rows], layout.widths, rows.start)
        # An all-zero row is data here: it still pulls on a code that the prior ties to others.
        observed = Samples(batch.matrices, batch.observed)
        problem = Problem.of(atoms, observed, alpha, tol, weights[rows])
        return algorithm.solve(problem, penalty, None if warm is None else warm[rows])

    codes = Codes.concatenate([*map_batches(solve, len(samples), rows_per_batch(atoms), n_jobs)])
    warn_unconverged(int(np.sum(~codes.converged)), len(codes))
    return codes


def checked_weights(name: str, weights: Any, views: Views) -> Array:
    """`weights` as an (n, S) array of finite numbers, none negative."""
    weights, shape = np.asarray(weights, dtype=float), (len(views), len(views.names))
    if weights.shape not in (shape, shape[1:], ()):
        raise ValueError(f"{name} has shape {weights.shape}. Give {shape}: rows by modalities.")
    weights = np.broadcast_to(weights, shape)
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        row, s = np.argwhere(~np.isfinite(weights) | (weights < 0))[0]
        raise ValueError(
            f"{name} must be finite and not negative, but modality {views.names[s]!r} has "
            f"{weights[row, s]} in row {row}."
        )
    return weights
