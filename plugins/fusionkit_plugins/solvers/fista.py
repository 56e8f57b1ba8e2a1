"""Accelerated proximal gradient, on a whole batch at once."""

from typing import ClassVar

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array

CHECK_EVERY = 10


@attrs.frozen
class Fista(fk.Solver):
    """The paper's Eq. 6 with adaptive restarts. It needs only a prior's `value` and `prox`.

    Parameters
    ----------
    max_iter : int
    """

    max_iter: int = attrs.field(default=100_000, validator=fk.validators.count())
    preference: ClassVar[int] = 10

    def supports(self, prior: fk.Prior) -> bool:
        return True

    def solve(self, problem: fk.Problem, prior: fk.Prior, start: fk.Codes | None) -> fk.Codes:
        codes = np.zeros_like(problem.correlations) if start is None else start.toarray()
        codes *= problem.weights[:, None] > 0
        gap, converged = np.zeros(len(problem)), np.zeros(len(problem), dtype=bool)
        # The prox takes one step for all rows, so rows share a step only with their like.
        top = problem.dictionary.top_eigenvalues
        curvature = (problem.weights * top).max(axis=1) / max(top.max(), 1e-300)
        levels = np.ceil(np.log2(np.where(curvature > 0, curvature, 1)))
        for level in np.unique(levels):
            rows = np.flatnonzero(levels == level)
            step = 1 / (2**level * (top.max() or 1))
            codes[rows], gap[rows], converged[rows] = self._iterate(
                problem[rows], prior, fk.take_rows(codes, rows), step
            )
        return fk.Codes.from_dense(codes, gap, converged)

    def _iterate(
        self, problem: fk.Problem, prior: fk.Prior, codes: Array, step: float
    ) -> tuple[Array, Array, Array]:
        result = np.empty_like(codes)
        gap, converged = np.full(len(codes), np.nan), np.zeros(len(codes), dtype=bool)
        rows, point, age = np.arange(len(codes)), codes, np.zeros(len(codes))
        for iteration in range(1, self.max_iter + 1):
            target = problem.slopes(point)
            target *= step * problem.weights[:, None]
            target += point
            new = prior.prox(target, step * problem.alpha)
            move, back = new - codes, point - new
            age = np.where(np.einsum("ijs,ijs->i", back, move) > 0, 0, age + 1)
            move *= (age / (age + 3))[:, None, None]
            codes, point = new, np.add(move, new, out=move)
            if iteration % CHECK_EVERY and iteration < self.max_iter:
                continue
            if (error := problem.gap(prior, codes)) is None:
                error = _lengths(back) / np.maximum(_lengths(target - new), 1e-300)
            else:
                gap[rows] = error
            converged[rows] = error <= problem.tol
            going = ~converged[rows]
            if not going.all():
                result[rows[~going]] = codes[~going]
                rows, age, problem = rows[going], age[going], problem[going]
                codes, point = fk.take_rows(codes, going), fk.take_rows(point, going)
            if not len(rows):
                break
        result[rows] = codes
        return result, gap, converged


def _lengths(codes: Array) -> Array:
    return np.sqrt(np.einsum("ijs,ijs->i", codes, codes))
