import numpy as np
import pytest

import fusionkit as fk
from tests.datasets import blobs


def two_pairs():
    """Two eyes that share one source, and two ears that share another."""
    rng = np.random.default_rng(0)
    sources = dict(zip(["eye", "ear"], rng.normal(size=(2, 60, 10)), strict=True))
    views = {
        f"{side}_{name}": source + rng.normal(0, 0.4, source.shape)
        for side in ("left", "right")
        for name, source in sources.items()
    }
    return views, np.arange(60) % 3


def test_related_modalities_are_grouped_and_shown_by_name():
    tree = fk.make_method("mtsrc").fit(*two_pairs()).prior_
    groups = tree.named_groups
    assert {g for g in groups if len(g) == 2} == {
        ("left_eye", "right_eye"),
        ("left_ear", "right_ear"),
    }
    for name in tree.names:
        assert sum(w for group, w in groups.items() if name in group) == pytest.approx(1, abs=1e-5)
    lines = [line.split(":")[0] for line in str(tree).splitlines()]
    assert lines[:3] == [", ".join(tree.names), "  left_eye, right_eye", "    left_eye"]


def test_without_training_data_the_groups_are_the_singletons_and_the_root():
    tree = fk.make_prior("tree").fit(fk.FitContext(("a", "b", "c")))
    assert set(tree.groups) == {(0,), (1,), (2,), (0, 1, 2)}


@pytest.mark.parametrize("widths", [(6,), (6, 6)])
@pytest.mark.parametrize("n", [1, 12])
def test_few_modalities_or_rows_give_a_sound_tree(widths, n):
    X, y = blobs(n, widths)
    assert fk.make_method("mtsrc").fit(X, y).score(X, y) == 1


def test_cross_validation_favours_the_root_when_only_it_keeps_the_codes():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 12
    X = [rng.normal(size=(12, 2))[y] + rng.normal(0, 0.25, (60, 2)) for _ in range(6)]
    # At this alpha a row can pay for an atom in all modalities at once, but not in each alone.
    model = fk.make_method("mtsrc", alpha=1.6, tol=1e-2, prior__tree=list(range(6)))
    groups = model.set_params(prior__weights="cv").fit(X, y).prior_.named_groups
    root, *singles = groups.values()
    assert len(set(singles)) == 1
    assert root > singles[0]
