"""Outside packages and fresh processes, for testing what plugins and scripts meet."""

import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]

ELASTIC = """
import attrs
import numpy as np
import fusionkit as fk

@attrs.frozen
class Elastic(fk.Prior):
    ridge: float = 0.1

    def value(self, codes):
        return (np.abs(codes) + self.ridge / 2 * codes**2).sum(axis=(-2, -1))

    def prox(self, codes, step):
        return (codes - np.clip(codes, -step, step)) / (1 + step * self.ridge)
"""


def hook(kind, offer):
    """The source of a hook that returns `offer`, itself source."""
    return f"\nimport fusionkit as fk\n@fk.hookimpl\ndef fusionkit_{kind}():\n    return {offer}\n"


def write_distribution(folder, name, source, points=None, **other_modules):
    """Lay out a one-module distribution in `folder`, as an installer would."""
    module = name.replace("-", "_")
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[fusionkit]\n{points or f'main = {module}'}\n")
    for each, text in {module: source, **other_modules}.items():
        (folder / f"{each}.py").write_text(text)


def run(*command, cwd, **variables):
    """What a command prints. It must succeed."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(folder, source, **variables):
    """What `source` prints, run as a script in a new process."""
    (folder / "script.py").write_text(textwrap.dedent(source))
    return run(sys.executable, "script.py", cwd=folder, **variables)


def clean_environment(folder, with_fusionkit=True):
    """The bin folder of a new venv that borrows this one's libraries, so it needs no network."""
    venv.create(folder)
    borrowed = sysconfig.get_path("purelib")
    # Only addsitedir follows the .pth file of an editable fusionkit.
    line = f"import site; site.addsitedir({borrowed!r})" if with_fusionkit else borrowed
    own = sysconfig.get_path("purelib", vars={"base": str(folder)})
    Path(own, "borrowed.pth").write_text(line + "\n")
    return folder / "bin"


def pip(tools, action, *arguments):
    """Run pip, offline, in the environment whose bin folder is `tools`."""
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    if action == "install":
        options += ["--ignore-installed", "--no-compile"]
    run(tools / "python", "-m", "pip", action, *options, *arguments, cwd=tools)


def copy_sources(source, target):
    """Copy a folder without what running or building left in it."""
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "build", ".*_cache")
    return shutil.copytree(source, target, ignore=litter)
