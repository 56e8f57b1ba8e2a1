import attrs
import numba
import numpy as np
import pandas as pd
import pytest

import fusionkit as fk
from tests.datasets import blobs

X, _ = blobs(40)
ATOMS, ROWS = X[:30], X[30:]


@attrs.frozen
class Ridge(fk.Prior):
    def value(self, codes):
        return (codes**2).sum(axis=(-2, -1)) / 2

    def prox(self, codes, step):
        return codes / (1 + step)


@numba.njit
def shrink(rows, steps, parameters):
    for s in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            rows[s, j] /= 1 + steps[j]


@attrs.frozen
class CompiledRidge(Ridge):
    def row_prox(self, n_modalities):
        return fk.RowProx(shrink)


@pytest.mark.parametrize(
    ("prior", "solver"), [(Ridge(), "fista"), (CompiledRidge(), "working-set")]
)
def test_a_prior_with_no_certificate_matches_its_closed_form(prior, solver):
    codes = fk.encode(ATOMS, ROWS, prior, alpha=2, solver=solver, tol=1e-8)
    assert codes.converged.all() and np.isnan(codes.gap).all()
    for s, (atoms, rows) in enumerate(zip(ATOMS.values(), ROWS.values(), strict=True)):
        expected = np.linalg.solve(atoms @ atoms.T + 2 * np.eye(30), atoms @ rows.T).T
        np.testing.assert_allclose(codes.toarray()[..., s], expected, atol=1e-7)


def test_orthonormal_atoms_give_the_prox():
    rows = np.random.default_rng(0).normal(size=(2, 5, 20))
    codes = fk.encode(fk.Views([np.eye(20)] * 2), fk.Views(list(rows)), alpha=1, tol=1e-12)
    expected = rows * np.maximum(1 - 1 / np.linalg.norm(rows, axis=0), 0)
    np.testing.assert_allclose(codes.toarray(), expected.transpose(1, 2, 0), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-30, 1e-4, 1e4, 1e30])
def test_the_data_may_have_any_magnitude(scale):
    atoms, rows = (fk.Views([m * scale for m in part.values()]) for part in (ATOMS, ROWS))
    expected = fk.encode(ATOMS, ROWS, alpha=1).toarray()
    np.testing.assert_allclose(
        fk.encode(atoms, rows, alpha=scale**2).toarray(), expected, atol=1e-3
    )


def test_a_subclass_with_its_own_prox_does_not_inherit_the_compiled_one():
    @attrs.frozen
    class Doubled(CompiledRidge):
        def prox(self, codes, step):
            return codes / (1 + 2 * step)

    with pytest.raises(ValueError, match="solver WorkingSet does not support the prior Doubled"):
        fk.encode(ATOMS, ROWS, Doubled(), solver="working-set")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weights": [1, -1, 1]}, "modality 'b' has -1.0 in row 0"),
        ({"weights": [1, 1, np.nan]}, "modality 'c' has nan"),
        ({"weights": np.ones((3, 10))}, r"Give \(10, 3\)"),
        ({"start": np.zeros((10, 29, 3))}, "start has shape"),
        ({"tol": -1}, "tol must be"),
    ],
)
def test_refusals(params, message):
    with pytest.raises(ValueError, match=message):
        fk.encode(ATOMS, ROWS, **params)


def test_all_zero_weights_give_an_empty_code():
    codes = fk.encode(ATOMS, ROWS, weights=np.zeros(3))
    assert codes.converged.all() and not codes.toarray().any()


def test_rows_of_very_different_weight_share_a_batch():
    weights = np.logspace(-1, 4, 10)[np.arange(10) * 3 % 10, None] * np.ones(3)
    together = fk.encode(ATOMS, ROWS, alpha=1, weights=weights, n_jobs=1).toarray()
    for row in range(10):
        [alone] = fk.encode(ATOMS, ROWS[row], alpha=1, weights=weights[row]).toarray()
        np.testing.assert_allclose(together[row], alone, atol=1e-3)


def test_weights_are_matched_by_name():
    expected = fk.encode(ATOMS, ROWS, weights=[1, 2, 0]).toarray()
    for weights in ({"c": 0, "b": 2}, pd.DataFrame([[0, 2, 1]] * 10, columns=list("cba"))):
        np.testing.assert_array_equal(fk.encode(ATOMS, ROWS, weights=weights).toarray(), expected)


@pytest.mark.parametrize("prior", ["l1", "joint", "tree", "shared", "relaxed"])
def test_an_absent_modality_gives_the_codes_of_the_others(prior):
    atoms, rows = ({name: part[name] for name in "ab"} for part in (ATOMS, ROWS))
    whole, others = (fk.encode(d, rows, prior, 0.5, tol=1e-9).toarray() for d in (ATOMS, atoms))
    np.testing.assert_allclose(whole[..., :2], others, atol=1e-4)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_prox_that_divides_by_zero_is_named():
    @attrs.frozen
    class Careless(Ridge):
        def prox(self, codes, step):
            return codes * codes / codes / (1 + step)

    with pytest.raises(ValueError, match="under Careless .* gave NaN"):
        fk.encode(ATOMS, ROWS, Careless(), weights=[1, 1, 0])
