"""Every ```python block runs: top to bottom for each page, in a new process and an empty folder."""

import re
import sys
import textwrap

import pytest

from tests.packages import ROOT, run

BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if "```python" in page.read_text(encoding="utf-8")
]
# As in a notebook, there is no main script for a spawned worker to import.
RUNNER = """
import sys, warnings
warnings.filterwarnings("error", ".*iteration limit")
with open(sys.argv[1], encoding="utf-8") as page:
    exec(compile(page.read(), page.name, "exec"))
"""


def code_of(text):
    """A page's code, on the lines where the page has it."""
    code = ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n"))
        code += textwrap.dedent(block[1])
    return code


def test_code_keeps_its_line_numbers():
    page = "# A\n```python\na\n```\n```sh\nb\n```\n- c\n  ```python\n  d\n  ```\n"
    assert code_of(page).splitlines() == ["", "", "a", *[""] * 6, "d"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    assert len(BLOCK.findall(text)) == text.count("```python")
    script, folder = tmp_path / f"{page.stem}.py", tmp_path / "empty"
    script.write_text(code_of(text), encoding="utf-8")
    folder.mkdir()
    run(sys.executable, "-c", RUNNER, script, cwd=folder, FUSIONKIT_DATA="", MPLBACKEND="agg")
