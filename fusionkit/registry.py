"""Components by name."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from fusionkit.discovery import BUILT_IN, IN_PROCESS, KINDS, Entry, Failure, check_name, discover
from fusionkit.interfaces import Component, Prior, Projection, Solver, Weighter
from fusionkit.messages import unknown

BASES: dict[str, type[Component]] = {
    "priors": Prior,
    "solvers": Solver,
    "weighters": Weighter,
    "projections": Projection,
}
Factory = TypeVar("Factory", bound=Callable[..., Any])


class PluginWarning(UserWarning):
    """An outside plugin failed to load."""


class Registry:
    """Every known component. No name's meaning depends on the order of loading."""

    def __init__(self, entries: list[Entry], failures: list[Failure]) -> None:
        self.entries = entries
        self.failures = failures

    def names(self, kind: str) -> dict[str, Entry]:
        """The shortest unambiguous name of each component of one kind."""
        if kind not in KINDS:
            raise ValueError(unknown("kind", kind, KINDS))
        names = {
            entry.name
            if self._holders(kind, entry.name) == [entry]
            else entry.qualified_name: entry
            for entry in self.entries
            if entry.kind == kind
        }
        return dict(sorted(names.items()))

    def find(self, kind: str, name: str) -> Entry:
        """The entry under a bare name, or under ``distribution:name``."""
        holders = self._holders(kind, name)
        if len(holders) > 1:
            choices = " or ".join(sorted(repr(entry.qualified_name) for entry in holders))
            raise ValueError(f"Several plugins offer the {kind[:-1]} {name!r}. Write {choices}.")
        if not holders:
            problem = unknown(kind[:-1], name, self.names(kind))
            raise ValueError("\n".join([problem, *map(str, self.failures)]))
        return holders[0]

    def add(self, entry: Entry, replace: bool) -> None:
        """Register in this process."""
        holders = self._holders(entry.kind, entry.name)
        if holders and not replace:
            raise ValueError(
                f"The {entry.kind[:-1]} {entry.name!r} is already registered "
                f"({holders[0].origin}). Choose another name, or pass replace=True."
            )
        key = entry.kind, entry.qualified_name
        self.entries = [e for e in self.entries if (e.kind, e.qualified_name) != key] + [entry]

    def _holders(self, kind: str, name: str) -> list[Entry]:
        """Who has a name: an explicit registration, else a built-in, else every outsider."""
        claims = [e for e in self.entries if e.kind == kind and name in (e.name, e.qualified_name)]
        for origin in (IN_PROCESS, BUILT_IN):
            if first := [entry for entry in claims if entry.origin == origin]:
                return first
        return claims


@functools.cache
def registry() -> Registry:
    """This process's registry, loaded on first use. `registry.cache_clear()` starts afresh."""
    entries, failures = discover()
    for failure in failures:
        warnings.warn(str(failure), PluginWarning, stacklevel=2)
    return Registry(entries, failures)


def available(kind: str) -> list[str]:
    """The names of the "priors", "solvers", "weighters", "projections" or "methods"."""
    return list(registry().names(kind))


def register(name: str, *, replace: bool = False) -> Callable[[Factory], Factory]:
    """Decorate a component class, or a function that returns a classifier, to name it.

    The kind follows from the base class; anything else is a method. The name holds in this
    process. Taking a name that is in use needs ``replace=True``.
    """
    check_name(name)

    def decorate(target: Factory) -> Factory:
        registry().add(Entry(_kind_of(target), name, IN_PROCESS, target), replace)
        return target

    return decorate


def _kind_of(target: object) -> str:
    for kind, base in BASES.items():
        if inspect.isclass(target) and issubclass(target, base):
            return kind
    if not callable(target) or (inspect.isclass(target) and not hasattr(target, "predict")):
        raise TypeError(
            f"Cannot register {target!r}. Give a subclass of Prior, Solver, Weighter or "
            "Projection, or a function that returns a classifier."
        )
    return "methods"


def _load(entry: Entry) -> Callable[..., Any]:
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{entry.qualified_name} failed to load: {error}") from error


def make(kind: str, component: Any, /, **params: Any) -> Any:
    """A component of one kind, from its name or an instance, with `params` set."""
    if isinstance(component, str):
        factory = _load(registry().find(kind, component))
        accepted = inspect.signature(factory).parameters
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in accepted.values()):
            for name in params:
                if name not in accepted:
                    raise ValueError(unknown(f"{component!r} parameter", name, accepted))
        component, params = factory(**params), {}
    if not isinstance(component, BASES[kind]):
        raise TypeError(
            f"Expected a {kind[:-1]}'s name or an instance of fusionkit.{BASES[kind].__name__}, "
            f"not {component!r}."
        )
    return component.with_params(**params)


def make_prior(prior: str | Prior, /, **params: Any) -> Prior:
    """A prior by name, or a copy of one, with `params` set."""
    return make("priors", prior, **params)


def make_solver(solver: str | Solver, /, **params: Any) -> Solver:
    """A solver by name, or a copy of one, with `params` set."""
    return make("solvers", solver, **params)


def make_weighter(weighter: str | Weighter, /, **params: Any) -> Weighter:
    """A weighter by name, or a copy of one, with `params` set."""
    return make("weighters", weighter, **params)


def make_projection(projection: str | Projection, /, **params: Any) -> Projection:
    """A projection by name, or a copy of one, with `params` set."""
    return make("projections", projection, **params)


def make_method(method: Any, /, **params: Any) -> Any:
    """An unfitted classifier.

    Parameters
    ----------
    method : str or classifier
        A method's name, ``"PRIOR+WEIGHTER"``, or a classifier to copy. A composed method is
        ``"jsrc"`` with that prior and weighter.
    **params
        scikit-learn parameters, nested ones such as ``prior__groups`` included.
    """
    if not isinstance(method, str):
        from sklearn.base import clone

        return clone(method).set_params(**params)
    if "+" in method:
        prior, _, weighter = (part.strip() for part in method.partition("+"))
        parts = {"prior": make_prior(prior), "weighter": make_weighter(weighter)}
        return make_method(f"{BUILT_IN}:jsrc", **parts | params)
    return _load(registry().find("methods", method))().set_params(**params)
