"""Small coding problems, and their optima by cvxpy."""

import attrs
import cvxpy as cp
import numpy as np

import fusionkit as fk

LABELS = np.arange(15) % 4
GROUPS, STRENGTHS = [[0], [0, 1], [0, 1, 2]], [0.2, 0.5, 1.0]


@attrs.frozen
class RidgeJoint(fk.Prior):
    """A prior with only `value` and `prox`."""

    ridge: float = 0.1

    def value(self, codes):
        lengths = np.linalg.norm(codes, axis=-1)
        return (lengths + self.ridge / 2 * lengths**2).sum(axis=-1)

    def prox(self, codes, step):
        lengths = np.linalg.norm(codes, axis=-1, keepdims=True)
        return (
            codes * np.maximum(1 - step / np.maximum(lengths, 1e-300), 0) / (1 + step * self.ridge)
        )


def _relaxed(code, weights=(1, 1, 1)):
    mean = code @ (np.array(weights) / sum(weights))
    apart = sum(w * cp.sum_squares(code[:, s] - mean) for s, w in enumerate(weights))
    return (cp.sum_squares(code) + 10 * apart) / 2


def _joint(code):
    return cp.sum(cp.norm(code, axis=1))


# Each convex prior's parameters, and its penalty as a cvxpy expression.
PRIORS = {
    "l1": ({}, lambda code: cp.sum(cp.abs(code))),
    "joint": ({}, _joint),
    "tree": (
        {"groups": GROUPS, "weights": STRENGTHS},
        lambda code: sum(w * _joint(code[:, g]) for g, w in zip(GROUPS, STRENGTHS, strict=True)),
    ),
    "class-group": (
        {"labels": LABELS},
        lambda code: sum(cp.norm(code[np.flatnonzero(c == LABELS)], "fro") for c in range(4)),
    ),
    "shared": ({}, lambda code: cp.sum(cp.abs(code))),
    "relaxed": ({}, _relaxed),
    "plugin": (None, lambda code: _joint(code) + 0.05 * cp.sum_squares(code)),
}


def prior_named(name, **options):
    return RidgeJoint() if name == "plugin" else fk.make_prior(name, **PRIORS[name][0], **options)


def small_case(seed=0, n=2):
    """Atoms (one a duplicate), samples, and uneven weights of which one is 0."""
    rng = np.random.default_rng(seed)
    atoms = [rng.normal(0.5, 1, (len(LABELS), width)) / np.sqrt(width) for width in (6, 25, 12)]
    for matrix in atoms:
        matrix[1] = matrix[0]
    samples = [m[:n] + 0.5 * m[5 : 5 + n] + rng.normal(0, 0.1, (n, m.shape[1])) for m in atoms]
    weights = 10 ** rng.uniform(-1, 0.5, (n, 3))
    weights[0, 0] = 0
    return atoms, samples, weights


def optimum_and_value(
    name, code, atoms, sample, weights, alpha, loss=None, penalty=None, **options
):
    """The least objective for one sample, and the objective of `code`."""
    loss, penalty = loss or (lambda r: cp.sum_squares(r) / 2), penalty or PRIORS[name][1]
    variable = cp.Variable(code.shape, nonneg=options.get("positive", False))
    objective = alpha * (penalty(variable) + options.get("ridge", 0) / 2 * cp.sum_squares(variable))
    for s, matrix in enumerate(atoms):
        objective += weights[s] * loss(sample[s] - matrix.T @ variable[:, s])
    tied = [variable[:, 1:] == variable[:, :-1]] if name == "shared" else []
    best = cp.Problem(cp.Minimize(objective), tied).solve(cp.CLARABEL)
    variable.value = code
    assert all(constraint.value() for constraint in tied)
    return best, objective.value


def as_samples(matrices, present=None):
    shape = len(matrices[0]), len(matrices)
    return fk.Samples(matrices, np.ones(shape, bool) if present is None else present)
