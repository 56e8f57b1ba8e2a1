"""The sparse-representation classifiers of Bahrampour et al. (2014)."""

from typing import Any

from fusionkit_plugins.methods.preset import preset


def src() -> Any:
    """Sparse representation: each modality is coded alone, and the residuals are summed."""
    return preset("l1", "uniform")


def jsrc() -> Any:
    """Joint sparse representation: all modalities use the same atoms."""
    return preset("joint", "uniform")


def jsrc_w() -> Any:
    """JSRC with possibilistic quality weights."""
    return preset("joint", "possibilistic")


def mtsrc() -> Any:
    """Tree-structured sparse representation: related modalities share atoms."""
    return preset("tree", "uniform")


def mtsrc_w() -> Any:
    """MTSRC with possibilistic quality weights."""
    return preset("tree", "possibilistic")
