"""Each rule, with a prior that breaks it and no other."""

import dataclasses
from typing import Any, ClassVar

import attrs
import numba
import numpy as np
import pytest

import fusionkit as fk


def lengths(codes):
    return np.linalg.norm(codes, axis=-1, keepdims=True)


def shrunk(codes, step):
    return codes * (1 - step / np.maximum(lengths(codes), step))


@attrs.frozen
class Rows(fk.Prior):
    def value(self, codes):
        return lengths(codes).sum(axis=(-2, -1))

    def prox(self, codes, step):
        return shrunk(codes, step)


def rows_with(**methods):
    return type("Wrong", (Rows,), methods)()


def in_place(self, codes, step):
    codes *= 1 - step / np.maximum(lengths(codes), step)
    return codes.copy()


def stretched(factor):
    return lambda self, codes, step: shrunk(codes, factor * step)


def dual(factor):
    return lambda self, gradients: factor * lengths(gradients).max(axis=(-2, -1))


WRONG = {
    "step ignored": ({"prox": lambda _, codes, step: shrunk(codes, 0.3)}, "does not minimise"),
    "1% too strong": ({"prox": stretched(1.01)}, "does not minimise"),
    "1% too weak": ({"prox": stretched(0.99)}, "does not minimise"),
    "identity": ({"prox": lambda _, codes, step: codes.copy()}, "does not minimise"),
    "zero": ({"prox": lambda _, codes, step: 0 * codes}, "does not minimise"),
    "other norm": ({"prox": lambda _, c, t: c - np.clip(c, -t, t)}, "does not minimise"),
    "other axis": ({"prox": lambda _, c, t: shrunk(c.mT, t).mT}, "does not minimise"),
    "unstated constraint": ({"prox": lambda _, c, t: shrunk(c.clip(0), t)}, "does not minimise"),
    "zero row": (
        {"prox": lambda _, c, t: c / lengths(c) * (lengths(c) - t).clip(0)},
        "Guard any division",
    ),
    "in place": ({"prox": in_place}, "prox changed its input"),
    "alias": ({"prox": lambda _, codes, step: codes}, "new array"),
    "no return": ({"prox": lambda _, codes, step: None}, "must return an array"),
    "total": ({"value": lambda _, codes: lengths(codes).sum()}, r"value must .* shape \(5,\)"),
    "fixed axes": (
        {"value": lambda _, c: lengths(c).sum(axis=(1, 2))},
        r"value on shape \(12, 3\) raised",
    ),
    "whole batch": (
        {"prox": lambda _, c, t: c * (1 - t / max(np.linalg.norm(c), t))},
        "alone and in a batch",
    ),
    "broken constraint": (
        {"value": lambda s, c: np.where((c < 0).any(axis=(-2, -1)), np.inf, Rows.value(s, c))},
        "infinite at what prox returns",
    ),
    "small dual norm": ({"dual_norm": dual(0.99)}, "dual_norm is too small"),
    "large dual norm": ({"dual_norm": dual(1.01)}, "dual_norm is too large"),
    "conjugate": ({"conjugate": lambda _, g: (g**2).sum(axis=(-2, -1))}, "conjugate gives"),
    "fit": ({"fit": lambda self, context: None}, "fit must return the fitted Prior"),
    "weighted": (
        {"with_weights": lambda self, weights: rows_with(prox=stretched(2))},
        "does not minimise",
    ),
    "error weights": ({"error_weights": lambda _, weights: 1 / weights}, "must be finite"),
    "row prox": ({"row_prox": lambda self, n: shrunk}, "must return fk.RowProx"),
}


@pytest.mark.parametrize(("methods", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_method_is_named(methods, message):
    with pytest.raises(AssertionError, match=message):
        fk.testing.check_prior(rows_with(**methods))


@attrs.frozen
class Count(fk.Prior):
    convex: ClassVar[bool] = False
    power: float = 0.5

    def value(self, codes):
        return np.count_nonzero(codes, axis=(-2, -1))

    def prox(self, codes, step):
        return codes * (np.abs(codes) > (2 * step) ** self.power)


@attrs.frozen
class Box(fk.Prior):
    def value(self, codes):
        return np.where((np.abs(codes) > 0.5).any(axis=(-2, -1)), np.inf, 0.0)

    def prox(self, codes, step):
        return codes.clip(-0.5, 0.5)


@attrs.frozen
class Squares(fk.Prior):
    def value(self, codes):
        return (codes**2).sum(axis=(-2, -1)) / 2

    def prox(self, codes, step):
        return codes / (1 + step)

    def conjugate(self, gradients):
        return self.value(gradients)


@pytest.mark.parametrize("prior", [Rows(), rows_with(dual_norm=dual(1)), Count(), Box(), Squares()])
def test_right_priors_pass(prior):
    fk.testing.check_prior(prior)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Count(power=1), "does not minimise"),
        (type("Unmarked", (Count,), {"convex": True})(), "not convex"),
        (type("NoNorm", (Squares,), {"dual_norm": dual(1)})(), "no norm"),
    ],
)
def test_other_kinds_of_penalty_are_judged_too(prior, message):
    with pytest.raises(AssertionError, match=message):
        fk.testing.check_prior(prior)


@attrs.frozen
class Holding(Rows):
    held: Any = None


@attrs.define(slots=False, on_setattr=attrs.setters.NO_OP)
class Thawed(fk.Prior):
    strength: float = 1.0
    value, prox = Rows.value, Rows.prox


@dataclasses.dataclass(frozen=True)
class Hidden(fk.Prior):
    strength: float = 1.0
    value, prox = Rows.value, Rows.prox


@attrs.frozen
class Doubling(Rows):
    strength: float = attrs.field(default=1.0, converter=lambda x: 2 * x)

    def value(self, codes):
        return self.strength * Rows.value(self, codes)

    def prox(self, codes, step):
        return shrunk(codes, self.strength * step)


@attrs.frozen
class Remembering(Holding):
    def fit(self, context):
        self.held.append(context.names)
        return self


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Holding(lambda: 1), "must survive pickle"),
        (rows_with(__sklearn_clone__=lambda self: 1 / 0), "must survive clone"),
        (Thawed(), "Use @attrs.frozen"),
        (Hidden(), "get_params omits 'strength'"),
        (Doubling(), "differently after rebuilding"),
        (Remembering([]), "fit changed the component"),
    ],
)
def test_a_component_must_be_a_frozen_value(prior, message):
    with pytest.raises(AssertionError, match=message):
        fk.testing.check_prior(prior)


@numba.njit(cache=True)
def compiled(rows, steps, faults):
    for j in range(rows.shape[1]):
        step = steps[0] if faults[0] else steps[j]
        length = 0.0
        for s in range(len(rows)):
            length += rows[s, j] ** 2
        for s in range(len(rows)):
            rows[s, j] = rows[s, j] * (1 - step / max(length**0.5, step)) + faults[1]
    steps[0] += faults[2]


def offering(*arguments, base=Rows, **options):
    row_prox = fk.RowProx(*arguments, **options)
    return type("Compiled", (base,), {"row_prox": lambda self, n_modalities: row_prox})()


def test_a_right_compiled_prox_passes():
    fk.testing.check_prior(offering(compiled, [0, 0, 0], is_norm=True))


@attrs.frozen
class RowsAndSquares(Rows):
    def value(self, codes):
        return Rows.value(self, codes) + Squares().value(codes)

    def prox(self, codes, step):
        return shrunk(codes, step) / (1 + step)


@numba.njit(cache=True)
def damped(rows, steps, parameters):
    for s in range(len(rows)):
        for j in range(len(steps)):
            rows[s, j] /= 1 + steps[j]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (offering(compiled, [1, 0, 0]), "compiled prox and prox disagree"),
        (offering(compiled, [0, 0, 0], base=RowsAndSquares), "RowProx.ridge"),
        (offering(compiled, [0, 1, 0]), "zero to zero"),
        (offering(compiled, [0, 0, 1]), "changed its steps"),
        (offering(compiled.py_func, [0, 0, 0]), "numba.njit"),
        (offering(damped, is_norm=True, base=Squares), "says is_norm"),
        (offering(compiled, [0, 0, 0], parts=[fk.RowProx(compiled, [0, 0, 0])] * 3), "parts"),
    ],
)
def test_a_wrong_compiled_prox_is_named(prior, message):
    with pytest.raises(AssertionError, match=message):
        fk.testing.check_prior(prior)
