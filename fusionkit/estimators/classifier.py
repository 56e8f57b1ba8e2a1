"""The classifier, which wires the engine's parts together."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fusionkit._typing import Array
from fusionkit.engine.atoms import AtomLearner, Atoms
from fusionkit.engine.codes import Codes
from fusionkit.engine.context import FitContext, Fold
from fusionkit.engine.dictionary import Dictionary, Samples
from fusionkit.engine.engine import Engine, check_pair, relative, rows_per_batch, warn_unconverged
from fusionkit.engine.problem import DEFAULT_TOL
from fusionkit.engine.state import State
from fusionkit.estimators.base import ComponentEstimator
from fusionkit.estimators.explanation import Explanation
from fusionkit.estimators.folds import held_out_rows
from fusionkit.estimators.inputs import ViewsInputMixin, class_labels
from fusionkit.estimators.preprocessing import UnitRows
from fusionkit.interfaces import Prior, Solver, Weighter
from fusionkit.memory import require_memory
from fusionkit.registry import make_prior, make_solver, make_weighter
from fusionkit.threads import map_batches
from fusionkit.validators import check_number
from fusionkit.views import Batch, Views

REASONS = np.array(["", "no modality", "empty code"])


class FusionClassifier(ViewsInputMixin, ClassifierMixin, ComponentEstimator):
    """Codes each sample over the training rows, and picks the class that explains it best.

    Parameters
    ----------
    prior, weighter, solver : str or instance
        See `available`. Their parameters are set as ``prior__groups`` and so on.
    alpha : float
        The strength of the prior; the paper's lambda.
    tol : float
        The relative duality gap at which coding stops.
    atoms : AtomLearner, optional
        Learns a small dictionary. By default the atoms are the training rows.
    occlusion : float, optional
        The l1 penalty on a sparse error in the features. By default there is no such term.
    reject_label : optional
        What `predict` gives a rejected row. By default, the best guess and a warning.
    modalities : mapping, optional
        Each modality's columns (names, positions or a slice) when `X` is one table.
    n_jobs : int, optional
        Threads. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray
    engine_ : Engine
        The atoms, and the fitted prior, weighter and solver.
    """

    _makers: ClassVar[dict[str, Callable[..., Any]]] = {
        "prior": make_prior,
        "weighter": make_weighter,
        "solver": make_solver,
        "atoms": AtomLearner.with_params,
    }

    def __init__(
        self,
        prior: str | Prior = "joint",
        weighter: str | Weighter = "uniform",
        solver: str | Solver = "auto",
        alpha: float = 0.01,
        *,
        tol: float = DEFAULT_TOL,
        atoms: AtomLearner | None = None,
        occlusion: float | None = None,
        reject_label: Any = None,
        modalities: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.prior = prior
        self.weighter = weighter
        self.solver = solver
        self.alpha = alpha
        self.tol = tol
        self.atoms = atoms
        self.occlusion = occlusion
        self.reject_label = reject_label
        self.modalities = modalities
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from `Views`, a dict or list of matrices, or one table."""
        check_number("alpha", self.alpha, above=True)
        check_number("tol", self.tol, above=True)
        views = self._fit_views(X)
        require_memory(
            16 * sum(matrix.size for matrix in views.values() if matrix is not None),
            f"A dictionary of {len(views):,} rows",
            "Fit on fewer rows or features.",
        )
        self.classes_, labels = np.unique(class_labels(y, views), return_inverse=True)
        self.class_counts_ = np.bincount(labels)
        self.preprocessor_ = UnitRows()
        samples = self.preprocessor_.transform(Batch.of(views))

        def folds() -> list[Fold]:
            made = []
            for rows in held_out_rows(labels):
                kept = np.delete(np.arange(len(labels)), rows)
                engine, _ = self._engine(samples[kept], labels[kept], tuple)
                made.append(Fold(rows, labels[rows], samples[rows], engine))
            return made

        engine, context = self._engine(samples, labels, folds)
        self.engine_ = attrs.evolve(engine, weighter=engine.weighter.fit(context))
        return self

    def _engine(
        self, samples: Samples, labels: Array, folds: Callable[[], Any]
    ) -> tuple[Engine, FitContext]:
        atoms = Atoms(Dictionary(samples), labels, len(self.classes_))
        parts = make_prior(self.prior), make_weighter(self.weighter), make_solver(self.solver)
        engine = Engine(atoms, *parts, self.alpha, self.tol, self.occlusion)
        context = FitContext(self.layout_.names, atoms.dictionary, labels, folds)
        if self.atoms is not None:
            atoms = self.atoms.learn(engine, context)
            context = FitContext(self.layout_.names, atoms.dictionary, atoms.labels, folds)
        prior, solver = engine.prior.fit(context), engine.solver.fit(context)
        check_pair(solver, prior)
        return attrs.evolve(engine, atoms=atoms, prior=prior, solver=solver), context

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        best, reasons = self._gather(
            self._match_views(X),
            lambda state: (self._scores(state).argmax(axis=1), _reasons(state)),
        )
        if self.reject_label is None and reasons.any():
            warnings.warn(
                f"{np.count_nonzero(reasons)} of {len(best)} rows were rejected and got a best "
                "guess. `explain` says which and why; set reject_label to mark them.",
                stacklevel=2,
            )
        return self._labels(best, reasons > 0)

    def predict_proba(self, X: Any) -> Array:
        """(n, C) probabilities, in inverse proportion to the classes' residuals."""
        return self._gather(self._match_views(X), lambda state: [self._scores(state)])[0]

    def decision_function(self, X: Any) -> Array:
        """(n, C) log probabilities; with two classes, the (n,) log odds of the second."""
        scores = np.log(np.maximum(self.predict_proba(X), 1e-300))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def explain(self, X: Any) -> Explanation:
        """Each row's label with its weights, votes, residuals and codes."""
        views = self._match_views(X)
        require_memory(
            8 * len(views) * (len(views.names) + 1) * len(self.classes_),
            f"Explaining {len(views):,} rows",
            "Explain fewer at a time, or use predict.",
        )
        codes: dict[int, Codes] = {}

        def parts(state: State) -> tuple[Array, ...]:
            voting = state.codes.active & state.present
            weights = relative(state.weights)
            return self._scores(state), _reasons(state), weights, voting, state.class_residuals

        scores, reasons, weights, voting, residuals = self._gather(views, parts, codes.__setitem__)
        return Explanation(
            labels=self._labels(scores.argmax(axis=1), reasons > 0),
            confidence=scores.max(axis=1),
            rejected=reasons > 0,
            reasons=REASONS[reasons],
            weights=weights,
            votes=np.ma.masked_array(self.classes_[residuals.argmin(axis=2)], ~voting),
            residuals=residuals,
            codes=Codes.concatenate(list(codes.values())),
            names=self.layout_.names,
            classes=self.classes_,
            index=views.index,
        )

    def _gather(self, views: Views, parts: Callable[[State], Any], keep: Any = None) -> list[Array]:
        """Run the engine in batches, and join the arrays that `parts` takes from each."""

        def work(rows: slice) -> tuple[slice, Codes, Any]:
            batch = Batch.of(views[rows], self.layout_.widths, rows.start)
            state = self.engine_.run(self.preprocessor_.transform(batch))
            return rows, state.codes, parts(state)

        joined: list[Array] = []
        unconverged = 0
        most_rows = rows_per_batch(self.engine_.atoms.dictionary)
        for rows, codes, arrays in map_batches(work, len(views), most_rows, self.n_jobs):
            joined = joined or [np.empty((len(views), *a.shape[1:]), a.dtype) for a in arrays]
            for whole, array in zip(joined, arrays, strict=True):
                whole[rows] = array
            unconverged += int(np.count_nonzero(~codes.converged))
            if keep:
                keep(rows.start, codes)
        warn_unconverged(unconverged, len(views))
        return joined

    def _scores(self, state: State) -> Array:
        errors = np.einsum("is,isc->ic", relative(state.weights), state.class_residuals)
        scores = 1 / np.maximum(errors, 1e-100)
        scores[_reasons(state) > 0] = self.class_counts_
        return scores / scores.sum(axis=1, keepdims=True)

    def _labels(self, best: Array, rejected: Array) -> Array:
        if self.reject_label is None:
            return self.classes_[best]
        alike = isinstance(self.reject_label, str) == (self.classes_.dtype.kind == "U")
        choices = np.append(
            self.classes_.astype(self.classes_.dtype if alike else object),
            np.array(self.reject_label, dtype=None if alike else object),
        )
        return choices[np.where(rejected, -1, best)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # unit rows in two dimensions keep only an angle
        return tags


def _reasons(state: State) -> Array:
    evidence = (state.codes.active & (state.weights > 0)).any(axis=1)
    return np.where(evidence, 0, np.where(state.present.any(axis=1), 2, 1)).astype(np.int8)
