"""From class positions to the labels that `predict` returns."""

from __future__ import annotations

from typing import Any

import numpy as np

from fusionkit._typing import Array


def with_rejections(classes: Array, best: Array, rejected: Array, reject_label: Any) -> Array:
    """``classes[best]``, with any `reject_label` in the rejected rows. Labels keep their type."""
    if reject_label is None:
        return classes[best]
    alike = isinstance(reject_label, str) == (classes.dtype.kind == "U")
    choices = np.append(
        classes.astype(classes.dtype if alike else object),
        np.array(reject_label, dtype=None if alike else object),
    )
    return choices[np.where(rejected, -1, best)]
