"""The linear system behind the prior "relaxed"."""

from typing import ClassVar

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.priors.relaxed import Relaxed
from fusionkit_plugins.solvers.spectrum import is_affordable, spectra


@attrs.frozen
class Collaborative(fk.Solver):
    """Solves for the mean code of the prior "relaxed" by conjugate gradients.

    Given that mean, each modality's code is a ridge regression.

    Parameters
    ----------
    max_iter : int
    """

    max_iter: int = attrs.field(default=10_000, validator=fk.validators.count())
    preference: ClassVar[int] = 100

    def supports(self, prior: fk.Prior) -> bool:
        return type(prior) is Relaxed

    def suits(self, problem: fk.Problem, prior: fk.Prior) -> bool:
        return is_affordable(problem.dictionary)

    def solve(self, problem: fk.Problem, prior: fk.Prior, start: fk.Codes | None) -> fk.Codes:
        assert isinstance(prior, Relaxed)
        alpha, weights = problem.alpha, problem.weights
        pulls = alpha * np.broadcast_to(prior.pulls(weights.shape[1]), weights.shape)
        ridges = [
            _Ridge.of(*spectrum, problem.correlations[..., s], weights[:, s], pulls[:, s], alpha)
            for s, spectrum in enumerate(spectra(problem.dictionary))
        ]
        total = np.maximum(pulls.sum(axis=1), 1e-300)

        def times(mean: Array) -> Array:
            return sum(r.pull * (mean - r.drawn_to(mean)) for r in ridges) / total[:, None]

        right = sum(ridge.pull * ridge.alone for ridge in ridges) / total[:, None]
        mean = np.zeros_like(right)
        if start is not None:
            mean = np.einsum("ijs,is->ij", start.toarray(), pulls / total[:, None])
        residual = right if start is None else right - times(mean)
        direction, size = residual, _dots(residual, residual)
        # The gap is at most `excess * size`, and no code does better than the plain ridge codes.
        excess = (pulls**2).sum(axis=1) / (2 * alpha)
        least = sum(
            ridge.least(energies)
            for ridge, energies in zip(ridges, problem.energies.T, strict=True)
        )
        goal = problem.tol * np.maximum(least, 1e-10 * (weights * problem.energies).sum(axis=1)) / 2
        for _ in range(self.max_iter):
            going = excess * size > goal + 1e-300
            if not going.any():
                break
            product = times(direction)
            step = (going * size / np.maximum(_dots(direction, product), 1e-300))[:, None]
            mean, residual = mean + step * direction, residual - step * product
            size, earlier = _dots(residual, residual), size
            direction = residual + (going * size / np.maximum(earlier, 1e-300))[:, None] * direction
        codes = np.stack([r.alone + r.drawn_to(mean) for r in ridges]).transpose(1, 2, 0)
        gap = problem.gap(prior, codes)
        assert gap is not None
        return fk.Codes.from_dense(codes, gap, gap <= problem.tol)


@attrs.frozen(eq=False)
class _Ridge:
    """One modality's code, ``alone + drawn_to(mean)``, for each row's weight and pull."""

    vectors: Array
    pull: Array
    share: Array
    damping: Array
    alone: Array
    weights: Array
    explained: Array

    @classmethod
    def of(
        cls,
        values: Array,
        vectors: Array,
        correlations: Array,
        weights: Array,
        pulls: Array,
        alpha: float,
    ) -> "_Ridge":
        curvatures, pull = weights[:, None] * values, pulls[:, None]
        targets = weights[:, None] * (correlations @ vectors)
        inverses, share = 1 / (curvatures + alpha + pull), pull / (alpha + pull)
        explained = (targets**2 / (curvatures + alpha)).sum(axis=1)
        alone = (targets * inverses) @ vectors.T
        return cls(vectors, pull, share, share * curvatures * inverses, alone, weights, explained)

    def drawn_to(self, mean: Array) -> Array:
        return self.share * mean - ((mean @ self.vectors) * self.damping) @ self.vectors.T

    def least(self, energies: Array) -> Array:
        """(n,) the least objective with no pull."""
        return (self.weights * energies - self.explained) / 2


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)
