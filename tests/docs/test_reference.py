import inspect
import re

import pytest

import fusionkit as fk
from tests.packages import ROOT

REFERENCE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
DIRECTIVES = {name: how for how, name in re.findall(r"\.\. (\S+):: fusionkit\.(\w+)", REFERENCE)}


def members(module):
    """The public classes and functions that a module offers."""
    defined = [k for k, v in vars(module).items() if inspect.getmodule(v) is module and k[0] != "_"]
    return [getattr(module, name) for name in getattr(module, "__all__", defined)]


def test_the_reference_lists_exactly_the_public_names():
    assert sorted(DIRECTIVES) == sorted(fk.__all__)


@pytest.mark.parametrize("name", [n for n, how in DIRECTIVES.items() if how.startswith("auto")])
def test_what_it_lists_has_a_docstring(name):
    value = getattr(fk, name)
    for each in members(value) if inspect.ismodule(value) else [value]:
        assert each.__doc__, each


def test_links_between_the_top_level_pages_and_the_manual_resolve():
    for page in ROOT.glob("*.md"):
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (ROOT / target).exists(), f"{page.name} links to {target}"
