import importlib
import sys

import pytest

from tests.packages import write_distribution


@pytest.fixture
def install(tmp_path, monkeypatch, fresh_registry):
    """Make distributions visible to this process, for one test."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("FUSIONKIT_NO_PLUGINS", raising=False)

    def install(*arguments, **options):
        write_distribution(tmp_path, *arguments, **options)
        importlib.invalidate_caches()

    yield install
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)
