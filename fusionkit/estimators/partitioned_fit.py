"""Training data held in row-aligned Dask arrays or frames."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fusionkit._typing import Array
from fusionkit.estimators.inputs import ViewsInputMixin
from fusionkit.subspace.sources import DaskSource, stacked
from fusionkit.views import Views

Targets = Callable[[Any, Views], Array | None]


def is_partitioned(X: Any) -> bool:
    """Whether `X` is a Dask collection, or a dict or list that holds one."""
    return any(map(_is_dask, _tables(X)))


def partitioned_source(
    estimator: ViewsInputMixin, X: Any, y: Any, targets: Targets, reset: bool
) -> DaskSource:
    """Cut `X` and `y` at the same rows. With `reset`, the estimator remembers their layout."""
    import dask

    tables = [*_tables(X), y]
    pieces = [None if table is None else _pieces(table) for table in tables]
    [lengths] = dask.compute([piece and piece[1] for piece in pieces])
    edges = [None if each is None else np.cumsum([0, *each]).tolist() for each in lengths]
    totals = [each[-1] for each in edges if each]
    if len(set(totals)) > 1:
        raise ValueError(
            f"The modalities{'' if y is None else ' and y'} have different numbers of rows: "
            f"{totals}. Give each a row for every sample, all NaN where a modality is missing."
        )
    if not totals[0]:
        raise ValueError("X has no rows. Fitting needs at least one sample.")
    guide = next(each for table, each in zip(tables, edges, strict=True) if _is_dask(table))
    assert guide is not None

    def part(start: int, stop: int) -> tuple[Any, Any]:
        *cut, labels = (
            _between(piece[0], each, start, stop) if piece and each else None
            for piece, each in zip(pieces, edges, strict=True)
        )
        if isinstance(X, Mapping):
            return dict(zip(X, cut, strict=True)), labels
        return cut[0] if _is_dask(X) else cut, labels

    bounds = list(itertools.pairwise(sorted(set(guide))))
    first = dask.delayed(_first_row)(part(*bounds[0])[0]).compute()
    views = estimator._fit_views(first) if reset else estimator._match_views(first)
    read = dask.delayed(_Reader(estimator.modalities).fit(estimator).read)
    parts = [read(*part(start, stop), start, targets) for start, stop in bounds]
    is_sparse = any(map(sparse.issparse, views.values()))
    return DaskSource(totals[0], estimator.layout_.widths, is_sparse, parts)


class _Reader(ViewsInputMixin, BaseEstimator):
    """What a worker needs of an estimator to check its part as the estimator would."""

    def __init__(self, modalities: Any) -> None:
        self.modalities = modalities

    def fit(self, estimator: ViewsInputMixin) -> _Reader:
        kept = "layout_", "n_features_in_", "feature_names_in_"
        self.__dict__.update(
            {name: value for name, value in vars(estimator).items() if name in kept}
        )
        return self

    def read(self, X: Any, y: Any, start: int, targets: Targets) -> tuple[Views, Array | None, int]:
        views = self._match_views(X)
        labelled = views.index is not None and hasattr(y, "iloc")
        if labelled and not y.index.isin(views.index).all():
            raise ValueError(
                f"From row {start} on, the index of y is not that of X. Give both the same rows "
                "in the same order, or pass y as an array."
            )
        return views, targets(y, views), start


def _is_dask(table: Any) -> bool:
    return hasattr(table, "__dask_graph__")


def _tables(X: Any) -> Sequence[Any]:
    if isinstance(X, Mapping):
        return list(X.values())
    return X if isinstance(X, list | tuple) else [X]


def _pieces(table: Any) -> tuple[list[Any], list[Any]]:
    """Blocks of whole rows and their lengths, either of which may be delayed."""
    import dask

    if not _is_dask(table):
        table = table if hasattr(table, "shape") else np.asarray(table)
        return [table], [table.shape[0]]
    if hasattr(table, "chunks"):
        whole_rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
        blocks = list(whole_rows.to_delayed().ravel())
        if not np.isnan(table.shape[0]):
            return blocks, list(table.chunks[0])
    else:
        blocks = table.to_delayed()
    return blocks, [dask.delayed(len)(block) for block in blocks]


def _between(blocks: list[Any], edges: list[int], start: int, stop: int) -> Any:
    """Rows `start` to `stop`, delayed."""
    import dask

    cuts = [
        (dask.delayed(_slice) if _is_dask(block) else _slice)(
            block, max(start - low, 0), stop - low
        )
        for block, (low, high) in zip(blocks, itertools.pairwise(edges), strict=True)
        if max(low, start) < min(high, stop)
    ]
    return dask.delayed(_joined)(*cuts)


def _slice(table: Any, start: int, stop: int) -> Any:
    return getattr(table, "iloc", table)[start:stop]


def _joined(*blocks: Any) -> Any:
    if len(blocks) > 1 and hasattr(blocks[0], "iloc"):
        import pandas as pd

        return pd.concat(blocks)
    return stacked(blocks)


def _first_row(X: Any) -> Any:
    """Enough of a part to show its layout, labelled alike in every frame."""

    def head(table: Any) -> Any:
        row = None if table is None else _slice(table, 0, 1)
        return row.reset_index(drop=True) if hasattr(row, "iloc") else row  # type: ignore[union-attr]

    if isinstance(X, Mapping):
        return {name: head(table) for name, table in X.items()}
    return list(map(head, X)) if isinstance(X, list) else head(X)
