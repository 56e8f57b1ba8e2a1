import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fusionkit as fk

A, B = np.arange(12.0).reshape(4, 3), np.arange(8).reshape(4, 2)


@pytest.mark.parametrize(
    "rows", [[2, 0], np.array([True, False, True, False]), slice(1, 3), 3, [], pd.Series([1, 2])]
)
def test_rows(rows):
    taken = fk.Views({"a": A, "b": sparse.coo_matrix(B), "c": None})[rows]
    expected = np.atleast_1d(np.arange(4)[rows])
    assert taken.names == ("a", "b", "c") and taken.shape == (len(expected), 5)
    np.testing.assert_array_equal(taken["a"], A[expected])
    np.testing.assert_array_equal(taken["b"].toarray(), B[expected])


def test_a_list_is_named_by_position():
    views = fk.Views([A, B])
    assert views.names == ("view0", "view1") and not views.named
    assert views["view0"] is A


def test_row_labels_follow_the_first_frame():
    first = pd.DataFrame(A, index=list("wxyz"))
    views = fk.Views({"a": first, "b": pd.DataFrame(B, index=list("zyxw"))})
    np.testing.assert_array_equal(views["b"], B[::-1])
    assert views[[3, 0]].index.tolist() == ["z", "w"]


def test_masked_and_null_values_are_missing():
    masked = np.ma.masked_array(A, mask=A < 3)
    nullable = pd.DataFrame(B).astype("Int64").mask(B < 2)
    for matrix in fk.Views([masked, nullable]).values():
        assert np.isnan(matrix[0]).all() and np.isfinite(matrix[1:]).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "at least one modality"),
        ({"a": A[0]}, "'a' has shape .* Reshape"),
        ({"a": A[:, :0]}, "at least one column"),
        ({"a": A * 1j}, "'a' holds complex128"),
        ({"a": [["1", "two"]]}, "'a' is not a table of numbers"),
        ({1: A, "1": A}, "must differ"),
        ({"a": pd.DataFrame(A), "b": pd.DataFrame(B, index=[0, 1, 1, 2])}, "occurs twice"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        fk.Views(given)


def test_an_unknown_name_offers_the_nearest():
    with pytest.raises(KeyError, match="Did you mean 'nose'"):
        fk.Views({"nose": A, "mouth": B})["nos"]


def test_replace_matches_a_frame_by_index():
    frame = pd.DataFrame(A, columns=list("xyz"))
    replaced = fk.Views({"a": frame}).replace({"a": frame.iloc[::-1, ::-1]})
    np.testing.assert_array_equal(replaced["a"], A[:, ::-1])
    assert replaced.columns["a"] == ("z", "y", "x")


def test_taken_rows_remember_their_positions():
    views = fk.Views([A])
    assert views.positions is None
    assert views[::-1][[0, -1, 1]][np.array([True, False, True])].positions.tolist() == [3, 2]
