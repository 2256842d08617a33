"""The `surprise-ext` command: arguments and printing only."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

from .. import _startup
from .._core import personal
from .._core.parallel import has_display
from ._arguments import build_parser
from ._output import PipeAware, note, signs_of_life

__all__ = ["main"]

# What the package raises for a user's mistake. Anything else is a bug, and keeps its traceback.
MISTAKES = (ValueError, KeyError, NameError, OSError, ImportError, MemoryError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    shown = set()

    def show_once(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"surprise-ext: warning: {message}")

    try:
        _startup.finish()
        stdout = None if sys.stdout is None else PipeAware(sys.stdout)
        with warnings.catch_warnings(), redirect_stdout(stdout):
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show_once
            try:
                args = build_parser().parse_args(argv)
                with signs_of_life(), nullcontext() if has_display() else personal.hidden():
                    args.run(args)
            finally:
                print(end="", flush=True)
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MISTAKES as error:
        note(f"surprise-ext: error: {_describe(error)}")
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])  # str() of a KeyError adds quotes
    return str(error) or type(error).__name__
