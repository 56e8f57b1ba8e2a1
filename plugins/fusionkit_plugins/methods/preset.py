"""What the papers' methods have in common."""

from typing import Any

import fusionkit as fk


def preset(prior: str | fk.Prior, weighter: str | fk.Weighter, **params: Any) -> Any:
    """A classifier that scales rows to unit length, and picks the least weighted residual."""
    plain = fk.FusionClassifier(prior, weighter, preprocessing="unit", decision="residual")
    return plain.set_params(**{"alpha": 0.01} | params)
