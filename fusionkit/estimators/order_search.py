"""Cross-validating a projection's candidates, with each fold reduced only once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fusionkit._typing import Array, Matrix
from fusionkit.estimators.folds import held_out_rows
from fusionkit.interfaces import Projection
from fusionkit.subspace.axes import Reduction
from fusionkit.subspace.embedding import Embedding
from fusionkit.subspace.gallery import Gallery, shares
from fusionkit.subspace.scatter import Reduced

MOST_ROWS = 2000
SHARPNESS = 8


def cross_validate(
    candidates: Sequence[Projection],
    rows: tuple[list[Matrix], Array, Array | None],
    reduction: Reduction,
    n_components: int,
    sums_views: bool,
) -> dict[str, Array]:
    """Each candidate's held-out "score", higher being better, and with labels its "accuracy".

    The score is the true class's mean probability under nearest neighbour, which is steadier
    than accuracy on few rows. Without labels it is the components' mean correlation.
    """
    matrices, present, y = rows
    labels = np.zeros(len(present), int) if y is None else np.unique(y, return_inverse=True)[1]
    folds = held_out_rows(labels)
    if not folds:
        raise ValueError(
            'An "auto" setting is cross-validated, but no sample can be held out: each class has '
            "only one. Give a number instead."
        )
    totals = np.zeros((len(candidates), 2))
    for held in folds:
        kept = np.delete(np.arange(len(labels)), held)
        training = [matrix[kept] for matrix in matrices]
        reduced = Reduced.of_rows(
            training, present[kept], None if y is None else y[kept], reduction
        )
        on_axes = _on_axes(reduced, matrices, present)
        for total, candidate in zip(totals, candidates, strict=True):
            directions = reduced.directions(candidate, n_components, precise=False)
            origins = [np.zeros(len(each)) for each in directions]
            embedding = Embedding.of(origins, directions, None)
            scores = embedding.apply(on_axes, present)
            if y is None:
                total[0] += len(held) * scores[held].correlations().mean()
                continue
            summed = sums_views or embedding.is_complex
            gallery = Gallery.of(scores[kept], labels[kept], labels.max() + 1, summed)
            odds = shares(gallery.distances(scores[held]), SHARPNESS)
            right = odds.argmax(axis=1) == labels[held]
            total += odds[np.arange(len(held)), labels[held]].sum(), right.sum()
    score, accuracy = totals.T / sum(map(len, folds))
    return {"score": score} if y is None else {"score": score, "accuracy": accuracy}


def _on_axes(reduced: Reduced, matrices: list[Matrix], present: Array) -> list[Array]:
    bases = reduced.weights([np.eye(len(axes.variances)) for axes in reduced.axes])
    return Embedding(reduced.means, bases, False).apply(matrices, present).by_view()
