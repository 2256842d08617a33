"""Where the loader is in doubt it asks, and spells out the argument that answers."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from .._data.schema import Schema


def to_paste(**arguments: Any) -> str:
    """Return arguments of a loader, as Python and then as the command line spell them."""
    in_python = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    flags = [flag for name, value in arguments.items() for flag in _as_flags(name, value)]
    return f"{in_python} ({' '.join(flags)})"


def _as_flags(name: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        texts = [",".join(f"{key}={'' if one is None else one}" for key, one in value.items())]
    else:
        texts = list(map(str, value if isinstance(value, list) else [value]))
    # After a space, argparse would take "-x" for another flag.
    return [f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}" for text in texts]


def label_of(header: list[str], place: int) -> str | int:
    """Return a column's name if `columns` can take it on the command line, or else its position."""
    name = header[place] if place < len(header) else ""
    is_unique = [other.casefold() for other in header].count(name.casefold()) == 1
    is_plain = name == name.strip() and name.isprintable() and "," not in name
    return name if name and is_unique and is_plain and not name.isdecimal() else place


def columns_with(schema: Schema, **places: int | None) -> dict[str, Any]:
    """Return the caller's `columns` with these roles added."""
    columns = dict(schema.columns or {})
    for role, place in places.items():
        columns[role] = None if place is None else label_of(schema.header, place)
    return columns
