"""The coding problem of a batch of samples, and its duality gap."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from fusionkit._typing import Array
from fusionkit.engine.dictionary import Dictionary, Samples
from fusionkit.interfaces import Prior

DEFAULT_TOL = 1e-4


@attrs.frozen(eq=False)
class Problem:
    """For each sample, minimise ``sum_s weights[s]/2 * |y_s - D_s' a_s|^2 + alpha * prior(A)``.

    Attributes
    ----------
    dictionary : Dictionary
    samples : Samples
    correlations : ndarray of shape (n, N, S)
        Inner products of the samples with the atoms.
    energies : ndarray of shape (n, S)
        The samples' squared lengths.
    weights : ndarray of shape (n, S)
        Zero for an absent modality.
    alpha : float
    tol : float
        The relative duality gap to reach or, with no certificate, the fixed-point residual.
    occlusion : float or None
        The l1 penalty on a sparse error in the features, if there is one.
    """

    dictionary: Dictionary
    samples: Samples
    correlations: Array
    energies: Array
    weights: Array
    alpha: float
    tol: float
    occlusion: float | None = None

    @classmethod
    def of(
        cls,
        dictionary: Dictionary,
        samples: Samples,
        alpha: float,
        tol: float = DEFAULT_TOL,
        weights: float | Array = 1.0,
        occlusion: float | None = None,
    ) -> Problem:
        correlations, energies = dictionary.correlate(samples), dictionary.energies(samples)
        weights = weights * samples.present.astype(float)
        return cls(dictionary, samples, correlations, energies, weights, alpha, tol, occlusion)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> Problem:
        return attrs.evolve(
            self,
            samples=self.samples[rows],
            correlations=take_rows(self.correlations, rows),
            energies=self.energies[rows],
            weights=self.weights[rows],
        )

    def slopes(self, codes: Array) -> Array:
        """(n, N, S) inner products of the unweighted residuals with the atoms."""
        fitted = self.dictionary.gram_times(codes)
        return np.subtract(self.correlations, fitted, out=fitted)

    def gap(self, prior: Prior, codes: Array, slopes: Array | None = None) -> Array | None:
        """(n,) relative duality gaps of dense codes, or None if the prior gives no certificate.

        The dual point is the weighted residual, scaled until it is feasible.
        """
        slopes = self.slopes(codes) if slopes is None else slopes
        gradients = slopes * (self.weights[:, None] / self.alpha)
        if (norm := prior.dual_norm(gradients)) is not None:
            scale, conjugate = 1 / np.maximum(norm, 1), np.zeros(len(self))
        elif (finite := prior.conjugate(gradients)) is not None:
            scale, conjugate = np.ones(len(self)), finite
        else:
            return None
        overlap = self.energies - np.einsum("ijs,ijs->is", codes, self.correlations)
        misfit = overlap - np.einsum("ijs,ijs->is", codes, slopes)
        overlap, misfit = (self.weights * overlap).sum(axis=1), (self.weights * misfit).sum(axis=1)
        primal = misfit / 2 + self.alpha * prior.value(codes)
        dual = scale * overlap - scale**2 * misfit / 2 - self.alpha * conjugate
        return np.maximum(primal - dual, 0) / np.maximum(primal, np.finfo(float).tiny)


def take_rows(codes: Array, rows: Any) -> Array:
    """Rows of an (n, N, S) array, still stored modality by modality."""
    return np.take(codes.transpose(2, 0, 1), np.arange(len(codes))[rows], axis=1).transpose(1, 2, 0)
