"""Projections for feature fusion. Each is also a method, with cosine nearest neighbour."""

import functools
from collections.abc import Callable
from typing import Any

import fusionkit as fk

TARGETS = {
    "femcc": "fractional:FEMCC",
    "mcca": "canonical:MCCA",
    "cca": "canonical:CCA",
    "pls": "canonical:PLS",
    "gcca": "discriminant:GCCA",
    "dca": "discriminant:DCA",
    "micca": "integrated:MICCA",
    "dmicc": "integrated:DMICC",
    "mca": "tensor:MCA",
    "mffsl": "shared:MFFSL",
    "serial": "stacking:Serial",
    "parallel": "stacking:Parallel",
}


@fk.hookimpl
def fusionkit_projections() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in TARGETS.items()}


@fk.hookimpl
def fusionkit_methods() -> dict[str, Callable[[], Any]]:
    return {name: functools.partial(_nearest_neighbour, name) for name in TARGETS}


def _nearest_neighbour(projection: str) -> Any:
    return fk.FusedNeighborClassifier(projection)
