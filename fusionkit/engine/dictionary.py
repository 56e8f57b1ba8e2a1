"""The atoms, as solvers see them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np
from scipy import sparse

from fusionkit._typing import Array, Matrix

GRAM_CACHE_BYTES = 400e6
BLOCK_ENTRIES = 2**22
Derived = TypeVar("Derived")


class Kernel(Protocol):
    """An inner product between the rows of two matrices."""

    def __call__(self, left: Matrix, right: Matrix) -> Array: ...

    def diagonal(self, rows: Matrix) -> Array: ...


@attrs.frozen
class Linear:
    """The ordinary inner product."""

    def __call__(self, left: Matrix, right: Matrix) -> Array:
        product = left @ right.T
        return product.toarray() if sparse.issparse(product) else product

    def diagonal(self, rows: Matrix) -> Array:
        if sparse.issparse(rows):
            return rows.multiply(rows).sum(axis=1)
        return np.einsum("ij,ij->i", rows, rows)


@attrs.frozen(eq=False)
class Samples:
    """Rows as they are coded: a matrix per modality, and an (n, S) mask of what is present."""

    matrices: Sequence[Matrix]
    present: Array

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: Any) -> Samples:
        return Samples([matrix[rows] for matrix in self.matrices], self.present[rows])


class Dictionary:
    """N atoms in S modalities, seen through inner products.

    An atom that lacks a modality has zero inner products in it. Gram matrices are kept when
    they are small, and computed in blocks on demand when they are not.
    """

    def __init__(self, atoms: Samples, kernels: Sequence[Kernel] | None = None) -> None:
        self.atoms = atoms
        self.n_atoms, self.n_modalities = atoms.present.shape
        self.kernels = tuple(kernels or [Linear()] * self.n_modalities)
        self._derived: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Dictionary, (self.atoms, self.kernels)

    def derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """`compute()`, run once for this dictionary. Solvers keep factorisations here."""
        if key not in self._derived:
            with self._lock:
                if key not in self._derived:
                    self._derived[key] = compute()
        return self._derived[key]

    def correlate(self, samples: Samples) -> Array:
        """(n, N, S) inner products of samples with atoms, stored modality by modality."""
        return self._products(samples, self.atoms).transpose(1, 2, 0)

    def energies(self, samples: Samples) -> Array:
        """(n, S) squared lengths."""
        pairs = zip(self.kernels, samples.matrices, strict=True)
        return np.column_stack([kernel.diagonal(rows) for kernel, rows in pairs]) * samples.present

    def gram_block(self, rows: Array, columns: Array) -> Array:
        """(S, len(rows), len(columns)) inner products between atoms."""
        if self.grams is not None:
            return np.stack([gram[np.ix_(rows, columns)] for gram in self.grams])
        left = self.atoms[rows]
        return self._products(left, left if columns is rows else self.atoms[columns])

    @property
    def grams(self) -> Array | None:
        """The (S, N, N) Gram matrices, or None where they are too large to keep."""
        if 8 * self.n_modalities * self.n_atoms**2 > GRAM_CACHE_BYTES:
            return None
        return self.derived("grams", lambda: self._products(self.atoms, self.atoms))

    def features(self, needed_by: str) -> Sequence[Matrix]:
        """The atoms' explicit (N, width) features. A kernel is refused, by name."""
        for kernel in self.kernels:
            if not isinstance(kernel, Linear):
                raise ValueError(f"{needed_by} needs explicit features, not the kernel {kernel}.")
        return self.atoms.matrices

    def gram_times(self, codes: Array) -> Array:
        """Each modality's Gram matrix times (n, N, S) codes."""
        out = np.empty((self.n_modalities, len(codes), self.n_atoms))
        for s in range(self.n_modalities):
            self._gram_times(s, np.ascontiguousarray(codes[..., s]), out[s])
        return out.transpose(1, 2, 0)

    @property
    def top_eigenvalues(self) -> Array:
        """(S,) the largest eigenvalue of each Gram matrix."""
        return self.derived(
            "top", lambda: np.array([self._top_eigenvalue(s) for s in range(self.n_modalities)])
        )

    def _top_eigenvalue(self, s: int) -> float:
        from scipy.sparse.linalg import LinearOperator, eigsh

        diagonal = self.kernels[s].diagonal(self.atoms.matrices[s]) * self.atoms.present[:, s]
        if self.n_atoms == 1 or not diagonal.any():
            return float(diagonal.max())

        def times(vector: Array) -> Array:
            return self._gram_times(s, vector.reshape(1, -1), np.empty((1, self.n_atoms)))[0]

        gram = LinearOperator((self.n_atoms, self.n_atoms), times, dtype=float)
        start = np.random.default_rng(0).random(self.n_atoms)
        return float(eigsh(gram, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0])

    def _gram_times(self, s: int, codes: Array, out: Array) -> Array:
        atoms, is_linear = self.atoms.matrices[s], isinstance(self.kernels[s], Linear)
        if is_linear and (self.grams is None or 2 * atoms.size < self.n_atoms**2):
            if sparse.issparse(atoms):
                out[:] = (codes @ atoms) @ atoms.T
                return out
            return np.matmul(codes @ atoms, atoms.T, out=out)
        if self.grams is not None:
            return np.matmul(codes, self.grams[s], out=out)
        used = np.flatnonzero(codes.any(axis=0))
        out[:] = 0
        for block in np.array_split(used, 1 + len(used) * self.n_atoms // BLOCK_ENTRIES):
            if len(block):
                rows = np.empty((len(block), self.n_atoms))
                out += codes[:, block] @ self._product(s, self.atoms[block], self.atoms, rows)
        return out

    def _products(self, left: Samples, right: Samples) -> Array:
        out = np.empty((self.n_modalities, len(left), len(right)))
        for s in range(self.n_modalities):
            self._product(s, left, right, out[s])
        return out

    def _product(self, s: int, left: Samples, right: Samples, out: Array) -> Array:
        rows, columns = left.matrices[s], right.matrices[s]
        if not (left.present[:, s].any() and right.present[:, s].any()):
            out[:] = 0
        elif self.kernels[s] == Linear() and not (
            sparse.issparse(rows) or sparse.issparse(columns)
        ):
            np.matmul(rows, columns.T, out=out)
        else:
            out[:] = self.kernels[s](rows, columns)
        out[~left.present[:, s]] = 0
        out[:, ~right.present[:, s]] = 0
        return out
