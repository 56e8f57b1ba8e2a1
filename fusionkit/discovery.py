"""Finding plugins and calling their hooks, so that one broken plugin cannot stop the rest."""

from __future__ import annotations

import importlib
import os
import pkgutil
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

import attrs
import pluggy

from fusionkit import hookspecs

KINDS = ("priors", "solvers", "weighters", "projections", "methods")
BUILT_IN = "scikit-fusionkit"
IN_PROCESS = "in-process"
DISABLE_VARIABLE = "FUSIONKIT_NO_PLUGINS"


@attrs.frozen
class Entry:
    """A named component, and the distribution that it came from."""

    kind: str
    name: str
    origin: str
    target: Callable[..., Any] | str

    @property
    def qualified_name(self) -> str:
        return f"{self.origin}:{self.name}"

    def load(self) -> Callable[..., Any]:
        """The class or factory."""
        return pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target


@attrs.frozen
class Failure:
    """An outside plugin that could not be loaded."""

    origin: str
    entry_point: str
    cause: str

    def __str__(self) -> str:
        return f"Plugin {self.entry_point!r} of {self.origin} failed to load: {self.cause}"


def discover() -> tuple[list[Entry], list[Failure]]:
    """The built-in components, then those of installed packages."""
    # Found by name and not by entry point, so that they need no install metadata.
    package = importlib.import_module("fusionkit_plugins")
    entries: list[Entry] = []
    failures: list[Failure] = []
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        entries += _offered(importlib.import_module(module.name), BUILT_IN)
    if os.environ.get(DISABLE_VARIABLE, "") not in ("", "0"):
        return entries, failures

    points = [
        (point.dist.name if point.dist else point.module, point)
        for point in metadata.entry_points(group="fusionkit")
    ]
    for origin, point in sorted(points, key=lambda pair: (pair[0], pair[1].name)):
        try:
            offered = _offered(point.load(), origin)
            _check(offered, entries)
        except (Exception, SystemExit) as error:
            failures.append(Failure(origin, point.name, f"{type(error).__name__}: {error}"))
        else:
            entries += offered
    return entries, failures


def check_name(name: object) -> None:
    """Refuse a name that could not be told from a composed or qualified one."""
    if not isinstance(name, str) or not name or name != name.strip() or set(name) & set("+:"):
        raise ValueError(f"{name!r} cannot name a component. Use text without '+' or ':'.")


def _offered(plugin: object, origin: str) -> list[Entry]:
    # A manager of its own keeps this plugin's errors from costing another its results.
    manager = pluggy.PluginManager("fusionkit")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name=origin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise ValueError("it implements no hook. Mark each with @fusionkit.hookimpl.")
    entries = []
    for kind in KINDS:
        for offer in getattr(manager.hook, f"fusionkit_{kind}")():
            if not isinstance(offer, Mapping):
                raise TypeError(f"fusionkit_{kind} must return a dict of names, not {offer!r}.")
            entries += [Entry(kind, name, origin, target) for name, target in offer.items()]
    return entries


def _check(offered: list[Entry], accepted: list[Entry]) -> None:
    taken = {(entry.kind, entry.qualified_name) for entry in accepted}
    for entry in offered:
        check_name(entry.name)
        if not isinstance(entry.target, str) and not callable(entry.target):
            raise TypeError(f"{entry.name!r} must be a class or a factory, not {entry.target!r}.")
        if (entry.kind, entry.qualified_name) in taken:
            raise ValueError(f"its distribution offers {entry.name!r} twice among {entry.kind}.")
