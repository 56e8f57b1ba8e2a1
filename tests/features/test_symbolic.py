from collections import Counter

import numpy as np
import pytest

import fusionkit as fk
from fusionkit.features import SymbolicDynamics

SIGNALS = np.random.default_rng(0).normal(size=(5, 2, 60)).cumsum(axis=2)


def test_a_case_worked_on_paper():
    sdf = SymbolicDynamics(3).fit(np.arange(1.0, 10)[None])
    assert sdf.thresholds_["signal"].tolist() == [[3, 6]]
    signal = [[1, 3, 3, 2, 5, 9]]  # symbols 0 1 1 0 1 2
    np.testing.assert_allclose(sdf.transform(signal)["signal"], [[0.4, 0.6, 0]])
    matrix = sdf.set_params(feature="transitions").transform(signal)["signal"].reshape(3, 3)
    np.testing.assert_allclose(matrix, [[0, 1, 0], [1 / 3] * 3, [0.4, 0.6, 0]])


def test_deeper_states_against_counting_words():
    sdf = SymbolicDynamics(3, "transitions", depth=2).fit(SIGNALS)
    features = sdf.transform(SIGNALS)["signal"].reshape(5, 2, 3, 3, 3)
    np.testing.assert_allclose(features.sum(axis=-1), 1)
    for row, channel in np.ndindex(5, 2):
        s = [sum(sdf.thresholds_["signal"][channel] <= value) for value in SIGNALS[row, channel]]
        words = Counter(zip(s, s[1:], s[2:], strict=False))
        for word, count in words.items():
            visits = sum(n for other, n in words.items() if other[:2] == word[:2])
            assert features[row, channel][word] == pytest.approx(count / visits)


def test_the_partition_comes_from_training_alone():
    sdf = SymbolicDynamics(4).fit(SIGNALS)
    assert sdf.transform(SIGNALS + 1000)["signal"].tolist() == [[0, 0, 0, 1] * 2] * 5


def test_channels_may_lie_end_to_end():
    flat = fk.Views({"arm": SIGNALS.reshape(5, -1)})
    np.testing.assert_array_equal(
        SymbolicDynamics(n_channels={"arm": 2}).fit_transform(flat)["arm"],
        SymbolicDynamics().fit_transform({"arm": SIGNALS})["arm"],
    )


@pytest.mark.parametrize("feature", ["frequencies", "transitions"])
def test_padding_and_missing_sensors(feature):
    sdf = SymbolicDynamics(4, feature).fit({"arm": SIGNALS, "leg": SIGNALS})
    padded = SIGNALS.copy()
    padded[0, :, 40:] = padded[1] = np.nan
    views = sdf.transform({"leg": padded})
    assert views["arm"] is None
    assert np.isnan(views["leg"][1]).all()
    np.testing.assert_array_equal(
        views["leg"][:1], sdf.transform({"leg": SIGNALS[:1, :, :40]})["leg"]
    )


def test_mistakes_are_named():
    sdf = SymbolicDynamics().fit({"arm": SIGNALS})
    holed = SIGNALS.copy()
    holed[3, 1, 7] = np.nan
    for X, message in [
        ({"arm": holed}, "'arm' has NaN before the signal's end in row 3"),
        ({"arms": SIGNALS}, "Did you mean 'arm'"),
        ({"arm": SIGNALS[:, 0]}, "1 channels, but was fitted with 2"),
        ({"arm": SIGNALS[:, :, :1]}, "fewer than 2 values"),
    ]:
        with pytest.raises(ValueError, match=message):
            sdf.transform(X)
    with pytest.raises(MemoryError, match="Lower depth"):
        SymbolicDynamics(depth=14).fit_transform(SIGNALS)
