"""Saying why a command waits while numba compiles."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

NOTICE = "Compiling the solver for this machine. This happens once, and can take half a minute."
EVENT = "numba:compile"  # not sent when code comes from numba's cache


@contextlib.contextmanager
def compile_notice(say: Callable[[str], None]) -> Iterator[None]:
    """Say `NOTICE` when the first compile starts, on any thread."""
    with contextlib.ExitStack() as cleanup:
        watcher = _AfterNumba(lambda events: cleanup.enter_context(_listening(events, say)))
        watcher.find_spec()
        sys.meta_path.insert(0, watcher)
        cleanup.callback(sys.meta_path.remove, watcher)
        yield


class _AfterNumba:
    """An import hook that finds nothing, and acts once something else has imported numba.

    Importing numba takes a third of a second, which many commands and models never need.
    """

    def __init__(self, act: Callable[[Any], None]) -> None:
        self.pending = [act]

    def find_spec(self, *_: Any, **__: Any) -> None:
        events = sys.modules.get("numba.core.event")
        if self.pending and hasattr(events, "install_listener"):
            self.pending.pop()(events)


def _listening(events: Any, say: Callable[[str], None]) -> Any:
    unsaid = [NOTICE]

    class Listener(events.Listener):
        def on_start(self, event: Any) -> None:
            if unsaid:  # numba's compiler lock is held, so threads cannot race here
                say(unsaid.pop())

        def on_end(self, event: Any) -> None:
            pass

    return events.install_listener(EVENT, Listener())
