import numpy as np
import pytest

import fusionkit as fk
from tests.datasets import blobs, load, needs_data, split

X, Y = blobs(120, widths=(40, 50, 60))
TRAIN, LABELS, TEST = X[:30], Y[:30], X[30:]
NOISY = TEST.replace({"b": TEST["b"] + np.random.default_rng(0).normal(0, 5, TEST["b"].shape)})


def unit(views):
    return fk.Views({k: v / np.linalg.norm(v, axis=1, keepdims=True) for k, v in views.items()})


def algorithm_2(rows, mu, bandwidth, m, rounds):
    """The paper's alternation, on explicit features."""
    atoms, rows = unit(TRAIN), unit(rows)

    def residuals(mu):
        codes = fk.encode(atoms, rows, "joint", 0.01, mu**m, tol=1e-8).toarray()
        parts = zip(rows.values(), codes.transpose(2, 0, 1), atoms.values(), strict=True)
        return np.column_stack([((r - a @ d) ** 2).sum(axis=1) for r, a, d in parts])

    mu = np.full((len(rows), 3), mu)
    bandwidth = residuals(mu) if bandwidth == "initial" else np.array(bandwidth)
    for _ in range(rounds):
        mu = 1 / (1 + (residuals(mu) / bandwidth) ** (1 / (m - 1)))
    return mu**m / (mu**m).max(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"bandwidth": "initial"}, (1 / 3, "initial", 2, 10)),
        ({"bandwidth": "initial", "start": 1, "rounds": 3}, (1.0, "initial", 2, 3)),
        (
            {
                "bandwidth": {"c": 0.3, "a": 0.1, "b": 0.2},
                "fuzzifier": 1.5,
                "rounds": 3,
                "rescale": False,
            },
            (1 / 3, [0.1, 0.2, 0.3], 1.5, 3),
        ),
    ],
)
def test_the_printed_rule(params, expected):
    model = fk.make_method("jsrc", weighter=fk.make_weighter("possibilistic", **params))
    weights = model.fit(TRAIN, LABELS).explain(NOISY[:8]).weights
    np.testing.assert_allclose(weights, algorithm_2(NOISY[:8], *expected), atol=0.01)


@pytest.mark.parametrize("method", ["jsrc-w", "mtsrc-w", "l1+possibilistic"])
def test_calibration_finds_noise_and_spares_clean_rows(method):
    model = fk.make_method(method).fit(TRAIN, LABELS)
    assert model.explain(TEST).weights.mean() > 0.95
    np.testing.assert_allclose(model.explain(NOISY).weights.mean(axis=0), [1, 0, 1], atol=0.1)


def test_a_few_faulty_training_rows_do_not_hide_the_fault():
    faulty = TEST.replace({"b": np.vstack([NOISY["b"][:4], TEST["b"][4:]])})
    model = fk.make_method("jsrc-w").fit(faulty, Y[30:])
    assert model.explain(NOISY[4:]).weights[:, 1].mean() < 0.1


def test_a_tiny_bandwidth_never_empties_the_code_in_silence():
    model = fk.make_method("jsrc-w", weighter__bandwidth=1e-9, weighter__fuzzifier=1.01)
    assert not model.fit(TRAIN, LABELS).explain(TEST).rejected.any()
    with pytest.warns(UserWarning, match="90 of 90 rows were rejected"):
        model.set_params(weighter__rescale=False).fit(TRAIN, LABELS).predict(TEST)


def test_with_nothing_to_hold_out_the_weights_are_even():
    assert (fk.make_method("jsrc-w").fit(X[:3], Y[:3]).explain(NOISY).weights == 1).all()


@pytest.mark.parametrize(
    "params",
    [
        {"bandwidth": "inital"},
        {"bandwidth": 0},
        {"bandwidth": [1, 2]},
        {"fuzzifier": 1},
        {"start": 0},
    ],
)
def test_refusals(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fk.make_method("jsrc", weighter=fk.make_weighter("possibilistic", **params)).fit(X, Y)


@needs_data
@pytest.mark.parametrize(("name", "per_class"), [("orl", 4), ("mfeat", 20)])
@pytest.mark.parametrize("method", ["jsrc", "mtsrc"])
def test_real_data(method, name, per_class):
    train, y_train, test, y_test = split(*load(name), per_class)
    plain, weighted = (fk.make_method(m).fit(train, y_train) for m in (method, f"{method}-w"))
    assert weighted.score(test, y_test) >= plain.score(test, y_test) - 0.005
    rng, found = np.random.default_rng(0), []
    for s, (modality, rows) in enumerate(test[:100].items()):
        noise = 5 * train[modality].std(axis=0) * rng.standard_normal(rows.shape)
        weights = weighted.explain(test[:100].replace({modality: rows + noise})).weights
        found.append(weights[:, s] < np.delete(weights, s, axis=1).min(axis=1))
    assert np.mean(found) > 0.93
