"""MatrixMarket coordinates, as a frame."""

from __future__ import annotations

import inspect
import io
import re
from typing import Any

from .._core import personal
from .._core.lazy import pd
from .._data.schema import Schema
from ._source import BadFile, open_bytes, reading_as

_VALUES = {"pattern": b"", "integer": rb"[ \t]+[-+]?\d+(\.0*)?"}
_REAL = rb"[ \t]+[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def read_matrix_market(path: str, schema: Schema) -> pd.DataFrame:
    """Ids are the row and column numbers as they are written, from 1."""
    from scipy.io import mminfo, mmread

    with open_bytes(path, schema) as stream:
        data = stream.read().rstrip() + b"\n"
    # SciPy has this argument from 1.15 on, and from 1.18 on it warns if it is left out.
    has_choice = "spmatrix" in inspect.signature(mmread).parameters
    options: Any = {"spmatrix": False} if has_choice else {}
    with reading_as("MatrixMarket"):
        _, _, n_entries, form, kind, _ = mminfo(io.BytesIO(data))
        if form != "coordinate" or kind == "complex" or n_entries > len(data) or b"\0" in data:
            raise BadFile("it must be text that lists real entries, in the 'coordinate' format.")
        _check_entries(data, kind)
        matrix: Any = mmread(io.BytesIO(data), **options)
    role = "quantity" if schema.kind == "events" else "rating"
    return pd.DataFrame({"user": matrix.row + 1, "item": matrix.col + 1, role: matrix.data})


def _check_entries(data: bytes, kind: str) -> None:
    """SciPy reads a value as far as it looks like a number, and drops the rest of the line."""
    entry = rb"\d+[ \t]+\d+" + _VALUES.get(kind, _REAL)
    other_line = re.compile(rb"(?m)^(?![ \t]*(" + entry + rb"|%.*)?[ \t\r]*$).+")
    sizes = re.search(rb"(?m)^[ \t]*\d.*\n", data)
    if sizes and (bad := other_line.search(data, sizes.end())):
        line, text = data.count(b"\n", 0, bad.start()) + 1, bad[0].decode(errors="replace")
        raise BadFile(
            f"line {line}: {personal.shown(text.strip())} is not a row, a column and the {kind} "
            "value that the header announces. Correct it, and write decimals with a point."
        )
