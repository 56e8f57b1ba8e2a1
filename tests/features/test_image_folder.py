import numpy as np
import pytest

from fusionkit.features import load_image_folder

Image = pytest.importorskip("PIL.Image")


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def flat(value, shape=(4, 6), dtype=np.uint8):
    return np.full(shape, value, dtype)


def test_natural_order_text_labels_and_clutter(tmp_path):
    for value, name in enumerate(["007/a.bmp", "s2/2.pgm", "s2/10.PNG", "s10/day/1.png"]):
        save(tmp_path / name, flat(value))
    save(tmp_path / "overview.png", flat(9))
    save(tmp_path / ".cache/1.png", flat(9))
    for clutter in ["README", "s2/Thumbs.db", "s2/._2.pgm"]:
        (tmp_path / clutter).write_text("not an image")
    images, labels = load_image_folder(tmp_path)
    assert labels.tolist() == ["007", "s2", "s2", "s10"]
    np.testing.assert_array_equal(images, [flat(value) for value in range(4)])


def test_sizes_must_agree_or_be_set(tmp_path):
    save(tmp_path / "a/1.png", flat(5))
    save(tmp_path / "b/odd.png", flat(7, (8, 8, 3)))
    with pytest.raises(ValueError, match=r"odd\.png.*size="):
        load_image_folder(tmp_path)
    assert load_image_folder(tmp_path, (2, 3))[0].tolist() == [[[5] * 3] * 2, [[7] * 3] * 2]
    assert load_image_folder(tmp_path, (2, 3), color=True)[0].shape == (2, 2, 3, 3)


def test_sixteen_bits_are_neither_clipped_nor_mixed_with_eight(tmp_path):
    save(tmp_path / "a/1.png", flat(40000, dtype=np.uint16))
    assert (load_image_folder(tmp_path)[0] == 40000).all()
    save(tmp_path / "a/2.png", flat(200))
    with pytest.raises(ValueError, match="one bit depth"):
        load_image_folder(tmp_path)


def test_photographs_are_turned_upright(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "a/1.png", pixels, exif=exif)
    np.testing.assert_array_equal(load_image_folder(tmp_path)[0][0], np.rot90(pixels, -1))


def test_an_empty_folder_and_a_broken_file_are_named(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(ValueError, match="no folder with images"):
        load_image_folder(tmp_path)
    (tmp_path / "a/cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(ValueError, match=r"cut\.png cannot be read"):
        load_image_folder(tmp_path)
