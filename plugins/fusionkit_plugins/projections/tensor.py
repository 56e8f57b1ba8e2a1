"""Multiple component analysis (Hou, Sun and Xia, 2011), as a reconstruction."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np

import fusionkit as fk
from fusionkit_plugins.projections.eigen import NEGLIGIBLE, aligned, extended, leading

BLOCK_ROWS = 256


@attrs.frozen
class MCA(fk.Projection):
    """The higher-order SVD of the views' covariance tensor, which is never built whole.

    It needs the rows themselves, and in general takes time in proportion to their square.
    """

    def directions(
        self, views: Sequence[fk.Array], y: fk.Array | None, n_components: int
    ) -> list[fk.Array]:
        ranks = [view.shape[1] for view in views]
        small_tensor = math.prod(ranks) <= len(views[0]) * sum(ranks)
        grams = _from_unfoldings(views) if small_tensor else _from_kernels(views)
        directions = []
        for view, gram in zip(views, grams, strict=True):
            values, vectors = leading(gram, n_components)
            found = vectors[:, values > NEGLIGIBLE**1.5 * values[0]]
            directions.append(extended(found, np.ones(len(gram)), view.var(axis=0), n_components))
        return aligned(directions, lambda i, j: views[i].T @ views[j])


def _from_unfoldings(views: Sequence[fk.Array]) -> list[fk.Array]:
    """Each unfolding times its transpose, from the tensor itself."""
    *rest, last = views
    tensor = sum(
        functools.reduce(_row_outer, [view[rows] for view in rest]).T @ last[rows]
        for rows in _blocks(len(last))
    )
    tensor = np.reshape(tensor, [view.shape[1] for view in views])
    unfoldings = (np.moveaxis(tensor, i, 0).reshape(n, -1) for i, n in enumerate(tensor.shape))
    return [unfolding @ unfolding.T for unfolding in unfoldings]


def _from_kernels(views: Sequence[fk.Array]) -> list[fk.Array]:
    """The same, as X' K X, with K the elementwise product of the other views' Gram matrices."""
    views = [view / np.linalg.norm(view, axis=1).max() for view in views]
    halves = [np.zeros((view.shape[1],) * 2) for view in views]
    blocks = _blocks(len(views[0]))
    for place, rows in enumerate(blocks):
        sums = [np.zeros_like(view[rows]) for view in views]
        for columns in blocks[place:]:  # K is symmetric
            kernels = [view[rows] @ view[columns].T for view in views]
            afters = [np.full_like(kernels[0], 0.5 if rows == columns else 1.0)]
            for kernel in kernels[:0:-1]:
                afters.append(afters[-1] * kernel)
            before = np.ones_like(kernels[0])
            for view, kernel, after, total in zip(views, kernels, afters[::-1], sums, strict=True):
                after *= before
                total += after @ view[columns]
                before *= kernel
        for view, half, total in zip(views, halves, sums, strict=True):
            half += view[rows].T @ total
    return [half + half.T for half in halves]


def _row_outer(left: fk.Array, right: fk.Array) -> fk.Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _blocks(n_rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS)]
