import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import fusionkit as fk
from fusionkit.features import WaveletViews

pywt = pytest.importorskip("pywt")
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 40, 33), np.uint8)


@pytest.mark.parametrize("mode", ["symmetric", "periodization"])
def test_each_view_is_a_wavelets_approximation_band(mode):
    views = WaveletViews(mode=mode).fit_transform(IMAGES)
    assert views.names == ("coif1", "db2", "sym4")
    for name, view in views.items():
        band = pywt.wavedec2(IMAGES.astype(float), name, mode, level=2)[0]
        assert_allclose(view, band.reshape(6, -1))


def test_flattened_and_colour_images():
    grey = WaveletViews().transform(IMAGES)["db2"]
    assert_allclose(
        WaveletViews(image_shape=(40, 33)).transform(IMAGES.reshape(6, -1))["db2"], grey
    )
    colour = np.stack([IMAGES, IMAGES[::-1]], axis=-1)
    assert_allclose(WaveletViews().transform(colour)["db2"], np.hstack([grey, grey[::-1]]))


def test_in_a_pipeline_that_refuses_another_size():
    model = make_pipeline(WaveletViews(), fk.make_method("femcc")).fit(IMAGES, np.arange(6))
    assert list(model.predict(IMAGES + 0.5)) == list(range(6))
    with pytest.raises(ValueError, match="Resize"):
        model.predict(IMAGES.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("params", "images", "message"),
    [
        ({"wavelets": ["har"]}, IMAGES, "Did you mean 'haar'"),
        ({"level": 0}, IMAGES, "level"),
        ({}, IMAGES.reshape(6, -1), "image_shape"),
        ({}, [IMAGES[0], IMAGES[1].T], "differ in shape"),
    ],
)
def test_bad_input(params, images, message):
    with pytest.raises(ValueError, match=message):
        WaveletViews(**params).fit_transform(images)
