"""scikit-learn parameters for estimators that hold frozen components."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from fusionkit.messages import unknown


class ComponentEstimator(BaseEstimator):
    """Sets ``prior__...`` keys by replacing the component, so shared ones never change."""

    _makers: ClassVar[dict[str, Callable[..., Any]]] = {}
    """For each component parameter, a function of its value and the nested parameters."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones included, whether a component is a name or an instance."""
        own = self.get_params(deep=False) if params else {}
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        plain = {}
        for key, value in params.items():
            owner, _, name = key.partition("__")
            if owner not in own:
                raise ValueError(unknown(f"{type(self).__name__} parameter", owner, own))
            if name and owner in self._makers:
                nested[owner][name] = value
            else:
                plain[key] = value
        for owner, changes in nested.items():
            plain[owner] = self._makers[owner](plain.get(owner, own[owner]), **changes)
        return super().set_params(**plain)
