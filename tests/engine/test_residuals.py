"""Class residuals by each of their routes."""

import numpy as np
import pytest

import fusionkit as fk
from fusionkit.engine import dictionary, residuals
from tests.coding import LABELS, as_samples, small_case


@pytest.mark.parametrize("keeps_grams", [True, False])
@pytest.mark.parametrize("dense_share", [0, 1])
def test_against_the_definition(dense_share, keeps_grams, monkeypatch):
    monkeypatch.setattr(residuals, "DENSE_SHARE", dense_share)
    monkeypatch.setattr(residuals, "DENSE_CLASS", 0)
    monkeypatch.setattr(dictionary, "GRAM_CACHE_BYTES", 1e9 * keeps_grams)
    atoms, samples, _ = small_case()
    values = np.random.default_rng(0).normal(size=(2, 15, 3)).clip(0)
    problem = fk.Problem.of(fk.Dictionary(as_samples(atoms)), as_samples(samples), 0.1)
    codes = fk.Codes.from_dense(values)

    def left(kept):
        errors = [samples[s] - (values[..., s] * kept) @ atoms[s] for s in range(3)]
        return np.transpose([np.square(error).sum(axis=1) for error in errors])

    by_class = np.dstack([left(label == LABELS) for label in range(5)])  # the last has no atoms
    np.testing.assert_allclose(residuals.class_residuals(problem, codes, LABELS, 5), by_class)
    np.testing.assert_allclose(residuals.residuals(problem, codes), left(True))
