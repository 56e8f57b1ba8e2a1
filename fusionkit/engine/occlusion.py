"""A sparse error in the features, for any convex prior and any solver.

Each modality's squared error becomes ``min_e |y - D'a - e|^2 / 2 + occlusion * |e|_1``, which is
Huber's loss. Douglas-Rachford splitting turns that into a short run of plain coding problems.
"""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from fusionkit._typing import Array
from fusionkit.engine.codes import Codes
from fusionkit.engine.dictionary import Dictionary, dense
from fusionkit.engine.problem import Problem, dual_terms, relative_gap
from fusionkit.interfaces import Prior, Solver
from fusionkit.validators import check_number

NAME = "The occlusion term"
MOST_ROUNDS = 2000
RELAXATION = 1.6
FIRST_TOL = 1e-3  # of the plain problems, whose errors return magnified in the certificate
INNER_SHARE, LEAST_SHARE = 1e-3, 1e-6
STALLED = 0.8


def check_occlusion(occlusion: float, dictionary: Dictionary, prior: Prior) -> None:
    """Refuse what the occlusion term cannot work with, by name."""
    check_number("occlusion", occlusion, above=True)
    dictionary.features(NAME)
    if not prior.convex:
        raise ValueError(
            f"{NAME} needs a convex prior, and {type(prior).__name__} is not. Choose another "
            "prior, or leave occlusion unset."
        )


def unoccluded(problem: Problem, codes: Codes, occlusion: float) -> Problem:
    """`problem` with the best sparse error for `codes` taken off its samples."""
    fitted = _fitted(problem.dictionary, codes)
    return _with_rows(problem, fitted + np.clip(_rows(problem) - fitted, -occlusion, occlusion))


def solve_occluded(
    problem: Problem, prior: Prior, solver: Solver, occlusion: float, start: Codes | None
) -> Codes:
    """Minimise over the codes and the error together."""
    dictionary, tol, rows = problem.dictionary, problem.tol, _rows(problem)
    widths, waiting = _widths(dictionary), np.arange(len(problem))
    if start is None:
        start = solver.solve(attrs.evolve(problem, tol=FIRST_TOL), problem.bind(prior), None)
    codes = result = start
    residual = rows - _fitted(dictionary, codes)
    pull = np.clip(residual, -occlusion, occlusion)
    # The splitting's penalty follows the loss's mean slope: 1 where nothing is occluded.
    slopes = _sums(pull * residual, widths) / np.maximum(_sums(residual**2, widths), 1e-300)
    rho = np.where(slopes > 0, slopes, 1)
    point = residual + pull / np.repeat(rho, widths, axis=1)
    inner, best, least = FIRST_TOL, np.inf, max(LEAST_SHARE * tol, 1e-12)
    for round_ in range(1, MOST_ROUNDS + 1):
        wide, bound = np.repeat(rho, widths, axis=1), problem.bind(prior)
        scaled_pull = np.clip(point / (1 + wide), -occlusion / wide, occlusion / wide)
        target = rows - point + 2 * scaled_pull
        plain = attrs.evolve(_with_rows(problem, target), weights=problem.weights * rho, tol=inner)
        codes = solver.solve(plain, bound, codes)
        fitted = _fitted(dictionary, codes)
        miss = target - fitted - scaled_pull
        pull = np.clip(wide * (target - fitted), -occlusion, occlusion)
        gap = _gap(problem, bound, codes, occlusion, rows, fitted, pull)
        if gap is None:
            squares = [_weighted(problem, part**2) for part in (wide * miss, pull)]
            error = np.maximum(np.sqrt(squares[0] / np.maximum(squares[1], 1e-300)), inner)
        else:
            error = gap
        stop = (error <= tol) | ~codes.converged | (round_ == MOST_ROUNDS)
        if stop.any():
            gaps = np.full(len(error), np.nan) if gap is None else gap
            final = attrs.evolve(codes, gap=gaps, converged=error <= tol)
            result = result.with_rows(waiting[stop], final[stop])
        if stop.all():
            break
        point += RELAXATION * miss
        if stop.any():
            going = ~stop
            problem, codes, waiting = problem[going], codes[going], waiting[going]
            rows, point, rho = rows[going], point[going], rho[going]
        typical = float(np.median(error[~stop]))
        inner /= 10 if typical > STALLED * best else 1
        inner, best = max(min(inner, INNER_SHARE * typical), least), min(best, typical)
    return result


def _gap(
    problem: Problem,
    prior: Prior,
    codes: Codes,
    occlusion: float,
    rows: Array,
    fitted: Array,
    pull: Array,
) -> Array | None:
    """(n,) relative duality gaps at the dual point `pull`, if the prior gives a certificate."""
    slopes = _with_rows(problem, pull).correlations
    terms = dual_terms(prior, slopes * (problem.weights[:, None] / problem.alpha))
    if terms is None:
        return None
    (scale, conjugate), residual = terms, rows - fitted
    clipped, pull = np.clip(residual, -occlusion, occlusion), scale[:, None] * pull
    loss = _weighted(problem, clipped * (residual - clipped / 2))
    dual = _weighted(problem, pull * (rows - pull / 2)) - problem.alpha * conjugate
    return relative_gap(loss + problem.alpha * prior.value(codes.toarray()), dual)


def _sums(rows: Array, widths: list[int]) -> Array:
    """(n, S) sums over each modality's features."""
    return np.add.reduceat(rows, np.cumsum(widths) - widths, axis=1)


def _weighted(problem: Problem, rows: Array) -> Array:
    return (problem.weights * _sums(rows, _widths(problem.dictionary))).sum(axis=1)


def _widths(dictionary: Dictionary) -> list[int]:
    return [matrix.shape[1] for matrix in dictionary.features(NAME)]


def _rows(problem: Problem) -> Array:
    """The samples' modalities side by side, with zeros for an absent one."""
    pairs = zip(problem.samples.matrices, problem.samples.present.T, strict=True)
    return np.hstack([np.where(present[:, None], dense(rows), 0.0) for rows, present in pairs])


def _with_rows(problem: Problem, rows: Array) -> Problem:
    dictionary = problem.dictionary
    matrices = np.split(rows, np.cumsum(_widths(dictionary))[:-1], axis=1)
    samples = attrs.evolve(problem.samples, matrices=matrices)
    correlations, energies = dictionary.correlate(samples), dictionary.energies(samples)
    return attrs.evolve(problem, samples=samples, correlations=correlations, energies=energies)


def _fitted(dictionary: Dictionary, codes: Codes) -> Array:
    """The reconstructions, side by side."""
    return np.hstack(
        [
            dense(sparse.csr_array((values, codes.atoms, codes.offsets), codes.shape[:2]) @ atoms)
            for values, atoms in zip(codes.values.T, dictionary.features(NAME), strict=True)
        ]
    )
