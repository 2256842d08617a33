"""Keeping customers out of a job's log, which is kept longer and read by more people than the data.

A message quotes a user's id, and any cell that may be one, through `shown`.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import checks

_is_hidden = threading.Event()  # for the whole process, since worker threads raise errors too


@contextmanager
def hidden() -> Iterator[None]:
    """Mask personal values in all messages that are made meanwhile."""
    _is_hidden.set()
    try:
        yield
    finally:
        _is_hidden.clear()


def is_hidden() -> bool:
    return _is_hidden.is_set()


def shown(value: Any) -> str:
    """Return a value for a message or, in a log, only its form: 'c17,tea' is '*##,***'."""
    text = checks.shown(value)
    if not is_hidden():
        return text
    return re.sub(r"\\[t\\]|[^ -/:-@\[-`{-~]", _mask, text) + " (masked in a log)"


def _mask(found: re.Match[str]) -> str:
    """ASCII's punctuation and a tab stay, since they show a wrong separator."""
    if found[0].startswith("\\"):
        return found[0]
    return "#" if found[0].isdigit() else "*"
