"""The small, seeded data on which components are tried."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from fusionkit._typing import Array
from fusionkit.engine.context import FitContext
from fusionkit.engine.dictionary import Samples
from fusionkit.engine.engine import Engine
from fusionkit.estimators.blueprint import Blueprint
from fusionkit.estimators.preprocessing import UNIT_ROWS
from fusionkit.estimators.training import Training
from fusionkit.registry import make_prior, make_solver, make_weighter
from fusionkit.views import Batch, Views

Modalities = int | Sequence[str]
N_CLASSES = 3
ALPHA = 0.05


def labelled(modalities: Modalities, n_rows: int, seed: int = 0) -> tuple[Views, Array]:
    """Noisy class centres. The centres are the same for every seed."""
    names = [f"view{s}" for s in range(modalities)] if isinstance(modalities, int) else modalities
    centres, noise = np.random.default_rng(0), np.random.default_rng([1, seed])
    y = np.arange(n_rows) % N_CLASSES
    views = {
        name: centres.normal(size=(N_CLASSES, 16 + s))[y] + noise.normal(0, 0.7, (n_rows, 16 + s))
        for s, name in enumerate(names)
    }
    return Views(views), y


@attrs.frozen(eq=False)
class Bench:
    """An engine over a few atoms, what `fit` may learn from them, and rows to code.

    Of several modalities, the last row of `samples` lacks the first. The row before it is noise
    in that modality, and the first row is a copy of an atom.
    """

    engine: Engine
    context: FitContext
    samples: Samples

    @classmethod
    def of(cls, modalities: Modalities, n_atoms: int = 12) -> Bench:
        training = Training.of(*labelled(modalities, n_atoms))
        recipes = UNIT_ROWS.recipes(training.batch, training.names)
        parts = make_prior("joint"), make_weighter("uniform"), make_solver("auto")
        preprocessor, engine, context = Blueprint(recipes, *parts, ALPHA, 1e-6).build(training)
        rows, _ = labelled(modalities, 5, seed=1)
        for matrix, atoms in zip(rows.values(), training.batch.matrices, strict=True):
            matrix[0] = atoms[0]
        if len(rows.names) > 1:
            first = rows.values()[0]
            first[-2], first[-1] = np.random.default_rng(2).normal(size=first.shape[1]), np.nan
        return cls(engine, context, preprocessor.transform(Batch.of(rows)))

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the samples' codes."""
        dictionary = self.engine.atoms.dictionary
        return len(self.samples), dictionary.n_atoms, dictionary.n_modalities

    def weights(self) -> Array:
        """Uneven (n, S) weights, which are zero where a modality is absent."""
        present = self.samples.present
        return present * np.random.default_rng(3).uniform(0.2, 1, present.shape)
