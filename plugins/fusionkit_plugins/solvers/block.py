"""Gram matrices laid out for the compiled kernel, and the call into it."""

from typing import Any

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.solvers.compiled.factor import factor_size, scratch_size
from fusionkit_plugins.solvers.compiled.kernel import kernel
from fusionkit_plugins.solvers.compiled.lanes import WIDTH, aligned
from fusionkit_plugins.solvers.compiled.structures import Settings, Workspace

SINGLE_ROUNDING = 1e-7
SINGLE_RANGE = 1e-12, 1e12
SINGLE_PATIENCE = 1000  # iterations before a row moves on to double precision
LEAST_RHO: dict[Any, float] = {np.float32: 1e-5, np.float64: 1e-12}


@attrs.frozen(eq=False)
class Goal:
    """What to minimise, and how well. `slope` is the least penalty on a unit coefficient.

    `with_dense` adds S columns to the codes: the nearby point whose residual certifies them.
    """

    prox: fk.RowProx
    slope: float
    alpha: float
    tol: float
    max_iter: int
    with_dense: bool = False


class Block:
    """The (S, N, N) Gram matrices of some atoms."""

    def __init__(self, grams: Array) -> None:
        self.grams = grams
        self.diagonals = np.einsum("sii->si", grams).copy()
        self.longest = self.diagonals.max(axis=1)
        self._fits_single = _in_single_range(self.longest).all()
        self._packed: dict[type, tuple[Array, list[Workspace]]] = {}

    def solve(
        self,
        goal: Goal,
        correlations: Array,
        energies: Array,
        weights: Array,
        start: fk.Codes | None,
    ) -> fk.Codes:
        """Code samples given their (S, n, N) correlations and (n, S) energies and weights.

        Single precision halves the memory traffic, and serves where its rounding of the
        gradients is within the tolerance.
        """
        energy = (weights * energies).sum(axis=1)
        length = (weights * self.longest).max(axis=1)
        rounding = SINGLE_ROUNDING * np.sqrt((weights * energies).max(axis=1) * length)
        single = (rounding <= goal.tol * goal.alpha * goal.slope) & self._fits_single
        single &= _in_single_range(energy) & _in_single_range(length)

        def run(dtype: type, most: int, rows: Array, start: fk.Codes | None) -> fk.Codes:
            if len(rows) == len(energy):
                return self._run(dtype, goal, most, correlations, energy, weights, start)
            given = correlations[:, rows], energy[rows], weights[rows]
            return self._run(dtype, goal, most, *given, None if start is None else start[rows])

        rows = np.arange(len(energy))
        if len(rows) and not single.any():
            return run(np.float64, goal.max_iter, rows, start)
        patience = min(goal.max_iter, SINGLE_PATIENCE)
        codes = run(np.float32, patience, rows[single], start)
        if not single.all():
            others = run(np.float64, goal.max_iter, rows[~single], start)
            codes = fk.Codes.concatenate([codes, others])[
                np.argsort(np.argsort(~single, stable=True))
            ]
        stalled = rows[single & ~codes.converged]
        if not len(stalled) or patience == goal.max_iter:
            return codes
        warm = codes if np.isfinite(codes.values).all() else start
        return codes.with_rows(stalled, run(np.float64, goal.max_iter - patience, stalled, warm))

    def _run(
        self,
        dtype: type,
        goal: Goal,
        max_iter: int,
        correlations: Array,
        energy: Array,
        weights: Array,
        start: fk.Codes | None,
    ) -> fk.Codes:
        n_modalities, n, n_atoms = correlations.shape
        grams, spaces = self._pack(dtype)
        try:
            space = spaces.pop()
        except IndexError:
            space = _workspace(grams)
        alpha, tol, prox = float(goal.alpha), float(goal.tol), goal.prox
        first = (np.zeros(n + 1, np.intp), np.zeros(0, np.intp), np.zeros((0, n_modalities)))
        if start is not None:
            first = (
                _plain(start.offsets, np.intp),
                _plain(start.atoms, np.intp),
                _plain(start.values[:, :n_modalities]),
            )
        room = n * n_atoms + 1  # only the pages that get used cost anything
        offsets, errors = np.empty(n + 1, np.intp), np.empty(n)
        atoms, values = (
            np.empty(room, np.intp),
            np.empty((room, n_modalities * (1 + goal.with_dense))),
        )
        travel = 5 * tol * alpha * goal.slope / SINGLE_ROUNDING if dtype is np.float32 else np.inf
        if dtype is np.float64 and prox.is_norm:
            # Drop the bits that BLAS lets depend on the batch. Single precision does so itself.
            needed = 0.01 * tol * alpha * goal.slope / np.maximum(weights.T[:, :, None], 1e-100)
            quantum = np.exp2(np.floor(np.log2(needed)))
            correlations = np.round(correlations / quantum) * quantum
        limits = int(max_iter), LEAST_RHO[dtype], travel
        kernel(dtype)(
            prox.function,
            _plain(prox.parameters),
            Settings(alpha, alpha * prox.ridge, tol, prox.is_norm, *limits),
            grams,
            self.diagonals,
            _plain(correlations),
            energy,
            _plain(weights),
            space,
            first,
            (offsets, atoms, values),
            errors,
        )
        spaces.append(space)
        gap = errors if prox.is_norm else np.full(n, np.nan)
        used = offsets[-1]
        return fk.Codes(
            offsets, atoms[:used].copy(), values[:used].copy(), n_atoms, gap, errors <= tol
        )

    def _pack(self, dtype: type) -> tuple[Array, list[Workspace]]:
        if dtype not in self._packed:
            n_modalities, n_atoms, _ = self.grams.shape
            padded = -(-n_atoms // WIDTH) * WIDTH
            grams = aligned((n_modalities, padded, padded), dtype)
            grams[:, n_atoms:] = grams[:, :, n_atoms:] = 0
            grams[:, :n_atoms, :n_atoms] = self.grams
            for gram, longest in zip(grams, self.longest, strict=True):
                if 0 <= gram[:n_atoms, :n_atoms].min() < 1e-20 * longest:
                    gram[gram < 1e-20 * longest] = 0  # a narrow kernel's subnormals are very slow
            self._packed.setdefault(dtype, (grams, []))
        return self._packed[dtype]


def _in_single_range(squares: Array) -> Array:
    return (squares == 0) | ((squares > SINGLE_RANGE[0]) & (squares < SINGLE_RANGE[1]))


def _workspace(grams: Array) -> Workspace:
    n_modalities, n_atoms, _ = grams.shape
    shapes = (n_modalities, factor_size(n_atoms)), (2, n_atoms + WIDTH), (scratch_size(n_atoms),)
    return Workspace(*(aligned(shape, grams.dtype) for shape in shapes))


def _plain(array: object, dtype: type = np.float64) -> Array:
    """The one array type that the kernel is compiled for."""
    return np.require(np.asarray(array), dtype, ["C", "W"])
