"""The decision-level baselines of Bahrampour et al. (2014)."""

from typing import Any

import fusionkit as fk


def svm_sum() -> Any:
    """An RBF support vector machine for each modality, with their probabilities summed."""
    return fk.DecisionFusion("svm")


def slr_sum() -> Any:
    """Sparse logistic regression for each modality, with their probabilities summed."""
    return fk.DecisionFusion("slr")


def src_sum() -> Any:
    """Sparse representation for each modality, with their probabilities summed."""
    return fk.DecisionFusion("src", scale=None)
