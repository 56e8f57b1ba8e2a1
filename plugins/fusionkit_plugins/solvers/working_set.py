"""The compiled solver, for priors that offer a row prox."""

from typing import ClassVar

import attrs
import numpy as np

import fusionkit as fk
from fusionkit_plugins.solvers.block import Block, Goal
from fusionkit_plugins.solvers.shortlist import solve_by_shortlists


@attrs.frozen
class WorkingSet(fk.Solver):
    """Works on the few atoms that a sample uses, by compiled ADMM. It needs a prior's `row_prox`.

    Parameters
    ----------
    max_iter : int
        The most ADMM iterations for one sample.
    """

    max_iter: int = attrs.field(default=100_000, validator=fk.validators.count())
    preference: ClassVar[int] = 100

    def supports(self, prior: fk.Prior) -> bool:
        # A subclass that changes the prox must not inherit the compiled form of the old one.
        owner = next(c for c in type(prior).__mro__ if {"prox", "row_prox"} & vars(c).keys())
        return prior.convex and owner is not fk.Prior and "row_prox" in vars(owner)

    def suits(self, problem: fk.Problem, prior: fk.Prior) -> bool:
        return _plan(problem.dictionary, prior) is not None

    def solve(self, problem: fk.Problem, prior: fk.Prior, start: fk.Codes | None) -> fk.Codes:
        plan = _plan(problem.dictionary, prior)
        if plan is None:
            raise ValueError(f"{type(prior).__name__}.row_prox gave None. Use solver='auto'.")
        prox, slope = plan
        goal = Goal(prox, slope, problem.alpha, problem.tol, self.max_iter)
        if not prox.parts:
            return _solve(problem, goal, slice(None), start)
        return _side_by_side(
            [
                _solve(problem, attrs.evolve(goal, prox=part), slice(s, s + 1), _column(start, s))
                for s, part in enumerate(prox.parts)
            ]
        )


def _plan(dictionary: fk.Dictionary, prior: fk.Prior) -> tuple[fk.RowProx, float] | None:
    """The row prox, and the least penalty on a unit coefficient. The last prior's are kept."""
    latest: list[tuple] = dictionary.derived("working-set plan", lambda: [(None, None)])
    owner, plan = latest[0]
    if owner is not prior:
        n_modalities = dictionary.n_modalities
        prox, plan = prior.row_prox(n_modalities), None
        if prox is not None:
            rows = np.vstack([np.eye(n_modalities), np.ones(n_modalities)])
            plan = prox, float(np.min(prior.value(rows[:, None]) / np.linalg.norm(rows, axis=1)))
        latest[0] = prior, plan
    return plan


def _solve(problem: fk.Problem, goal: Goal, part: slice, start: fk.Codes | None) -> fk.Codes:
    """Solve for the modalities in `part`."""
    grams = problem.dictionary.grams
    if grams is None:
        return solve_by_shortlists(problem, goal, part, start)
    block = problem.dictionary.derived(("block", part.start), lambda: Block(grams[part]))
    correlations = problem.correlations.transpose(2, 0, 1)[part]
    energies, weights = problem.energies[:, part], problem.weights[:, part]
    return block.solve(goal, correlations, energies, weights, start)


def _column(codes: fk.Codes | None, s: int) -> fk.Codes | None:
    if codes is None:
        return None
    used = codes.values[:, s] != 0
    offsets = np.concatenate([[0], used.cumsum()])[codes.offsets]
    values = codes.values[used, s : s + 1]
    return attrs.evolve(codes, offsets=offsets, atoms=codes.atoms[used], values=values)


def _side_by_side(parts: list[fk.Codes]) -> fk.Codes:
    """One code from each modality's own."""
    n, n_atoms, _ = parts[0].shape
    keys = np.concatenate([part.rows * n_atoms + part.atoms for part in parts])
    keys, entries = np.unique(keys, return_inverse=True)
    values = np.zeros((len(keys), len(parts)))
    columns = np.repeat(np.arange(len(parts)), [len(part.atoms) for part in parts])
    values[entries, columns] = np.concatenate([part.values[:, 0] for part in parts])
    offsets = np.searchsorted(keys, np.arange(n + 1) * n_atoms)
    gap = np.max([part.gap for part in parts], axis=0)
    converged = np.all([part.converged for part in parts], axis=0)
    return fk.Codes(offsets, keys % n_atoms, values, n_atoms, gap, converged)
