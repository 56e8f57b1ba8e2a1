"""What happens to rows before they are coded."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from fusionkit._typing import Array, Matrix
from fusionkit.engine.dictionary import Linear, Samples
from fusionkit.views import Batch

SAFE_TO_SQUARE = 1e-150, 1e150


@attrs.frozen
class UnitRows:
    """Scales each modality's row to unit length."""

    def transform(self, batch: Batch) -> Samples:
        pairs = zip(batch.matrices, batch.peaks.T, strict=True)
        return Samples([unit_rows(matrix, peaks) for matrix, peaks in pairs], batch.present)


def unit_rows(matrix: Matrix, peaks: Array) -> Matrix:
    """A copy with rows of unit length. `peaks` are the rows' largest magnitudes."""
    peaks = np.where(peaks > 0, peaks, 1)
    if np.any((peaks < SAFE_TO_SQUARE[0]) | (peaks > SAFE_TO_SQUARE[1])):
        matrix = _divide_rows(matrix, peaks)
    lengths = np.sqrt(Linear().diagonal(matrix))
    return _divide_rows(matrix, np.where(lengths > 0, lengths, 1))


def _divide_rows(matrix: Matrix, divisors: Array) -> Matrix:
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix / divisors[:, None])
    return np.divide(matrix, divisors[:, None], order="C")
