"""Which training rows to hold out."""

from __future__ import annotations

import numpy as np

from fusionkit._typing import Array

N_FOLDS = 5
MAX_HELD_OUT = 1000


def held_out_rows(labels: Array) -> list[Array]:
    """Disjoint sets of rows, each class spread evenly. A class's only sample is never held out."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    order = order[np.bincount(labels)[labels[order]] > 1]
    order = order[:: max(1, -(-len(order) // MAX_HELD_OUT))]
    return [np.sort(order[fold::N_FOLDS]) for fold in range(min(N_FOLDS, len(order)))]
