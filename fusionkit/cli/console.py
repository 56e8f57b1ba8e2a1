"""What every command says on stderr: errors, warnings, progress, and why it waits."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import click

from fusionkit.cli.compiling import compile_notice

DEBUG_VARIABLE = "FUSIONKIT_TRACEBACK"
MISTAKES = ValueError, TypeError, OSError, MemoryError, ImportError


class Commands(click.Group):
    """Turns the library's refusals and warnings into one line each."""

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            # Unwinding removes half-written scratch files.
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
        # Importing scikit-learn and numba makes many objects and no garbage. Looking through
        # them again and again, and once more at exit, would take a fifth of a short run.
        ctx.call_on_close(functools.partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        with warnings.catch_warnings(), compile_notice(say):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except MISTAKES as error:
                if isinstance(error, BrokenPipeError) or os.environ.get(DEBUG_VARIABLE):
                    raise
                lines = [str(error) or type(error).__name__, *getattr(error, "__notes__", ())]
                raise click.ClickException(" ".join(lines)) from error


def say(message: str) -> None:
    """Print a line on stderr."""
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may hold the line
    click.echo(clear + message, err=True)


def progress(**options: Any) -> Any:
    """A tqdm bar that shows only on a terminal."""
    from tqdm import tqdm

    return tqdm(disable=None, leave=False, **options)


@contextlib.contextmanager
def working(task: str) -> Iterator[None]:
    """On a terminal, show a task of unknown length with the time that it has taken."""
    done = threading.Event()
    with progress(desc=task, bar_format="{desc} [{elapsed}]") as bar:

        def tick() -> None:
            while not done.wait(1):
                bar.refresh()

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            done.set()
