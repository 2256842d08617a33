"""Progress bars on stderr. One appears only on a terminal or in a notebook, for long work."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

PROGRESS_DELAY = 1.0  # seconds before a bar appears


def has_display() -> bool:
    in_notebook = "ipykernel" in sys.modules and hasattr(sys.stderr, "pub_thread")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())


@cache
def _bar_class() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a notebook without widgets, which gets a text bar
        from tqdm.auto import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    # tqdm's own lock is multiprocessing's, and making one fixes that module's start method.
    bar.set_lock(threading.RLock())
    return bar


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Callable[..., Any]]:
    """Gives `advance(steps=1)`."""
    if not (show and has_display()):
        yield lambda steps=1: None
        return
    layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: {n} done in {elapsed}"
    with _bar_class()(
        desc=label, total=total, delay=PROGRESS_DELAY, leave=False, bar_format=layout
    ) as bar:
        yield bar.update


def write(line: str) -> None:
    """A line on stderr, above the bar if there is one."""
    if has_display():
        _bar_class().write(line, file=sys.stderr)
    elif sys.stderr is not None:
        print(line, file=sys.stderr)
