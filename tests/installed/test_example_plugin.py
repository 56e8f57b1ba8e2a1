"""The example extension, installed in an environment of its own."""

import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import fusionkit as fk
from tests.datasets import blobs
from tests.packages import ROOT, clean_environment, copy_sources, pip, run

EXAMPLE = ROOT / "examples" / "fusionkit-linf"
COMMAND = "from fusionkit.cli import main; main()"
COUNT_COMPILES = """
from numba.core import event
import fusionkit as fk

X, y = fk.load_digit_regions()
with event.install_recorder("numba:compile") as compiles:
    for method in "linf-w", "src", "jsrc-w", "mtsrc":
        model = fk.make_method(method, solver="working-set").fit(X[:60], y[:60])
        assert model.score(X[60:80], y[60:80]) > 0.5
print(len(compiles.buffer))
"""


def test_it_installs_and_works_by_name(tmp_path):
    tools, example = clean_environment(tmp_path / "env"), copy_sources(EXAMPLE, tmp_path / "linf")
    pip(tools, "install", example)

    def python(*arguments, **variables):
        return run(tools / "python", *arguments, cwd=tmp_path, **variables)

    first, second = (int(python("-c", COUNT_COMPILES)) for _ in range(2))
    assert first > 0, "the plugin's prox had never been compiled"
    assert second == 0
    assert "3 passed" in python("-m", "pytest", "-q", example)

    listed = json.loads(python("-c", COMMAND, "plugins", "--json"))["components"]
    names = [each["name"] for each in listed if each["distribution"] == "fusionkit-linf"]
    assert names == ["linf", "median-ratio", "linf-w"]
    X, y = blobs(18)
    np.savez(tmp_path / "data.npz", label=y, **dict(X.items()))
    python(
        "-c", COMMAND, "fit", "data.npz", "--label", "label", "--method", "linf-w", "-o", "m.fkm"
    )
    python("-c", COMMAND, "predict", "m.fkm", "data.npz", "-o", "labels.csv")
    assert pd.read_csv(tmp_path / "labels.csv")["label"].tolist() == y.tolist()


@pytest.mark.parametrize("solver", ["working-set", "fista"])
def test_its_prior_agrees_with_cvxpy(monkeypatch, solver):
    monkeypatch.syspath_prepend(EXAMPLE / "src")
    from fusionkit_linf.prior import LInf

    X, _ = blobs(13)
    atoms, sample = X[:12], X[12:]
    code = cp.Variable((12, 3))
    pairs = enumerate(zip(sample.values(), atoms.values(), strict=True))
    misfit = sum(cp.sum_squares(y[0] - code[:, s] @ D) for s, (y, D) in pairs)
    objective = misfit / 2 + 0.5 * cp.sum(cp.max(cp.abs(code), axis=1))
    least = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    code.value = fk.encode(atoms, sample, LInf(), 0.5, solver=solver, tol=1e-8).toarray()[0]
    assert objective.value == pytest.approx(least, rel=1e-6)
