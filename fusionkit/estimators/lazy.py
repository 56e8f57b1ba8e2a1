"""Dask graphs that apply a fitted model to each partition."""

from __future__ import annotations

import hashlib
import operator
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import cloudpickle
import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from fusionkit.engine.codes import Codes
from fusionkit.estimators.explanation import Explanation
from fusionkit.views import Views


def shipped(model: Any) -> Any:
    """A snapshot of `model` as one task, so that each worker receives it once.

    Unlike scattered data, a task can be run again when the worker that held it dies.
    """
    packed = cloudpickle.dumps(model)
    key = f"fusionkit-model-{hashlib.sha256(packed).hexdigest()}"
    return dask.delayed(cloudpickle.loads)(packed, dask_key_name=key)


def lazily(model: Any, method: str, X: Any) -> Any:
    """``model.method(X)`` as a Dask array, or as a `LazyExplanation`."""
    check_is_fitted(model)
    layout = model.layout_
    row = Views(
        {
            n: np.ones((1, w)) if w else None
            for n, w in zip(layout.names, layout.widths, strict=True)
        }
    )
    with warnings.catch_warnings(action="ignore"):
        example = getattr(model, method)(row)  # tells the result's type and width
    if not isinstance(example, np.ndarray | Explanation):
        raise ValueError(
            f"With Dask input, {method} must give one array, not {type(example).__name__}."
        )
    blocks, sizes, index = _partitions(X)
    remote, run = shipped(model), dask.delayed(_run, name=f"fusionkit-{method}")
    starts = np.cumsum([0, *sizes[:-1]])
    parts = [run(remote, method, b, row, at) for b, at in zip(blocks, starts, strict=True)]
    if isinstance(example, Explanation):
        return LazyExplanation(parts, sizes, example, index)
    return _stacked(parts, sizes, example)


@attrs.frozen(eq=False, repr=False)
class LazyExplanation:
    """What `explain` returns for Dask input: the arrays of `Explanation`, as Dask arrays."""

    _parts: Sequence[Any]
    _sizes: Sequence[float]
    _example: Explanation
    _frame: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("codes", "index"):
            raise AttributeError(f"{name} is not available lazily. Call compute() first.")
        example = getattr(self._example, name)
        if name in ("names", "classes"):
            return example
        pick = dask.delayed(operator.attrgetter(name), pure=True)
        return _stacked([pick(part) for part in self._parts], self._sizes, example)

    def to_frame(self) -> Any:
        """`Explanation.to_frame` as a Dask frame, with the input's index or row numbers."""
        import dask.dataframe as dd

        meta = self._example.to_frame()[:0]
        if self._frame is not None:
            meta.index = self._frame._meta.index
        frames = [dask.delayed(_to_frame)(part, meta) for part in self._parts]
        known = self._frame is not None and self._frame.known_divisions
        return dd.from_delayed(frames, meta, self._frame.divisions if known else None)

    def compute(self, **options: Any) -> Explanation:
        """The whole `Explanation`, in this process's memory."""
        parts = dask.compute(*self._parts, **options)
        codes = Codes.concatenate([part.codes for part in parts])
        joined: dict[str, Any] = {"codes": codes, "index": None}
        if self._frame is not None:
            joined["index"] = parts[0].index.append([part.index for part in parts[1:]])
        for name, first in attrs.asdict(parts[0], recurse=False).items():
            if isinstance(first, np.ndarray) and name != "classes":
                join = np.ma.concatenate if np.ma.isMaskedArray(first) else np.concatenate
                joined[name] = join([getattr(part, name) for part in parts])
        return attrs.evolve(parts[0], **joined)


def _partitions(X: Any) -> tuple[list[Any], Sequence[float], Any]:
    """Delayed pieces shaped like `X`, their lengths (NaN if unknown), and the first frame."""
    many = isinstance(X, Mapping | list | tuple)
    given = dict(X) if isinstance(X, Mapping) else dict(enumerate(X if many else [X]))
    held = {name: data for name, data in given.items() if data is not None}
    frames = [data for data in held.values() if hasattr(data, "divisions")]
    if frames and len(frames) < len(held):
        raise ValueError("Give every modality as a Dask frame, or every one as an array.")
    pieces, sizes = _frame_pieces(held) if frames else _array_pieces(held)
    for name, own in pieces.items():
        if len(own) != len(sizes):
            raise ValueError(
                f"Modality {name!r} has {len(own)} partitions, but the first has {len(sizes)}. "
                "Call set_index on frames, or compute_chunk_sizes on arrays, so that their rows "
                "can be matched."
            )
    blocks: list[Any] = []
    for place in range(len(sizes)):
        block = {name: pieces[name][place] if name in held else None for name in given}
        blocks.append(block if isinstance(X, Mapping) else [*block.values()] if many else block[0])
    return blocks, sizes, frames[0] if frames else None


def _frame_pieces(frames: dict[Any, Any]) -> tuple[dict[Any, Any], Sequence[float]]:
    first = next(iter(frames.values()))
    if all(frame.known_divisions for frame in frames.values()):
        for name, frame in frames.items():
            ends = [(each.divisions[0], each.divisions[-1]) for each in (frame, first)]
            if ends[0] != ends[1]:
                raise ValueError(
                    f"Modality {name!r} has the rows {ends[0]}, but the first has {ends[1]}. "
                    "Reindex the frames alike; an all-NaN row is a missing modality."
                )
        frames = {name: f.repartition(divisions=first.divisions) for name, f in frames.items()}
    pieces = {name: frame.to_delayed() for name, frame in frames.items()}
    return pieces, [np.nan] * len(next(iter(pieces.values())))


def _array_pieces(given: dict[Any, Any]) -> tuple[dict[Any, Any], Sequence[float]]:
    sizes = next(data for data in given.values() if isinstance(data, da.Array)).chunks[0]
    pieces = {}
    for name, data in given.items():
        array = da.asarray(data)
        if array.ndim != 2 or abs(array.shape[0] - sum(sizes)) > 0:
            raise ValueError(
                f"Modality {name!r} has shape {array.shape}, but needs two axes and a row for "
                f"each of the {sum(sizes)} samples, all NaN where it is missing."
            )
        rows = {} if np.isnan(array.shape[0] + sum(sizes)) else {0: sizes}
        pieces[name] = array.rechunk(rows | {1: -1}).to_delayed().ravel()
    return pieces, sizes


def _run(model: Any, method: str, block: Any, row: Views, start: float) -> Any:
    many = isinstance(block, dict | list)
    tables = [*block.values()] if isinstance(block, dict) else block if many else [block]
    tables = [table for table in tables if table is not None]
    if not any(table.shape[0] for table in tables):
        result = _without_rows(getattr(model, method)(row))
    else:
        try:
            result = getattr(model, method)(block if many else _by_prefix(model, block))
        except ValueError as error:
            error.add_note(f"Rows are counted within a partition, which starts at row {start}.")
            raise
    if not isinstance(result, Explanation):
        return result
    import pandas as pd

    numbers = None if np.isnan(start) else pd.RangeIndex(start, start + len(result.labels))
    own = result.index if result.index is not None else getattr(tables[0], "index", numbers)
    return attrs.evolve(result, index=own)


def _by_prefix(model: Any, table: Any) -> Any:
    """A frame of ``modality.feature`` columns by modality, unless the model cuts it itself."""
    if hasattr(model, "feature_names_in_") or getattr(model, "modalities", None) is not None:
        return table
    found: dict[str, dict[str, str]] = {}
    for header in map(str, getattr(table, "columns", ())):
        known = (name for name in model.layout_.names if header.startswith(f"{name}."))
        if "." in header:
            name = max(known, key=len, default=header.partition(".")[0])
            whole = header in model.layout_.columns.get(name, ())
            found.setdefault(name, {})[header] = header if whole else header[len(name) + 1 :]
    return {name: table[[*c]].rename(columns=c) for name, c in found.items()} or table


def _without_rows(result: Any) -> Any:
    if not isinstance(result, Explanation):
        return result[:0]
    fields = attrs.asdict(result, recurse=False).items()
    rows: Any = {k: v[:0] for k, v in fields if isinstance(v, np.ndarray | Codes)}
    return attrs.evolve(result, **rows | {"classes": result.classes})


def _to_frame(part: Explanation, meta: Any) -> Any:
    return part.to_frame().astype(meta.dtypes)


def _stacked(parts: Sequence[Any], sizes: Sequence[float], example: Any) -> Any:
    return da.concatenate(
        [
            da.from_delayed(part, (size, *example.shape[1:]), meta=example[:0])
            for part, size in zip(parts, sizes, strict=True)
        ]
    )
