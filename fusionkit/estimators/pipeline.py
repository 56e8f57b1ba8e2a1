"""Running a fitted classifier's parts over new rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from fusionkit._typing import Array
from fusionkit.engine.codes import Codes
from fusionkit.engine.encode import checked_weights
from fusionkit.engine.engine import Engine, rows_per_batch, warn_unconverged
from fusionkit.engine.state import State
from fusionkit.estimators.decision import Decision
from fusionkit.estimators.inputs import per_row
from fusionkit.estimators.rejection import UNKNOWN, Rejection
from fusionkit.estimators.transforms import Preprocessor
from fusionkit.messages import unknown
from fusionkit.threads import map_batches
from fusionkit.views import Batch, Views

Parts = Callable[[State, Array, Array], Sequence[Array]]


@attrs.frozen(eq=False)
class Pipeline:
    """Preprocessing, coding and weighing, the decision, and rejection."""

    preprocessor: Preprocessor
    engine: Engine
    decision: Decision
    rejection: Rejection
    class_counts: Array
    widths: Sequence[int]
    n_jobs: int | None

    def gather(
        self, views: Views, quality: Any, parts: Parts, codes: list[Codes] | None = None
    ) -> list[Array]:
        """Run in batches, and join the arrays that ``parts(state, logits, reasons)`` gives.

        Each batch's codes are added to `codes`, if it is given.
        """
        scores = None if quality is None else quality_scores(quality, views)

        def work(rows: slice) -> tuple[slice, Codes, Sequence[Array]]:
            samples = self.preprocessor.transform(Batch.of(views[rows], self.widths, rows.start))
            state = self.engine.run(samples, 1.0 if scores is None else scores[rows])
            return rows, state.codes, parts(state, *self._decide(state))

        joined: list[Array] = []
        unconverged = 0
        most_rows = rows_per_batch(self.engine.atoms.dictionary)
        for rows, coded, arrays in map_batches(work, len(views), most_rows, self.n_jobs):
            joined = joined or [np.empty((len(views), *a.shape[1:]), a.dtype) for a in arrays]
            for whole, array in zip(joined, arrays, strict=True):
                whole[rows] = array
            unconverged += int(np.count_nonzero(~coded.converged))
            if codes is not None:
                codes.append(coded)
        warn_unconverged(unconverged, len(views))
        return joined

    def _decide(self, state: State) -> tuple[Array, Array]:
        logits = self.decision.logits(state)
        reasons = self.rejection.reasons(state, self.decision, logits)
        if reasons.any():
            logits[reasons > UNKNOWN] = np.log(np.maximum(self.class_counts, 1))
        if not self.class_counts.all():  # classes that partial_fit was only told of
            logits[:, self.class_counts == 0] = -np.inf
        return logits, reasons


def quality_scores(quality: Any, views: Views) -> Array:
    """The user's scores as (n, S), from an array, or from a mapping or frame by modality name."""
    if hasattr(quality, "columns"):
        quality = {str(name): quality[name] for name in quality.columns}
    elif hasattr(quality, "iloc"):
        quality = quality.to_dict()
    if isinstance(quality, Mapping):
        table = np.ones((len(views), len(views.names)))
        for name, scores in quality.items():
            if name not in views.names:
                raise ValueError(f"In quality: {unknown('modality', name, views.names)}")
            column = per_row(f"quality[{name!r}]", scores, views) if np.ndim(scores) else scores
            table[:, views.names.index(name)] = column
        quality = table
    scores = checked_weights("quality", quality, views)
    return scores / np.maximum(scores.max(axis=1, keepdims=True), np.finfo(float).tiny)
