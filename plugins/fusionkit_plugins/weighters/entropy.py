"""The entropy-regularised weights of relaxed collaborative representation."""

from typing import ClassVar, Literal

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array

LEAST_LOG = -200.0


@attrs.frozen(kw_only=True)
class Entropy(fk.Weighter):
    """Lowers the weight of a modality whose code is far from the mean code (RCR).

    The weight is ``exp(-1 - |a_s - mean|^2 / temperature)``, where the mean is weighted. Weights
    enter the decision, and the penalty of a prior that takes them, as "relaxed" does.

    Parameters
    ----------
    temperature : float
        The paper's gamma over its tau. Higher values make the weights more even.
    rounds : int
        The most alternations.
    """

    temperature: float = attrs.field(default=1.0, validator=fk.validators.number(above=True))
    rounds: int = attrs.field(default=3, validator=fk.validators.count())
    acts_on: ClassVar[Literal["coding", "decision", "penalty"]] = "penalty"

    def weigh(self, state: fk.State) -> Array:
        codes, rows = state.codes, state.codes.rows
        shares = state.weights / np.maximum(state.weights.sum(axis=1, keepdims=True), 1e-300)
        mean = np.einsum("es,es->e", codes.values, shares[rows])
        distances = [np.bincount(rows, (v - mean) ** 2, len(codes)) for v in codes.values.T]
        return np.exp(np.maximum(-1 - np.transpose(distances) / self.temperature, LEAST_LOG))

    def n_rounds(self) -> int:
        return self.rounds

    def rescales(self) -> bool:
        return False
