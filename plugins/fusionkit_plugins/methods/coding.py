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


def hsrc() -> Any:
    """Holistic sparse representation: one code for the stacked modalities."""
    return preset("shared", "uniform")


def jdsrc() -> Any:
    """Joint dynamic sparse representation: the modalities use the same few classes."""
    return preset("dynamic", "uniform")


def rcr() -> Any:
    """Relaxed collaborative representation: dense, similar codes with entropy weights."""
    return preset("relaxed", "entropy")


def smbr() -> Any:
    """JSRC with each modality's vote weighted by how concentrated its code is."""
    return preset("joint", "sci")


def smbr_e() -> Any:
    """SMBR with a sparse error term that absorbs occlusion."""
    return preset("joint", "sci", occlusion=0.01)
