import joblib
import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fusionkit as fk
from fusionkit.estimators.coding import auto
from tests.datasets import blobs, load, needs_data, split

TRAIN, Y_TRAIN, TEST, Y_TEST = split(*blobs(150, noise=1.5), per_class=15)


@pytest.mark.filterwarnings("ignore")
def test_auto_follows_scikit_learn_conventions():
    check_estimator(fk.make_method("auto"))


def test_auto_finds_the_scaling_that_the_data_needs():
    X, y = blobs(300, widths=(3, 3))
    quiet = np.random.default_rng(1).normal(0, 0.01, (300, 150))  # loud once it is standardised
    X = X.replace({name: np.hstack([matrix, quiet]) for name, matrix in X.items()})
    tuned, default = (
        m.fit(X[:30], y[:30]) for m in (fk.make_method("auto"), fk.FusionClassifier())
    )
    assert tuned.best_params_["preprocessing__scale"] == "center"
    assert tuned.score(X[30:], y[30:]) > default.score(X[30:], y[30:]) + 0.05


def test_the_report_rebuilds_the_model_on_any_number_of_threads(capsys):
    model = fk.make_method("auto", n_jobs=2).fit(TRAIN, Y_TRAIN)
    assert fk.make_method("auto", n_jobs=1).fit(TRAIN, Y_TRAIN).search_ == model.search_
    rebuilt = fk.FusionClassifier().set_params(**model.best_params_).fit(TRAIN, Y_TRAIN)
    np.testing.assert_allclose(rebuilt.predict_proba(TEST), model.predict_proba(TEST), atol=1e-6)
    assert {trial["stage"] for trial in model.search_} == {"preprocessing", "coding"}
    assert capsys.readouterr() == ("", "")


def test_tuning_runs_on_a_cluster(dask_client):
    with joblib.parallel_config("dask"):
        spread = fk.make_method("auto", alpha=0.1).fit(TRAIN, Y_TRAIN)
    local = fk.make_method("auto", alpha=0.1).fit(TRAIN, Y_TRAIN)
    np.testing.assert_allclose(spread.predict_proba(TEST), local.predict_proba(TEST), atol=1e-6)


def test_pinned_settings_are_kept_and_the_rest_are_searched():
    pinned = {"alpha": 0.07, "preprocessing__whiten": 0.3, "prior__tree": [["a", "b"], "c"]}
    model = fk.make_method("auto", **pinned).fit(TRAIN, Y_TRAIN)
    assert model.best_estimator_.alpha == 0.07
    assert ("a", "b") in model.best_estimator_.prior_.named_groups
    assert {trial["whiten"] for trial in model.search_} == {0.3}
    assert {trial.get("power") for trial in model.search_} >= {None, 0.5}


@pytest.mark.parametrize("per_class", [1, 2])
def test_tiny_classes_work(per_class):
    train, y_train, test, y_test = split(*blobs(100, n_classes=4), per_class)
    assert fk.make_method("auto").fit(train, y_train).score(test, y_test) > 0.95


def test_a_large_set_is_tuned_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(auto, "TUNING_ROWS", 15)
    sampled = fk.make_method("auto").fit(TRAIN, Y_TRAIN)
    rows = auto.even_sample(Y_TRAIN, 15)
    assert sampled.search_ == fk.make_method("auto").fit(TRAIN[rows], Y_TRAIN[rows]).search_
    assert sampled.explain(TEST).codes.n_atoms == len(TRAIN)


@needs_data
def test_auto_beats_the_papers_method_on_faces():
    train, y_train, test, y_test = split(*load("orl"), per_class=4)
    auto, jsrc = (
        fk.make_method(m).fit(train, y_train).score(test, y_test) for m in ("auto", "jsrc")
    )
    assert auto > max(0.92, jsrc)
