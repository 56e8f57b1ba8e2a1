"""Several modalities of the same samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from fusionkit._typing import Array, Matrix
from fusionkit.memory import require_memory
from fusionkit.messages import unknown


class Views:
    """One matrix per modality, whose rows are the same samples.

    Indexing by rows gives `Views`, so scikit-learn's splitters and searches take it as `X`.
    Indexing by name gives that modality's matrix. Arrays are neither copied nor changed.

    Parameters
    ----------
    modalities : mapping or sequence
        Arrays, SciPy sparse matrices, or pandas or polars frames, by name. Those of a sequence
        are named ``view0``, ``view1``, ... and are matched to a fitted model by position.
        ``None`` is a modality that is absent from every row. The rows of pandas frames are
        matched by index, in the order of the first frame.

    Attributes
    ----------
    names : tuple of str
        The modalities' names.
    named : bool
        Whether the names were given.
    columns : dict
        The column names of each modality that came as a frame.
    index : pandas.Index or None
        The row labels, if pandas frames gave any.
    positions : ndarray or None
        For rows taken from other `Views`, where they stood there.
    """

    def __init__(self, modalities: Mapping[str, Any] | Sequence[Any]) -> None:
        if not isinstance(modalities, Mapping | list | tuple):
            raise TypeError(
                f"Views takes a dict or a list of matrices, not {type(modalities).__name__}."
            )
        self.named = isinstance(modalities, Mapping)
        if isinstance(modalities, Mapping):
            given = {str(name): data for name, data in modalities.items()}
        else:
            given = {f"view{position}": data for position, data in enumerate(modalities)}
        if len(given) != len(modalities):
            raise ValueError(f"Modality names must differ as text, unlike {list(modalities)}.")

        self.index: Any = next((data.index for data in given.values() if _is_pandas(data)), None)
        self.columns: dict[str, tuple[str, ...]] = {
            name: tuple(map(str, data.columns))
            for name, data in given.items()
            if hasattr(data, "columns")
        }
        self._matrices: dict[str, Matrix] = {
            name: None if data is None else _matrix(name, _in_order(name, data, self.index))
            for name, data in given.items()
        }
        self._n_rows = _common_length(self._matrices)
        self._taken: range | Array | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._matrices)

    @property
    def positions(self) -> Array | None:
        return None if self._taken is None else np.asarray(self._taken)

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of columns in each modality; 0 in an absent one."""
        return tuple(0 if matrix is None else matrix.shape[1] for matrix in self.values())

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and columns over all modalities."""
        return self._n_rows, sum(self.widths)

    def values(self) -> list[Matrix]:
        """The matrices, in order."""
        return list(self._matrices.values())

    def items(self) -> list[tuple[str, Matrix]]:
        """Each name with its matrix."""
        return list(self._matrices.items())

    def replace(self, matrices: Mapping[str, Matrix]) -> Views:
        """A copy in which the given modalities hold other values for the same rows."""
        for name in matrices:
            self[name]
        if self.index is not None:
            matrices = {name: _in_order(name, data, self.index) for name, data in matrices.items()}
        out = Views({**self._matrices, **matrices})
        out.named, out.index, out._taken = self.named, self.index, self._taken
        widths = dict(zip(out.names, out.widths, strict=True))
        out.columns = {k: v for k, v in self.columns.items() if len(v) == widths[k]} | out.columns
        return out

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, str):
            if rows not in self._matrices:
                raise KeyError(unknown("modality", rows, self.names))
            return self._matrices[rows]
        if isinstance(rows, tuple):  # scikit-learn asks for X[rows, ...]
            if rows[1:] not in [(Ellipsis,), (slice(None),)]:
                raise IndexError("Views are indexed by rows, or by one modality's name.")
            rows = rows[0]
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else np.zeros(0, int)
        out = object.__new__(Views)
        out.named, out.columns = self.named, self.columns
        out.index = None if self.index is None else self.index[rows]
        out._matrices = {k: None if v is None else v[rows] for k, v in self._matrices.items()}
        out._n_rows = _common_length(out._matrices)
        out._taken = _subset(range(len(self)) if self._taken is None else self._taken, rows)
        return out

    def __repr__(self) -> str:
        widths = ", ".join(f"{k}: {w}" for k, w in zip(self.names, self.widths, strict=True))
        return f"Views({len(self)} rows; {widths})"


@attrs.frozen(eq=False)
class Batch:
    """Checked rows, ready for arithmetic.

    Attributes
    ----------
    matrices : list
        One float64 matrix per modality, dense or CSR, zero where the modality is missing.
        One whose width is unknown has one column.
        They may share memory with the user's input, so they must not be written to.
    observed : ndarray of shape (n, S)
        False where the modality is absent or its row is all NaN.
    peaks : ndarray of shape (n, S)
        The largest magnitude in each row.
    """

    matrices: list[Matrix]
    observed: Array
    peaks: Array

    @classmethod
    def of(cls, views: Views, widths: Sequence[int] | None = None, first_row: int = 0) -> Batch:
        """Check `views`. `widths` sizes absent modalities; `first_row` numbers rows in errors."""
        entries = sum(matrix.size for matrix in views.values() if matrix is not None)
        require_memory(8 * entries, f"Holding {len(views):,} rows", "Use fewer rows or features.")
        matrices, peaks = [], np.full((len(views), len(views.names)), np.nan)
        for s, (name, matrix) in enumerate(views.items()):
            if matrix is None:
                matrices.append(np.zeros((len(views), (widths and widths[s]) or 1)))
            else:
                matrix, peaks[:, s] = _checked(name, matrix, first_row)
                matrices.append(matrix)
        observed = ~np.isnan(peaks)
        return cls(matrices, observed, np.where(observed, peaks, 0.0))

    @property
    def present(self) -> Array:
        """(n, S): observed, and not all zero."""
        return self.peaks > 0

    def __len__(self) -> int:
        return len(self.observed)

    def __getitem__(self, rows: Any) -> Batch:
        return Batch([m[rows] for m in self.matrices], self.observed[rows], self.peaks[rows])


def _checked(name: str, matrix: Matrix, first_row: int) -> tuple[Matrix, Array]:
    """The matrix as float64 with its all-NaN rows zeroed, and row peaks that are NaN there."""
    if sparse.issparse(matrix):
        matrix = matrix.astype(float)
        matrix.sum_duplicates()
        peaks = abs(matrix).max(axis=1).toarray().ravel()
    else:
        matrix = np.asarray(matrix, dtype=float)
        peaks = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    suspect = ~np.isfinite(peaks)
    if not suspect.any():
        return matrix, peaks

    rows = np.flatnonzero(suspect)
    values = matrix[rows].toarray() if sparse.issparse(matrix) else matrix[rows]
    scattered = np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(scattered):
        row = values[scattered[0]]
        column = np.flatnonzero(~np.isfinite(row))[0]
        raise ValueError(
            f"Modality {name!r} has {'NaN' if np.isnan(row[column]) else 'inf'} in row "
            f"{first_row + rows[scattered[0]]}, column {column}. Impute the value, or set the "
            "modality's whole row to NaN to leave it out for that sample."
        )
    if sparse.issparse(matrix):
        matrix.data = np.nan_to_num(matrix.data)
        return matrix, peaks
    return np.where(suspect[:, None], 0.0, matrix), peaks


def _subset(positions: range | Array, rows: Any) -> Any:
    """``positions[rows]``. A range is never spelled out, since it may be very long."""
    if isinstance(positions, range) and not isinstance(rows, slice):
        numbers = np.flatnonzero(rows) if rows.dtype == bool else rows % max(len(positions), 1)
        return positions.start + positions.step * numbers
    return positions[rows]


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _in_order(name: str, data: Any, index: Any) -> Any:
    """A pandas frame's rows in the order of `index`."""
    if not _is_pandas(data) or data.index.equals(index):
        return data
    for labels in (index, data.index):
        if not labels.is_unique:
            raise ValueError(
                f"Modality {name!r} cannot be matched by index: row "
                f"{labels[labels.duplicated()][0]!r} occurs twice. Give each sample its own label."
            )
    unmatched = index.symmetric_difference(data.index, sort=False)
    if len(unmatched):
        raise ValueError(
            f"Modality {name!r} and the first frame have different rows: {unmatched[0]!r} is in "
            "only one. Reindex the frames alike; an all-NaN row is a missing modality."
        )
    return data.reindex(index)


def _matrix(name: str, data: Any) -> Matrix:
    if sparse.issparse(data):
        matrix = sparse.csr_array(data)
    else:
        try:
            matrix = _numbers(data)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Modality {name!r} is not a table of numbers ({error}). Encode or drop its text."
            ) from None
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"Modality {name!r} holds {matrix.dtype}. Convert it to real numbers.")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(
            f"Modality {name!r} has shape {matrix.shape}, but needs a row per sample and at least "
            "one column. Reshape it with .reshape(n_samples, -1)."
        )
    return matrix


def _numbers(data: Any) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.dtype.kind not in "OSU":
        return array
    return (
        data.astype("Float64").to_numpy(float, na_value=np.nan)
        if _is_pandas(data)
        else (array.astype(float))
    )


def _common_length(matrices: Mapping[str, Matrix]) -> int:
    lengths = {name: matrix.shape[0] for name, matrix in matrices.items() if matrix is not None}
    if not lengths:
        raise ValueError("Views needs at least one modality that holds data.")
    first, expected = next(iter(lengths.items()))
    for name, length in lengths.items():
        if length != expected:
            raise ValueError(
                f"Modality {name!r} has {length} rows, but {first!r} has {expected}. Give every "
                "modality a row for each sample, all NaN where it is missing."
            )
    return expected
