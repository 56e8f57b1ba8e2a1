import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fusionkit as fk

GROUPS = [[0, 1, 2], [0, 1], [2], [1], [0]]  # root first, which one naive pass gets wrong
WEIGHTS = [1.0, 0.7, 0.2, 0.0, 0.4]
TREE = fk.make_prior("tree", groups=GROUPS, weights=WEIGHTS)


def penalty(code):
    pairs = zip(GROUPS, WEIGHTS, strict=True)
    return sum(weight * cp.sum(cp.norm(code[:, group], axis=1)) for group, weight in pairs)


def test_the_tree_prox_on_a_worked_example():
    # (3, 4, 0.5) -> (2, 3, 0) by the leaves; the pair and the root each take 1 off its length.
    prox = fk.make_prior("tree", groups=GROUPS, weights=[1] * 5).prox(np.array([[3, 4, 0.5]]), 1.0)
    np.testing.assert_allclose(prox, [np.array([2, 3, 0]) * (1 - 2 / np.sqrt(13))])


def test_the_tree_prox_and_dual_norm_match_cvxpy():
    point, code = np.random.default_rng(0).normal(0, 2, (8, 3)), cp.Variable((8, 3))
    cp.Problem(cp.Minimize(0.8 * penalty(code) + cp.sum_squares(code - point) / 2)).solve()
    np.testing.assert_allclose(TREE.prox(point, 0.8), code.value, atol=1e-4)
    largest = cp.Problem(
        cp.Maximize(cp.sum(cp.multiply(point, code))), [penalty(code) <= 1]
    ).solve()
    assert TREE.dual_norm(point) == pytest.approx(largest, rel=1e-6)


@pytest.mark.parametrize(
    "prior", [TREE, fk.make_prior("l1"), fk.make_prior("joint", positive=True)]
)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(arrays(float, (4, 3), elements=st.integers(-9, 9)))
def test_the_dual_norm_is_where_the_prox_vanishes(prior, point):
    norm = float(prior.dual_norm(point))
    assert not prior.prox(point, norm * (1 + 1e-9)).any()
    assert norm == 0 or prior.prox(point, norm * (1 - 1e-9)).any()
