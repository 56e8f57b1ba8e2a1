"""What every command says on stderr: errors, warnings, progress, and why it waits."""

from __future__ import annotations

import os
import signal
import sys
import threading
import warnings
from typing import Any

import click

DEBUG_VARIABLE = "FUSIONKIT_TRACEBACK"
MISTAKES = ValueError, TypeError, OSError, MemoryError, ImportError


class Commands(click.Group):
    """Turns the library's refusals and warnings into one line each."""

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            # Unwinding removes half-written scratch files.
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except MISTAKES as error:
                if isinstance(error, BrokenPipeError) or os.environ.get(DEBUG_VARIABLE):
                    raise
                raise click.ClickException(str(error) or type(error).__name__) from error


def say(message: str) -> None:
    """Print a line on stderr."""
    click.echo(message, err=True)


def progress(**options: Any) -> Any:
    """A tqdm bar that shows only on a terminal."""
    from tqdm import tqdm

    return tqdm(disable=None, leave=False, **options)
