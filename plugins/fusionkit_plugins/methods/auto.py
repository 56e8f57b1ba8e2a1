"""The method to pick."""

from typing import Any

import fusionkit as fk


def auto() -> Any:
    """Tunes itself on the training data, finds failed modalities, and gives calibrated odds."""
    return fk.AutoFusionClassifier()
