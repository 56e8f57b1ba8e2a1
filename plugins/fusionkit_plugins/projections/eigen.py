"""The eigen-solving core: maximise the summed covariances between whitened views."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
from scipy import linalg

import fusionkit as fk
from fusionkit_plugins.projections.whitening import times

NEGLIGIBLE = 1e-9


class Coupling:
    """The block matrix of whitened covariances between views, with zero diagonal blocks.

    Parameters
    ----------
    whiteners : list of ndarray
        One for each view; see `whitening`.
    cross : callable, optional
        Stands in for `scatter.cross`.
    """

    def __init__(
        self,
        scatter: fk.Scatter,
        whiteners: list[fk.Array],
        cross: Callable[[int, int], fk.Array] | None = None,
    ) -> None:
        self.scatter, self.whiteners = scatter, whiteners
        edges = np.cumsum([0, *map(len, whiteners)]).tolist()
        self.spans = list(itertools.starmap(slice, itertools.pairwise(edges)))
        self.matrix = np.zeros((edges[-1], edges[-1]), float if scatter.precise else np.float32)
        for i, j in itertools.combinations(range(len(scatter)), 2):
            block = times(whiteners[i].T, (cross or scatter.cross)(i, j))
            block = times(whiteners[j].T, block.T)
            self.matrix[self.spans[j], self.spans[i]] = block
            self.matrix[self.spans[i], self.spans[j]] = block.T

    def eigenvectors(self, count: int) -> list[fk.Array]:
        """Each view's part of the leading eigenvectors, as far as their eigenvalues are positive.

        The parts' squared lengths average one.
        """
        if len(self.spans) == 2:
            left, values, right = _leading_singular(self.matrix[*self.spans], count)
            vectors = np.vstack([left, right]) / 2**0.5
        else:
            values, vectors = leading(self.matrix, count)
        noise = max(NEGLIGIBLE, 100 * np.finfo(values.dtype).eps) * max(values[0], 0)
        vectors = vectors[:, values > noise] * len(self.spans) ** 0.5
        return [vectors[span] for span in self.spans]

    def directions(self, vectors: list[fk.Array], count: int) -> list[fk.Array]:
        """Undo the whitening. A view with axes to spare goes on by variance, up to `count`."""
        parts = zip(vectors, self.whiteners, self.scatter.variances, strict=True)
        directions = [times(root, extended(part, root, each, count)) for part, root, each in parts]
        return aligned(directions, self.scatter.cross, max(part.shape[1] for part in vectors))


def relaxed(
    scatter: fk.Scatter,
    whiteners: list[fk.Array],
    count: int,
    cross: Callable[[int, int], fk.Array] | None = None,
) -> list[fk.Array]:
    """The best directions under one constraint pooled over the views."""
    coupling = Coupling(scatter, whiteners, cross)
    return coupling.directions(coupling.eigenvectors(count), count)


def aligned(
    directions: list[fk.Array], cross: Callable[[int, int], fk.Array], start: int = 0
) -> list[fk.Array]:
    """Flip each view's components, from `start` on, to agree with the views before it."""
    directions = [each.copy() for each in directions]
    for j, own in enumerate(directions):
        agreement = np.zeros(own.shape[1])
        for i, other in enumerate(directions[:j]):
            both = slice(start, min(own.shape[1], other.shape[1]))
            if both.start < both.stop:
                agreement[both] += np.einsum("rk,rk->k", other[:, both], cross(i, j) @ own[:, both])
        own[:, agreement < 0] *= -1
    return directions


def leading(matrix: fk.Array, count: int) -> tuple[fk.Array, fk.Array]:
    """The largest eigenvalues of a symmetric or Hermitian matrix, falling, and their vectors."""
    size = len(matrix)
    count = min(count, size)
    if (4 if matrix.dtype == np.float32 else 8) * count < size:  # where a partial solve is quicker
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
        if len(values) == count:  # LAPACK can come back short from a cluster of equal values
            return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _leading_singular(block: fk.Array, count: int) -> tuple[fk.Array, fk.Array, fk.Array]:
    """The leading left vectors, singular values and right vectors."""
    if block.shape[0] < block.shape[1]:
        return _leading_singular(block.T, count)[::-1]
    squares, right = leading(block.T @ block, count)
    if squares[-1] > np.finfo(block.dtype).eps ** 0.4 * squares[0]:  # squaring lost few digits
        values = np.sqrt(squares)
        return block @ right / values, values, right
    left, values, right = np.linalg.svd(block, full_matrices=False)
    return left[:, :count], values[:count], right[:count].T


def extended(found: fk.Array, whitener: fk.Array, variances: fk.Array, count: int) -> fk.Array:
    """Add the widest directions orthogonal to `found`, so that no narrow view caps this one."""
    rank, used = found.shape
    if min(rank, count) <= used:
        return found
    rest = np.linalg.qr(found.astype(float), mode="complete")[0][:, used:]
    directions = times(whitener, rest)
    # Variance per unit of length on the principal axes, since whitening may have evened it out.
    plain, triangle = np.linalg.qr(directions)
    _, best = leading((plain.T * variances) @ plain, min(rank, count) - used)
    extra, _ = np.linalg.qr(rest @ np.linalg.solve(triangle, best))
    return np.hstack([found, extra])
