"""Quality weights that find noisy, dead, drifting and swapped modalities."""

from typing import Any, ClassVar, Literal, Self

import attrs
import numpy as np

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.weighters.agreement import Agreement, Opinions
from fusionkit_plugins.weighters.typicality import Columns, Ranges, columns_of, reading_signs, signs


@attrs.frozen(kw_only=True)
class Consensus(fk.Weighter):
    """Weighs each modality by the probability that it is healthy.

    A reading is suspect if it is unlike the training readings (too flat, too large, shifted, or
    far from every atom), or if it disagrees with the other modalities about the class and about
    which training rows it resembles. Both tests are calibrated on held-out rows. Where no row can
    be held out, the weights are even.

    Parameters
    ----------
    swap_rate : float
        The prior probability that a normal-looking reading is wrong. Higher values overrule a
        dissenting modality sooner.
    health : dict, optional
        The calibration, as plain arrays so that it can be saved. Fitting sets it.
    """

    swap_rate: float = attrs.field(default=0.1, validator=fk.validators.number(0, 0.9, above=True))
    health: Any = attrs.field(default=None, repr=False, eq=False)
    acts_on: ClassVar[Literal["coding", "decision", "penalty"]] = "decision"

    def fit(self, context: fk.FitContext) -> Self:
        if len(context.names) == 1 or not context.folds or context.training is None:
            return attrs.evolve(self, health=None)
        seen = []
        folds: list[Any] = []
        for fold in context.folds:
            columns, atoms = columns_of(context.training[fold.kept]), fold.engine.atoms
            parts = []
            for batch in fold.batches():
                problem = fk.Problem.of(atoms.dictionary, batch, fold.engine.alpha)
                seen.append(signs(columns, problem))
                parts.append((*_scores_and_profiles(atoms, problem), batch.present))
            folds.append(tuple(map(np.concatenate, zip(*parts, strict=True))))
        labels = np.concatenate([fold.labels for fold in context.folds])
        ranges = Ranges.of(np.concatenate(seen), np.concatenate([fold[2] for fold in folds]))
        agreement = Agreement.of(folds, labels, self.swap_rate, context.names)
        health = {
            "columns": [attrs.asdict(columns) for columns in columns_of(context.training)],
            "ranges": attrs.asdict(ranges),
            "agreement": attrs.asdict(agreement),
        }
        return attrs.evolve(self, health=health).enrolled(context)

    def enrolled(self, context: fk.FitContext) -> Self:
        """With the usual readings of every class, new ones too, counted as normal."""
        health, training, labels = self.health, context.training, context.training_labels
        if health is None or training is None or labels is None:
            return self
        columns, ranges, _ = self._parts()
        ranges = ranges.covering(reading_signs(columns, training), training.present, labels)
        return attrs.evolve(self, health=health | {"ranges": attrs.asdict(ranges)})

    def weigh(self, state: fk.State) -> Array:
        if self.health is None:
            return np.ones_like(state.weights)
        problem, (columns, ranges, agreement) = state.problem, self._parts()
        opinions = Opinions.of(*_scores_and_profiles(state.atoms, problem), problem.weights)
        odds = ranges.fault_odds(signs(columns, problem))
        return np.exp(-np.logaddexp(0, agreement.fault_odds(opinions, odds)))

    def _parts(self) -> tuple[list[Columns], Ranges, Agreement]:
        columns = [Columns(**each) for each in self.health["columns"]]
        return columns, Ranges(**self.health["ranges"]), Agreement(**self.health["agreement"])


def _scores_and_profiles(atoms: fk.Atoms, problem: fk.Problem) -> tuple[Array, Array]:
    ridge = atoms.dictionary.ridge(atoms.labels, atoms.n_classes)
    similarities = ridge.similarities(problem.correlations, problem.samples.present)
    return ridge.own_scores(similarities), ridge.profiles(similarities).transpose(1, 0, 2)
