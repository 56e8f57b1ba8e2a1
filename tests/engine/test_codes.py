import numpy as np
import pytest

import fusionkit as fk
from fusionkit.engine import dictionary
from fusionkit.engine.residuals import class_residuals, residuals
from tests.datasets import blobs


@pytest.fixture
def dense():
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(6, 20, 3)) * (rng.random((6, 20, 3)) < 0.1)
    codes[[0, 5]] = 0
    return codes


def test_rows_and_round_trip(dense):
    codes = fk.Codes.from_dense(dense)
    np.testing.assert_array_equal(codes.toarray(), dense)
    np.testing.assert_array_equal(codes.active, dense.any(axis=1))
    np.testing.assert_array_equal(codes[[4, 0, 1]].toarray(), dense[[4, 0, 1]])
    replaced = codes.with_rows(np.array([0, 2]), codes[[3, 5]])
    np.testing.assert_array_equal(replaced.toarray(), dense[[3, 1, 5, 3, 4, 5]])


@pytest.mark.parametrize("cache", [0, 1e9])
def test_residuals_match_explicit_reconstruction(dense, cache, monkeypatch):
    monkeypatch.setattr(dictionary, "GRAM_CACHE_BYTES", cache)
    X, y = blobs(26)
    atoms, rows = (fk.Samples(v.values(), np.ones((len(v), 3), bool)) for v in (X[:20], X[20:]))
    problem, codes = fk.Problem.of(fk.Dictionary(atoms), rows, 0.1), fk.Codes.from_dense(dense)

    def errors(kept):
        parts = zip(rows.matrices, dense.transpose(2, 0, 1), atoms.matrices, strict=True)
        return np.column_stack([((r - (a * kept) @ d) ** 2).sum(axis=1) for r, a, d in parts])

    expected = np.stack([errors(y[:20] == label) for label in range(3)], axis=2)
    np.testing.assert_allclose(class_residuals(problem, codes, y[:20], 3), expected)
    np.testing.assert_allclose(residuals(problem, codes), errors(1))
