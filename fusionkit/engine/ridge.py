"""Ridge regression of the class on a dictionary's inner products."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
import numpy as np

from fusionkit._typing import Array

if TYPE_CHECKING:
    from fusionkit.engine.dictionary import Dictionary

PENALTY = 0.08  # both are relative to a modality's variance in its kernel's space
PROFILE_PENALTY = 1.5
ANCHOR_ENTRIES = 5e6
MOST_ANCHORS = 1200
MOST_ROWS = 20_000
ROWS_AT_ONCE = 1000


@attrs.frozen(eq=False, slots=False)
class Ridge:
    """Class scores that need no coding, from the inner products that coding needs anyway.

    The regressors are the M `anchors`: every atom or, in a large dictionary, an even sample of
    each class. What is fitted is kept with the dictionary.
    """

    dictionary: Dictionary
    labels: Array
    n_classes: int

    @cached_property
    def anchors(self) -> Array:
        most = min(MOST_ANCHORS, int((ANCHOR_ENTRIES / self.dictionary.n_modalities) ** 0.5))
        return self._once("anchors", lambda: even_sample(self.labels, max(most, self.n_classes)))

    def similarities(self, correlations: Array, present: Array) -> Array:
        """(S, n, M) centred inner products with the anchors, from the (n, N, S) correlations."""
        return self._centred(correlations.transpose(2, 0, 1).take(self.anchors, axis=2), present)

    def scores(self, similarities: Array) -> Array:
        """(n, S, 2, C): each modality's own class scores, and its part in a joint regression."""
        coefficients = self._once("coefficients", self._coefficients)
        scores = (similarities @ coefficients).transpose(1, 0, 2)
        return scores.reshape(*scores.shape[:2], 2, self.n_classes)

    def profiles(self, similarities: Array) -> Array:
        """(S, n, M) each modality's dense code over the anchors, of unit length."""
        profiles = similarities @ self._once("inverses", self._inverses)
        lengths = np.sqrt(np.einsum("sim,sim->si", profiles, profiles))
        return profiles / np.maximum(lengths, 1e-100)[..., None]

    def _once(self, name: str, compute: Callable[[], Array]) -> Array:
        return self.dictionary.derived((name, self.n_classes, self.labels.tobytes()), compute)

    @cached_property
    def _present(self) -> Array:
        return self.dictionary.atoms.present[self.anchors]

    @cached_property
    def _means(self) -> Array:
        return self._once("means", lambda: self._mean(self._block(self.anchors)).transpose(0, 2, 1))

    def _block(self, rows: Array) -> Array:
        dictionary = self.dictionary
        if len(self.anchors) == dictionary.n_atoms and dictionary.grams is not None:
            return dictionary.grams[:, rows]
        return dictionary.gram_block(rows, self.anchors)

    def _mean(self, products: Array) -> Array:
        shares = self._present.T / np.maximum(self._present.sum(axis=0), 1)[:, None]
        return products @ shares[:, :, None]

    def _centred(self, products: Array, present: Array) -> Array:
        products -= self._means
        products -= self._mean(products)
        if not (present.all() and self._present.all()):
            products *= present.T[:, :, None] & self._present.T[:, None]
        return products

    def _centred_block(self, rows: Array) -> Array:
        return self._centred(self._block(rows), self.dictionary.atoms.present[rows])

    def _variances(self, grams: Array) -> Array:
        variances = grams.trace(axis1=1, axis2=2) / np.maximum(self._present.sum(axis=0), 1)
        return np.maximum(variances, 1e-6 * max(np.abs(self._means).max(), 1e-100))

    def _inverses(self) -> Array:
        grams = self._centred_block(self.anchors)
        for gram, variance in zip(grams, self._variances(grams), strict=True):
            gram[:] = _solve(gram, PROFILE_PENALTY * variance, np.eye(len(gram)))
        return grams

    def _coefficients(self) -> Array:
        grams = self._centred_block(self.anchors)
        penalties = PENALTY * self._variances(grams)
        systems = [*grams, grams.sum(axis=0)]
        penalties = np.append(penalties, penalties.mean())
        if len(self.anchors) == len(self.labels):
            targets = [self._targets(self.anchors)] * len(systems)
        else:
            systems, targets = self._normal_equations(systems, penalties)
            penalties = (
                np.array([1e-9 * system.trace() / len(system) for system in systems]) + 1e-100
            )
        *alone, joint = map(_solve, systems, penalties, targets)
        return np.stack([np.hstack([own, joint]) for own in alone])

    def _normal_equations(
        self, grams: list[Array], penalties: Array
    ) -> tuple[list[Array], list[Array]]:
        """Fits the anchors' coefficients to the other atoms too, a block of them at a time."""
        systems = [penalty * gram for penalty, gram in zip(penalties, grams, strict=True)]
        targets = [np.zeros((len(self.anchors), self.n_classes)) for _ in grams]
        used = even_sample(self.labels, MOST_ROWS)
        for rows in np.array_split(used, 1 + len(used) // ROWS_AT_ONCE):
            blocks, wanted = self._centred_block(rows), self._targets(rows)
            for k, block in enumerate([*blocks, blocks.sum(axis=0)]):
                systems[k] += block.T @ block
                targets[k] += block.T @ wanted
        return systems, targets

    def _targets(self, rows: Array) -> Array:
        classes = np.arange(self.n_classes)
        shares = np.bincount(self.labels[self.anchors], minlength=len(classes))
        return (self.labels[rows, None] == classes) - shares / len(self.anchors)


def even_sample(labels: Array, most: int) -> Array:
    """At most `most` rows, in order: a fixed random choice, taken from each class in turn."""
    if len(labels) <= most:
        return np.arange(len(labels))
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turns = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def _solve(gram: Array, penalty: float, targets: Array) -> Array:
    from scipy import linalg

    system = gram + penalty * np.eye(len(gram))
    factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, targets, check_finite=False)
