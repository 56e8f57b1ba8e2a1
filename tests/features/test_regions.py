import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fusionkit as fk
from fusionkit.features import ImageRegions

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 12, 10), dtype=np.uint8)


def test_boxes_are_slices():
    views = ImageRegions({"eye": (2, 6, 1, 7), "face": None}).fit_transform(IMAGES)
    assert views.names == ("eye", "face")
    np.testing.assert_array_equal(views["eye"], IMAGES[:, 2:6, 1:7].reshape(3, -1))
    np.testing.assert_array_equal(views["face"], IMAGES.reshape(3, -1))


def test_relative_boxes():
    regions = ImageRegions({"a": (0, 0.5, 0.2, 1)}, relative=True).fit(IMAGES)
    assert regions.boxes_ == {"a": (0, 6, 2, 10)}


@pytest.mark.parametrize(("size", "shape"), [(0.5, (6, 5)), ((5, 3), (5, 3)), ((18, 7), (18, 7))])
def test_resizing_is_the_mean_over_each_area(size, shape):
    fine = IMAGES.repeat(shape[0], axis=1).repeat(shape[1], axis=2)
    expected = fine.reshape(3, shape[0], 12, shape[1], 10).mean(axis=(2, 4))
    views = ImageRegions({"a": None, "b": None}, {"a": size}).fit_transform(IMAGES)
    np.testing.assert_allclose(views["a"], expected.reshape(3, -1))
    assert views.widths[1] == 120


def test_colour_channels_are_resized_apart():
    regions = ImageRegions({"a": None}, 0.5)
    grey = regions.fit_transform(IMAGES)["a"]
    colour = regions.fit_transform(np.stack([IMAGES, 255 - IMAGES], axis=3))["a"]
    np.testing.assert_allclose(colour.reshape(3, -1, 2), np.dstack([grey, 255 - grey]))


@pytest.mark.parametrize(
    ("regions", "size", "message"),
    [
        ({"a": (0, 13, 0, 4)}, None, "'a'.*outside the 12 x 10"),
        ({"a": (4, 4, 0, 4)}, None, "is empty"),
        ({"a": (0, 0.5, 0, 1)}, None, "relative=True"),
        ({"a": (0, 4)}, None, "top, bottom, left, right"),
        ({"nose": None}, {"nos": 0.5}, "Did you mean 'nose'"),
        ({"a": None}, (0, 3), "height, width"),
        ({"a": None}, 32, "as a factor"),
    ],
)
def test_mistakes_are_named(regions, size, message):
    with pytest.raises(ValueError, match=message):
        ImageRegions(regions, size).fit(IMAGES)


def test_images_of_another_size_are_refused():
    with pytest.raises(ValueError, match="fitted on"):
        ImageRegions({"a": (0, 2, 0, 2)}).fit(IMAGES).transform(IMAGES[:, :8])


def test_in_a_pipeline():
    digits = load_digits()
    regions = ImageRegions({"top": (0, 4, 0, 8), "bottom": (4, 8, 0, 8)})
    model = make_pipeline(regions, fk.make_method("jsrc", alpha=0.1))
    assert cross_val_score(model, digits.images[:80], digits.target[:80], cv=2).mean() > 0.7
