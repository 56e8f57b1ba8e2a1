"""Whether a modality tells the same story as the others."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.special import expit, log_softmax, softmax

from fusionkit import Array

ROUNDS = 2
MOST_TRUST = 0.8  # no modality may veto a class alone
SIMULATED_ROWS = 2000
SHARED_SPREAD, OWN_SPREAD = 3.0, 0.5  # how far a coefficient is expected to stray from 0


@attrs.frozen(eq=False)
class Opinions:
    """Each modality's (n, S, C) class scores, and (n, S, S) cosines between their ridge codes."""

    scores: Array
    cosines: Array
    trust: Array

    @classmethod
    def of(cls, scores: Array, profiles: Array, trust: Array) -> Self:
        """From (n, S, M) unit codes. `trust`, (n, S), is 0 for an absent modality."""
        return cls(scores, profiles @ profiles.transpose(0, 2, 1), trust)

    def support(self, ratios: Array, trust: Array) -> Array:
        """(n, S, 3): a constant, and how far the others back a modality's class and its code."""
        share = MOST_TRUST * trust[:, :, None]
        logs = np.log(share * ratios + (1 - share))
        others = softmax(logs.sum(axis=1, keepdims=True) - logs, axis=2)
        by_class = np.log(0.98 * np.einsum("isc,isc->is", others, ratios) + 0.02)
        pulls = np.einsum("ist,it->is", self.cosines, trust)
        own = trust * np.einsum("iss->is", self.cosines)
        rest = (pulls * trust).sum(axis=1, keepdims=True) - trust * (2 * pulls - own)
        by_code = (pulls - own) / np.sqrt(np.maximum(rest, 0) + 1e-6)
        return np.dstack([np.ones_like(trust), by_class, 5 * by_code])


@attrs.frozen(eq=False)
class Agreement:
    """Logistic models of a reading that belongs to another sample, one for each round.

    Each round trusts the other modalities as far as the round before did.
    """

    sharpness: Array
    coefficients: tuple[Array, ...] = ()

    @classmethod
    def of(
        cls,
        folds: Sequence[tuple[Array, Array, Array]],
        labels: Array,
        rate: float,
        names: Sequence[str],
    ) -> Self:
        """Learn from each fold's scores, profiles and presence, by swapping readings among rows."""
        model = cls(_sharpness(np.concatenate([fold[0] for fold in folds]), labels))
        opinions, swapped = _with_swaps(folds, np.argsort(np.argsort(names)))
        ratios, trust, used = model._ratios(opinions), opinions.trust, opinions.trust > 0
        share = (swapped[used].sum() + 1) / (used.sum() + 2)
        for _ in range(ROUNDS):
            support = opinions.support(ratios, trust)
            fitted = _logistic(support, swapped, used)
            fitted[:, 0] += np.log(rate / (1 - rate) * (1 - share) / share)
            trust = opinions.trust * expit(-(support * fitted).sum(axis=2))
            model = attrs.evolve(model, coefficients=(*model.coefficients, fitted))
        return model

    def fault_odds(self, opinions: Opinions, odds: Array) -> Array:
        """(n, S) log odds of any fault, given the log `odds` of the other kinds."""
        ratios, total = self._ratios(opinions), odds
        for coefficients in self.coefficients:
            trust = opinions.trust * expit(-total)
            total = np.logaddexp(odds, (opinions.support(ratios, trust) * coefficients).sum(axis=2))
        return total

    def _ratios(self, opinions: Opinions) -> Array:
        """(n, S, C) how much likelier than by chance each modality finds each class."""
        scores = opinions.scores
        return softmax(scores * self.sharpness[:, None], axis=2) * scores.shape[2]


def _sharpness(scores: Array, labels: Array) -> Array:
    """(S,) the factors that best turn each modality's scores into probabilities."""
    factors = np.geomspace(0.25, 32, 15)
    rows = np.arange(len(labels))
    fits = [log_softmax(f * scores, axis=2)[rows, :, labels].sum(axis=0) - f / 10 for f in factors]
    return factors[np.argmax(np.round(fits, 6), axis=0)]


def _with_swaps(
    folds: Sequence[tuple[Array, Array, Array]], ranks: Array
) -> tuple[Opinions, Array]:
    """Rows in which a minority of the modalities come from other rows of the fold, and which.

    Draws are dealt out by the `ranks` of the names, so the modalities' order does not matter.
    """
    rng = np.random.default_rng(0)
    repeats = min(10, -(-SIMULATED_ROWS // sum(len(fold[0]) for fold in folds)))
    parts = []
    for scores, profiles, present in [*folds] * repeats:
        n, count = present.shape
        how_many = rng.integers(1, max(1, (count - 1) // 2), (n, 1), endpoint=True)
        swapped = (rng.random((n, count)).argsort(axis=1)[:, ranks] < how_many) & (n > 1)
        rows = (
            np.arange(n)[:, None] + swapped * rng.integers(1, max(n, 2), (n, count))[:, ranks]
        ) % n
        pick = rows, np.arange(count)
        mixed = Opinions.of(scores[pick], profiles[pick], present[pick].astype(float))
        parts.append((mixed.scores, mixed.cosines, mixed.trust, swapped))
    *fields, swapped = map(np.concatenate, zip(*parts, strict=True))
    return Opinions(*fields), swapped


def _logistic(features: Array, targets: Array, used: Array) -> Array:
    """(S, K) coefficients: a part that the modalities share, and a small part of each one's own."""
    count, size = features.shape[1:]
    covariance = np.kron(SHARED_SPREAD**2 + OWN_SPREAD**2 * np.eye(count), np.eye(size))
    precision, columns = np.linalg.inv(covariance), features.transpose(1, 2, 0)
    coefficients, each = np.zeros((count, size)), np.arange(count)
    for _ in range(25):  # Newton's method
        chances = expit(np.einsum("isk,sk->is", features, coefficients))
        gradient = np.einsum("isk,is->sk", features, (chances - targets) * used).ravel()
        curvature = (chances * (1 - chances) * used).T[:, None]
        hessian = precision.reshape(count, size, count, size).copy()
        hessian[each, :, each] += (columns * curvature) @ columns.transpose(0, 2, 1)
        gradient += precision @ coefficients.ravel()
        step = np.linalg.solve(hessian.reshape(precision.shape), gradient)
        coefficients -= step.reshape(count, size) / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-8:
            break
    return coefficients
