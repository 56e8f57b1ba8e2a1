import tomllib

import pytest
from click.testing import CliRunner

from fusionkit.cli import main
from tests.packages import clean_environment, pip, run


@pytest.fixture
def new_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: CliRunner().invoke(main, ["new-plugin", name])


def test_the_package_installs_and_its_tests_pass_unchanged(new_plugin, tmp_path):
    result = new_plugin("fusionkit-my-idea")
    assert result.exit_code == 0 and "'my-idea'" in result.output
    folder = tmp_path / "fusionkit-my-idea"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert "scikit-fusionkit" in project["dependencies"]
    assert "fusionkit" not in project["dependencies"]
    tools = clean_environment(tmp_path / "env")
    pip(tools, "install", "--editable", folder)
    assert "4 passed in" in run(tools / "python", "-m", "pytest", "-q", cwd=folder)
    example = (folder / "README.md").read_text().split("```python")[1].split("```")[0]
    assert "my-idea+possibilistic 0." in run(tools / "python", "-c", example, cwd=tmp_path)


@pytest.mark.parametrize("taken", ["README.md", "tests", "src/mine/prior.py"])
def test_a_users_files_are_left_alone(new_plugin, tmp_path, taken):
    path = tmp_path / "mine" / taken
    path.parent.mkdir(parents=True)
    path.write_text("my work")
    result = new_plugin("mine")
    assert result.exit_code == 1 and f"{taken} exists" in result.output
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]
    assert path.read_text() == "my work"


def test_it_fills_a_folder_that_holds_other_files(new_plugin, tmp_path, monkeypatch):
    (tmp_path / "Mine" / ".git").mkdir(parents=True)
    monkeypatch.chdir("Mine")
    assert new_plugin(".").exit_code == 0
    assert (tmp_path / "Mine" / "src" / "mine" / "prior.py").exists()


@pytest.mark.parametrize(
    "name", ["my prior", "2d", "a+b", "class", "json", "numpy", "fusionkit", "fusionkit-joint"]
)
def test_a_name_that_could_not_work_is_refused(new_plugin, tmp_path, name):
    result = new_plugin(name)
    assert result.exit_code == 1 and "name" in result.output
    assert not list(tmp_path.iterdir())
