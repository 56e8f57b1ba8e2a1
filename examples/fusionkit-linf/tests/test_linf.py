import numpy as np

import fusionkit as fk


def test_the_prior_keeps_its_contract():
    fk.testing.check_prior("linf")


def test_the_weighter_keeps_its_contract():
    fk.testing.check_weighter("median-ratio")


def test_the_method_finds_a_noisy_modality():
    X, y = fk.load_digit_regions()
    model = fk.make_method("linf-w").fit(X[:200], y[:200])
    test = X[200:300]
    noise = np.random.default_rng(0).normal(0, 20, test["top_left"].shape)
    why = model.explain(test.replace({"top_left": test["top_left"] + noise}))
    assert np.mean(why.weights.argmin(axis=1) == X.names.index("top_left")) > 0.9
    assert np.mean(why.labels == y[200:300]) > 0.7
