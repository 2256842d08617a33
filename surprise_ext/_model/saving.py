"""The format version of saved models.

A saved model names only its public class. The rest is Surprise's objects, arrays and built-in
values, so that private modules are free to move. To change what a state holds, raise
FORMAT_VERSION, convert older states in `unstamped`, and add a file to tests/saved.
"""

from pickle import UnpicklingError
from typing import Any

FORMAT_VERSION = 1


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, "_format_version": FORMAT_VERSION}


def unstamped(state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    version = state.pop("_format_version")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was saved in format version {version}, by a newer surprise-ext. This one "
            f"reads up to version {FORMAT_VERSION}. Upgrade surprise-ext to open it."
        )
    return state


class NewerFormatError(UnpicklingError, ValueError):
    pass
