"""The sparsity concentration index (Wright et al., 2009) as a quality weight."""

from typing import ClassVar, Literal

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array


@attrs.frozen
class Concentration(fk.Weighter):
    """Trusts a modality as far as its code is concentrated on one class (SMBR).

    The weight is ``(C * share - 1) / (C - 1)``, where `share` is the largest class's part of the
    code's l1 norm. It enters only the decision. If every weight is 0, they are made equal.
    """

    acts_on: ClassVar[Literal["coding", "decision", "penalty"]] = "decision"

    def weigh(self, state: fk.State) -> Array:
        codes, labels, n_classes = state.codes, state.atoms.labels, state.atoms.n_classes
        cells = codes.rows * n_classes + labels[codes.atoms]
        masses = np.stack(
            [np.bincount(cells, np.abs(v), len(codes) * n_classes) for v in codes.values.T]
        ).reshape(codes.shape[2], len(codes), n_classes)
        share = (masses.max(axis=2) / np.maximum(masses.sum(axis=2), 1e-300)).T
        known = np.count_nonzero(np.bincount(labels))
        index = np.clip((known * share - 1) / max(known - 1, 1), 0, 1)
        return np.where((index * state.problem.weights).any(axis=1, keepdims=True), index, 1.0)
