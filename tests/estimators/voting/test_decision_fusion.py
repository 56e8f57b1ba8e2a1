import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import fusionkit as fk
from fusionkit.estimators.voting.voters import KernelSVM, SparseLogistic
from tests.datasets import blobs

X, y = blobs(90, noise=1.5)
TRAIN, Y_TRAIN, TEST = X[:45], y[:45], X[45:]
PRESETS = ["svm-sum", "slr-sum", "src-sum"]


def probabilities(method, train=TRAIN, test=TEST):
    return fk.make_method(method).fit(train, Y_TRAIN).predict_proba(test)


@pytest.mark.filterwarnings("ignore:.*rejected", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [GaussianNB(), "svm", "slr"], ids=str)
def test_scikit_learn_conventions(estimator):
    check_estimator(fk.DecisionFusion(estimator))


def test_it_is_the_mean_over_the_modalities_present():
    train, test = TRAIN["a"].copy(), TEST["b"].copy()
    train[:10], test[:5], test[5:8] = np.nan, np.nan, 0
    each = [
        LogisticRegression().fit(TRAIN[name][first:], Y_TRAIN[first:]).predict_proba(TEST[name])
        for name, first in [("a", 10), ("b", 0), ("c", 0)]
    ]
    expected = np.mean(each, axis=0)
    expected[:8] = (each[0] + each[2])[:8] / 2
    fusion = fk.DecisionFusion(LogisticRegression(), scale=None)
    found = probabilities(fusion, TRAIN.replace({"a": train}), TEST.replace({"b": test}))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator", [SVC(), RidgeClassifier(), OutputCodeClassifier(GaussianNB(), random_state=0)]
)
def test_classifiers_without_probabilities_keep_their_labels(estimator, n_classes):
    train, labels = TRAIN["a"], Y_TRAIN % n_classes
    found = fk.DecisionFusion(estimator, scale=None).fit(train, labels).predict(TEST["a"])
    assert np.mean(found == estimator.fit(train, labels).predict(TEST["a"])) > 0.95


@pytest.mark.parametrize("method", [*PRESETS, fk.DecisionFusion(SVC(), scale="columns")], ids=str)
def test_units_containers_and_order_change_nothing(method):
    def disguised(views):
        c = pd.DataFrame(views["c"])
        return {"c": c, "a": 1e6 * views["a"], "b": sparse.csr_array(1e-6 * views["b"])}

    model = fk.make_method(method).fit(disguised(TRAIN), Y_TRAIN)
    found = model.predict_proba(disguised(TEST))
    np.testing.assert_allclose(found, probabilities(method), atol=0.01)
    np.testing.assert_allclose(model.predict_proba(disguised(TEST[:1])), found[:1], atol=0.01)


@pytest.mark.parametrize("method", PRESETS)
def test_one_sample_in_each_class_and_rows_with_nothing(method):
    clean, _ = blobs(6)
    model = fk.make_method(method).fit(clean[:3], ["x", "y", "z"])
    assert model.predict(clean[3:]).tolist() == ["x", "y", "z"]
    gappy = {"b": np.vstack([np.full(12, np.nan), np.zeros(12), clean["b"][5]])}
    with pytest.warns(UserWarning, match="2 of 3 rows were rejected"):
        model.predict(gappy)
    assert model.set_params(reject_label="none").predict(gappy).tolist() == ["none", "none", "z"]


def test_a_modality_does_not_rule_out_a_class_that_it_never_saw():
    train = TRAIN.replace({"a": np.where(Y_TRAIN[:, None] == 1, np.nan, TRAIN["a"]), "b": None})
    found = probabilities("svm-sum", train, {"a": TEST["a"]})
    np.testing.assert_allclose(found[:, 1], 1 / 3)


def test_class_weights_go_by_label():
    fusion = fk.DecisionFusion(LogisticRegression(C=1e-4, class_weight={1: 100}))
    assert set(fusion.fit(TRAIN, Y_TRAIN + 1).predict(TEST)) == {1}


def test_scattered_nan_is_named():
    holed = TEST["b"].copy()
    holed[4, 2] = np.nan
    with pytest.raises(ValueError, match="'b' has NaN in row 4"):
        probabilities("slr-sum", test=TEST.replace({"b": holed}))


def test_presets_take_nested_parameters():
    assert fk.make_method("svm-sum", estimator__C=2).fit(TRAIN, Y_TRAIN).estimators_[0].C == 2
    assert fk.make_method("src-sum", estimator__alpha=0.2).estimator.alpha == 0.2


@pytest.mark.parametrize("n_classes", [2, 5])
def test_svm_margins_are_those_of_libsvm(n_classes):
    views, labels = blobs(60, n_classes=n_classes, noise=1.5)
    train, test = views["a"][:40], views["a"][40:]
    ours = KernelSVM().fit(train, labels[:40])
    peer = SVC(C=10, gamma=1 / train.var(axis=0).sum(), decision_function_shape="ovo", tol=1e-7)
    margins = np.zeros((20, n_classes, n_classes))
    pairs = peer.fit(train, labels[:40]).decision_function(test)
    margins[:, *np.triu_indices(n_classes, 1)] = -pairs[:, None] if n_classes == 2 else pairs
    shares = 1 / np.exp(-ours.slope_ * (margins - margins.swapaxes(1, 2))).sum(axis=2)
    np.testing.assert_allclose(ours.predict_proba(test), shares / shares.sum(1)[:, None], atol=1e-4)


def test_sparse_logistic_is_that_of_saga():
    ours = SparseLogistic(alpha=0.05, tol=1e-6).fit(TRAIN["b"], Y_TRAIN)
    peer = LogisticRegression(C=1 / (45 * 0.05), l1_ratio=1, solver="saga", tol=1e-9, max_iter=9999)
    np.testing.assert_allclose(ours.coef_, peer.fit(TRAIN["b"], Y_TRAIN).coef_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X["b"]), peer.predict_proba(X["b"]), atol=1e-4)
    assert (ours.coef_ == 0).mean() > 0.3


def test_wide_sparse_rows_give_the_logistic_model_of_dense_ones():
    rows, labels = blobs(66, (150, 60), noise=4.0)
    packed = fk.Views({name: sparse.csr_array(matrix) for name, matrix in rows.items()})
    found = [
        fk.make_method("slr-sum").fit(each[:36], labels[:36]).predict_proba(each[36:])
        for each in (rows, packed)
    ]
    np.testing.assert_allclose(*found, atol=2e-3)
