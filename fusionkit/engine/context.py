"""What a component may learn from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from fusionkit._typing import Array
from fusionkit.engine.dictionary import Dictionary, Samples

if TYPE_CHECKING:
    from fusionkit.engine.engine import Engine
    from fusionkit.engine.state import State


@attrs.frozen(eq=False)
class Fold:
    """Training rows that were held out, and an engine built without them."""

    rows: Array
    labels: Array
    samples: Samples
    engine: Engine


@attrs.frozen(eq=False)
class HeldOut:
    """Training rows, each coded by a dictionary that lacks it. `states` has one per fold."""

    rows: Array
    labels: Array
    states: Sequence[State]

    def stack(self, name: str) -> Array:
        """One attribute of `State`, such as "residuals", over all the rows."""
        return np.concatenate([getattr(state, name) for state in self.states])


@attrs.frozen(eq=False, slots=False)
class FitContext:
    """The training data, as `Component.fit` sees it.

    Attributes
    ----------
    names : tuple of str
        The modalities' names.
    dictionary : Dictionary or None
        The atoms. None under `encode`, where nothing is learned.
    labels : ndarray of shape (N,) or None
        Each atom's class, from 0. None under `encode`.
    """

    names: tuple[str, ...]
    dictionary: Dictionary | None = None
    labels: Array | None = None
    make_folds: Callable[[], Sequence[Fold]] = tuple

    @cached_property
    def folds(self) -> Sequence[Fold]:
        """The folds; none where nothing can be held out."""
        return self.make_folds()

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The first coding of held-out rows, or None where nothing can be held out."""
        return self.code_held_out()

    def code_held_out(self, **changes: Any) -> HeldOut | None:
        """`held_out` with some of the engine's fields changed, such as `prior` or `alpha`."""
        if not self.folds:
            return None
        return HeldOut(
            np.concatenate([fold.rows for fold in self.folds]),
            np.concatenate([fold.labels for fold in self.folds]),
            [attrs.evolve(fold.engine, **changes).code(fold.samples) for fold in self.folds],
        )
