"""The inverse of a Gram block plus a diagonal, grown sixteen atoms at a time.

The inverse is kept as ``U U'`` with U upper triangular, because more atoms then only add
columns. Panel p holds sixteen of those columns, as ``16 (p + 1)`` rows of lanes.
"""

from typing import Any

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine
from fusionkit_plugins.solvers.compiled.lanes import (
    WIDTH,
    filled,
    fma,
    load,
    row_sums,
    spread,
    store,
)

BLOCK = WIDTH * WIDTH


def factor_size(n_atoms: int) -> int:
    panels = n_atoms // WIDTH
    return BLOCK * panels * (panels + 1) // 2


def scratch_size(n_atoms: int) -> int:
    return 2 * WIDTH * n_atoms + 4 * BLOCK


def _product(across: int, along: int) -> Any:
    """Row i of `out` gains ``sum_j left[i * across + j * along] * right[j]``."""

    @subroutine
    def product(
        out: Array, to: int, left: Array, at: int, right: Array, start: int, rows: int, depth: int
    ) -> None:
        for i in range(0, rows, 8):
            o = to + i * WIDTH
            s0, s1 = load(out, o), load(out, o + WIDTH)
            s2, s3 = load(out, o + 2 * WIDTH), load(out, o + 3 * WIDTH)
            s4, s5 = load(out, o + 4 * WIDTH), load(out, o + 5 * WIDTH)
            s6, s7 = load(out, o + 6 * WIDTH), load(out, o + 7 * WIDTH)
            for j in range(depth):
                row, a = load(right, start + j * WIDTH), at + i * across + j * along
                s0 = fma(spread(left, a), row, s0)
                s1 = fma(spread(left, a + across), row, s1)
                s2 = fma(spread(left, a + 2 * across), row, s2)
                s3 = fma(spread(left, a + 3 * across), row, s3)
                s4 = fma(spread(left, a + 4 * across), row, s4)
                s5 = fma(spread(left, a + 5 * across), row, s5)
                s6 = fma(spread(left, a + 6 * across), row, s6)
                s7 = fma(spread(left, a + 7 * across), row, s7)
            store(out, o, s0)
            store(out, o + WIDTH, s1)
            store(out, o + 2 * WIDTH, s2)
            store(out, o + 3 * WIDTH, s3)
            store(out, o + 4 * WIDTH, s4)
            store(out, o + 5 * WIDTH, s5)
            store(out, o + 6 * WIDTH, s6)
            store(out, o + 7 * WIDTH, s7)

    return product


_times = _product(WIDTH, 1)
_transposed_times = _product(1, WIDTH)


@subroutine
def _clear(array: Array, start: int, rows: int) -> None:
    for j in range(rows):
        store(array, start + j * WIDTH, filled(array, 0))


@subroutine
def append_panel(
    factor: Array, gram: Array, atoms: Array, size: int, diagonal: Array, scratch: Array
) -> None:
    """Grow the inverse of ``gram[atoms, atoms] + diag(diagonal)`` from `size` atoms by sixteen."""
    # Offsets in scratch: the new columns B (from 0), inverse @ B, and four blocks.
    solved = (size + WIDTH) * WIDTH
    half = solved + size * WIDTH
    known, triangle, line = half + BLOCK, half + 2 * BLOCK, half + 3 * BLOCK
    for lane in range(0, WIDTH, 4):
        a, b = np.uintp(atoms[size + lane]), np.uintp(atoms[size + lane + 1])
        c, d = np.uintp(atoms[size + lane + 2]), np.uintp(atoms[size + lane + 3])
        for j in range(size + WIDTH):
            atom, at = np.uintp(atoms[j]), j * WIDTH + lane
            scratch[np.uintp(at)], scratch[np.uintp(at + 1)] = gram[a, atom], gram[b, atom]
            scratch[np.uintp(at + 2)], scratch[np.uintp(at + 3)] = gram[c, atom], gram[d, atom]

    _clear(scratch, solved, size + 3 * WIDTH)
    panel = 0
    for rows in range(WIDTH, size + 1, WIDTH):
        _clear(scratch, half, WIDTH)
        _transposed_times(scratch, half, factor, panel, scratch, np.intp(0), np.intp(WIDTH), rows)
        _times(scratch, solved, factor, panel, scratch, half, rows, np.intp(WIDTH))
        _transposed_times(
            scratch, known, scratch, half, scratch, half, np.intp(WIDTH), np.intp(WIDTH)
        )
        panel += rows * WIDTH

    # Column operations that clear the Schur complement turn -I into minus its triangle of U.
    schur = size * WIDTH
    for at in range(0, BLOCK, WIDTH):
        store(scratch, schur + at, load(scratch, schur + at) - load(scratch, known + at))
    store(scratch, line, filled(scratch, -1))  # -1 in the lanes that are still to be cleared
    for i in range(WIDTH):
        scratch[triangle + i * WIDTH + i] = -1
        pivot = diagonal[size + i] + max(scratch[schur + i * WIDTH + i], 0)
        scratch[line + WIDTH + i] = 1 / np.sqrt(pivot)
        scratch[line + i] = 0
        ratios = load(scratch, line) * load(scratch, schur + i * WIDTH) * filled(scratch, 1 / pivot)
        for row in range(WIDTH):
            at = (triangle if row <= i else schur) + row * WIDTH
            store(scratch, at, fma(spread(scratch, at + i), ratios, load(scratch, at)))
    for row in range(WIDTH):
        lanes = load(scratch, triangle + row * WIDTH) * load(scratch, line + WIDTH)
        store(scratch, triangle + row * WIDTH, lanes)
        store(factor, panel + (size + row) * WIDTH, filled(factor, 0) - lanes)
    _clear(factor, panel, size)
    _times(factor, panel, scratch, solved, scratch, triangle, size, np.intp(WIDTH))


@subroutine
def apply_inverse(factor: Array, size: int, vector: Array, scratch: Array) -> None:
    """Overwrite the first `size` entries of `vector` with the inverse times them."""
    _clear(scratch, np.intp(0), size)
    panel = 0
    for rows in range(WIDTH, size + 1, WIDTH):
        s0 = s1 = s2 = s3 = filled(factor, 0)
        for j in range(0, rows, 4):
            at = panel + j * WIDTH
            s0 = fma(spread(vector, j), load(factor, at), s0)
            s1 = fma(spread(vector, j + 1), load(factor, at + WIDTH), s1)
            s2 = fma(spread(vector, j + 2), load(factor, at + 2 * WIDTH), s2)
            s3 = fma(spread(vector, j + 3), load(factor, at + 3 * WIDTH), s3)
        half = (s0 + s1) + (s2 + s3)
        for at in range(0, rows * WIDTH, WIDTH):
            store(scratch, at, fma(load(factor, panel + at), half, load(scratch, at)))
        panel += rows * WIDTH
    for j in range(0, size, WIDTH):
        store(vector, j, row_sums(scratch, j * WIDTH))
