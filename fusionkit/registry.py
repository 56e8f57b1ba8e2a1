"""Components by name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from fusionkit.catalog import Catalog
from fusionkit.catalog import PluginWarning as PluginWarning
from fusionkit.discovery import BASES, BUILT_IN, IN_PROCESS, PLUGIN_ERRORS, Entry, cause, check_name
from fusionkit.interfaces import Prior, Projection, Solver, Weighter
from fusionkit.messages import unknown

UNDECLARED = " A parameter is an annotated field of an @attrs.frozen class, with @register on top."
Factory = TypeVar("Factory", bound=Callable[..., Any])


@functools.cache
def registry() -> Catalog:
    """This process's components, found on first use. `registry.cache_clear()` starts afresh."""
    return Catalog()


def available(kind: str) -> list[str]:
    """The names of the "priors", "solvers", "weighters", "projections" or "methods"."""
    return list(registry().names(kind))


def register(name: str, *, replace: bool = False) -> Callable[[Factory], Factory]:
    """Decorate a component class, or a function that returns a classifier, to name it.

    The kind follows from the base class; anything else is a method. The name holds in this
    process, and in any worker that one of fusionkit's estimators is sent to.

    Parameters
    ----------
    name : str
        Any text without ``+`` or ``:``.
    replace : bool
        Whether to take a name that is in use. Running the same definition again, as a notebook
        does, needs no such leave.
    """
    if callable(name):
        raise TypeError('register needs a name. Write @fusionkit.register("NAME").')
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


def build(entry: Entry, /, **params: Any) -> Any:
    """Call an entry's class or factory. However a plugin breaks, the error names it."""
    broken = f"The {entry.kind[:-1]} {entry.qualified_name!r} failed to load: "
    try:
        factory = entry.load()
    except PLUGIN_ERRORS as error:
        raise ValueError(broken + cause(error)) from error
    accepted = inspect.signature(factory).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in accepted.values()):
        for name in params:
            if name not in accepted:
                hint = UNDECLARED if hasattr(factory, name) else ""
                raise ValueError(unknown(f"{entry.name!r} parameter", name, accepted) + hint)
    try:
        made = factory(**params)
    except PLUGIN_ERRORS as error:
        if isinstance(error, ValueError | TypeError) or entry.origin in (BUILT_IN, IN_PROCESS):
            raise
        raise ValueError(broken + cause(error)) from error
    base = BASES.get(entry.kind)
    if not (isinstance(made, base) if base else hasattr(made, "set_params")):
        wanted = f"fusionkit.{base.__name__}" if base else "scikit-learn classifier"
        raise TypeError(f"{broken}it gave {made!r}, which is no {wanted}.")
    return made


def make(kind: str, component: Any, /, **params: Any) -> Any:
    """A component of one kind, from its name or an instance, with `params` set."""
    if isinstance(component, str):
        return build(registry().find(kind, component), **params)
    if not isinstance(component, BASES[kind]):
        raise TypeError(
            f"Expected a {kind[:-1]}'s name or an instance of fusionkit.{BASES[kind].__name__}, "
            f"not {component!r}." + (" Add () to the class." if inspect.isclass(component) else "")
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
    return build(registry().find("methods", method)).set_params(**params)
