"""Predicting on Dask arrays and frames, one partition at a time."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def accepts_dask(method: Method) -> Method:
    """Let an estimator's ``method(X)`` take Dask input, for which its result is lazy too."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if "dask" not in sys.modules or not _holds_dask(X):
            return method(self, X, *args, **kwargs)
        if any(value is not None for value in (*args, *kwargs.values())):
            raise ValueError(f"With Dask input, {method.__name__} takes X alone.")
        from fusionkit.estimators.lazy import lazily

        return lazily(self, method.__name__, X)

    return cast(Method, dispatch)


def _holds_dask(X: Any) -> bool:
    parts = X.values() if isinstance(X, Mapping) else X if isinstance(X, list | tuple) else [X]
    return any(hasattr(part, "__dask_graph__") for part in parts)
