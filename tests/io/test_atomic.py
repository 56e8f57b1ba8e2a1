import pytest

from fusionkit.io import atomic_path


def test_an_interruption_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "private.fkm", tmp_path / "link.fkm"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_path(link) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )
