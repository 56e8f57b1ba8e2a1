"""The five hooks through which every component arrives, built-in or not.

Each returns ``{name: class or factory}``. The text ``"module:attribute"`` may stand for either,
and is imported on first use.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import pluggy

hookspec = pluggy.HookspecMarker("fusionkit")
hookimpl = pluggy.HookimplMarker("fusionkit")

Offer: TypeAlias = Mapping[str, Callable[..., Any] | str] | None


@hookspec
def fusionkit_priors() -> Offer:
    """Subclasses of `Prior`, or functions that make them."""


@hookspec
def fusionkit_solvers() -> Offer:
    """Subclasses of `Solver`, or functions that make them."""


@hookspec
def fusionkit_weighters() -> Offer:
    """Subclasses of `Weighter`, or functions that make them."""


@hookspec
def fusionkit_projections() -> Offer:
    """Subclasses of `Projection`, or functions that make them."""


@hookspec
def fusionkit_methods() -> Offer:
    """Functions of no arguments that return an unfitted scikit-learn classifier."""
