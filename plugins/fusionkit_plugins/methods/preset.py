"""What the papers' methods have in common."""

from typing import Any

import fusionkit as fk


def preset(prior: str | fk.Prior, weighter: str | fk.Weighter, **params: Any) -> Any:
    """A classifier that scales rows to unit length, and picks the least weighted residual."""
    return fk.FusionClassifier(prior, weighter, alpha=0.01).set_params(**params)
