"""Outside packages and fresh processes, for testing what plugins and scripts meet."""

import os
import subprocess
import sys
import textwrap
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
