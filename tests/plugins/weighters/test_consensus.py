import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fusionkit as fk
from tests.datasets import blobs, split

X, Y = blobs(400, widths=(20, 30, 25, 20), n_classes=8, noise=1.0)
TRAIN, Y_TRAIN, TEST, Y_TEST = split(X, Y, per_class=15)
BROKEN = np.arange(len(TEST))[:, None] % 4 == np.arange(4)
FAULTS = {
    "noise": lambda rows: rows + np.random.default_rng(0).normal(0, 4, rows.shape),
    "dead": lambda rows: np.full_like(rows, 0.1),
    "drift": lambda rows: rows + 2,
    "gain": lambda rows: rows * 3,
    "fade": lambda rows: rows / 4,
    "spike": lambda rows: rows + 30 * (np.arange(rows.shape[1]) == 3),
    "overflow": lambda rows: rows * 1e200,
    "swap": lambda rows: np.roll(rows, 1, axis=0),
}


@pytest.fixture(scope="module", params=[fk.FusionClassifier(), "joint+consensus"], ids=str)
def model(request):
    return fk.make_method(request.param, alpha=0.05).fit(TRAIN, Y_TRAIN)


@pytest.mark.parametrize("kind", FAULTS)
def test_the_broken_modality_is_found_and_does_little_harm(model, kind):
    pairs = zip(TEST.items(), BROKEN.T, strict=True)
    why = model.explain({k: np.where(hit[:, None], FAULTS[kind](v), v) for (k, v), hit in pairs})
    assert roc_auc_score(BROKEN.ravel(), -why.weights.ravel()) > (0.9 if kind == "swap" else 0.99)
    assert np.mean(why.labels == Y_TEST) > 0.97


def test_healthy_modalities_keep_their_weight(model):
    for rows in TEST, TRAIN:
        assert np.mean(model.explain(rows).weights > 0.5) > 0.97


def test_an_enrolled_class_with_readings_of_its_own_is_no_fault():
    shifted = X.replace({"a": X["a"] + 5 * (Y == 7)[:, None]})
    train, y_train, test, y_test = split(shifted, Y, per_class=15)
    model = fk.FusionClassifier().fit(train[y_train < 7], y_train[y_train < 7])
    assert np.median(model.explain(test[y_test == 7]).weights[:, 0]) < 0.1
    model.partial_fit(train[y_train == 7], y_train[y_train == 7])
    assert np.median(model.explain(test[y_test == 7]).weights[:, 0]) > 0.5


def test_with_nothing_to_hold_out_the_weights_are_even():
    assert (fk.FusionClassifier().fit(X[:8], Y[:8]).explain(TEST).weights == 1).all()
