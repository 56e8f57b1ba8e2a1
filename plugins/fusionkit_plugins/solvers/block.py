"""Gram matrices laid out for the compiled kernel, and the call into it."""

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
LEAST_RHO = {np.float32: 1e-5, np.float64: 1e-12}


@attrs.frozen(eq=False)
class Goal:
    """What to minimise, and how well. `slope` is the penalty on a unit coefficient, at its least."""

    prox: fk.RowProx
    slope: float
    alpha: float
    tol: float
    max_iter: int


class Block:
    """The (S, N, N) Gram matrices of some atoms."""

    def __init__(self, grams: Array) -> None:
        self.grams = grams
        self.diagonals = np.einsum("sii->si", grams).copy()
        self.longest = self.diagonals.max(axis=1)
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
        magnitudes = np.concatenate([self.longest, energy, length])
        magnitudes = magnitudes[magnitudes > 0]
        if not (
            np.all(rounding <= goal.tol * goal.alpha * goal.slope)
            and np.all((magnitudes > SINGLE_RANGE[0]) & (magnitudes < SINGLE_RANGE[1]))
        ):
            return self._run(np.float64, goal, goal.max_iter, correlations, energy, weights, start)

        most = min(goal.max_iter, SINGLE_PATIENCE)
        codes = self._run(np.float32, goal, most, correlations, energy, weights, start)
        if most == goal.max_iter or codes.converged.all():
            return codes
        rows = np.flatnonzero(~codes.converged)
        start = codes[rows] if np.isfinite(codes.values).all() else None
        left = correlations[:, rows], energy[rows], weights[rows]
        return codes.with_rows(
            rows, self._run(np.float64, goal, goal.max_iter - most, *left, start)
        )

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
                _plain(start.values),
            )
        room = n * n_atoms + 1  # only the pages that get used cost anything
        offsets, errors = np.empty(n + 1, np.intp), np.empty(n)
        atoms, values = np.empty(room, np.intp), np.empty((room, n_modalities))
        kernel(dtype)(
            prox.function,
            _plain(prox.parameters),
            Settings(alpha, alpha * prox.ridge, tol, prox.is_norm, int(max_iter), LEAST_RHO[dtype]),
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
                gram[np.abs(gram) < 1e-20 * longest] = 0  # subnormal numbers are very slow
            self._packed.setdefault(dtype, (grams, []))
        return self._packed[dtype]


def _workspace(grams: Array) -> Workspace:
    n_modalities, n_atoms, _ = grams.shape
    shapes = (n_modalities, factor_size(n_atoms)), (2, n_atoms + WIDTH), (scratch_size(n_atoms),)
    return Workspace(*(aligned(shape, grams.dtype) for shape in shapes))


def _plain(array: object, dtype: type = np.float64) -> Array:
    """The one array type that the kernel is compiled for."""
    return np.require(np.asarray(array), dtype, "CW")
