"""From training rows to an engine, and to the engines of the folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs

from fusionkit._typing import Array
from fusionkit.engine.atoms import AtomLearner, Atoms
from fusionkit.engine.context import FitContext, Fold
from fusionkit.engine.dictionary import Dictionary, Samples
from fusionkit.engine.engine import Engine, check_pair
from fusionkit.engine.tasks import spread
from fusionkit.estimators.recipes import Recipe
from fusionkit.estimators.training import Training
from fusionkit.estimators.transforms import Preprocessor
from fusionkit.interfaces import Prior, Solver, Weighter


@attrs.frozen(eq=False)
class Blueprint:
    """The unfitted parts of an engine."""

    recipes: Sequence[Recipe]
    prior: Prior
    weighter: Weighter
    solver: Solver
    alpha: float
    tol: float
    occlusion: float | None = None
    learner: AtomLearner | None = None
    n_jobs: int | None = None

    def build(self, training: Training) -> tuple[Preprocessor, Engine, FitContext]:
        """Fit all but the weighter. The context makes its folds only if they are asked for."""
        preprocessor, dictionary = self._prepare(training)
        return preprocessor, *self.build_on(training, preprocessor, dictionary)

    def build_on(
        self, training: Training, preprocessor: Preprocessor, dictionary: Dictionary
    ) -> tuple[Engine, FitContext]:
        """`build`, given the preprocessed rows."""
        made: list[Sequence[Fold]] = []

        def folds() -> Sequence[Fold]:
            if not made:
                # Whitening reads the labels, so each fold then needs its own Gram matrices.
                supervised = any(recipe.whiten for recipe in self.recipes)
                shared = None if supervised else (preprocessor, dictionary)
                tasks = [(training, kept, rows, shared) for kept, rows in training.splits()]
                made.append(spread(self._fold, tasks, self.n_jobs, "Preparing folds"))
            return made[0]

        return self._engine(training, dictionary, folds)

    def _prepare(self, training: Training) -> tuple[Preprocessor, Dictionary]:
        preprocessor = training.preprocessor(self.recipes)
        return preprocessor, Dictionary(
            preprocessor.transform(training.batch), preprocessor.kernels
        )

    def _fold(
        self,
        training: Training,
        kept: Array,
        rows: Array,
        shared: tuple[Preprocessor, Dictionary] | None,
    ) -> Fold:
        rest = training[kept]
        preprocessor, dictionary = (
            (shared[0], shared[1].subset(kept)) if shared else self._prepare(rest)
        )
        engine, _ = self._engine(rest, dictionary, tuple)
        samples = preprocessor.transform(training.batch[rows])
        return Fold(rows, training.labels[rows], samples, engine, kept)

    def _engine(
        self, training: Training, dictionary: Dictionary, folds: Callable[[], Sequence[Fold]]
    ) -> tuple[Engine, FitContext]:
        atoms = Atoms(dictionary, training.labels, len(training.classes))
        parts = self.prior, self.weighter, self.solver, self.alpha, self.tol, self.occlusion
        engine = Engine(atoms, *parts)
        readings = Samples(training.batch.matrices, training.batch.present)
        context = FitContext(training.names, dictionary, atoms.labels, folds, readings, self.n_jobs)
        if self.learner is not None:
            atoms = self.learner.learn(engine, context)
            context = attrs.evolve(context, dictionary=atoms.dictionary, labels=atoms.labels)
        prior, solver = self.prior.fit(context), self.solver.fit(context)
        check_pair(solver, prior)
        return attrs.evolve(engine, atoms=atoms, prior=prior, solver=solver), context
