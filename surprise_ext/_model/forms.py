"""The form that each type of value has in the model file.

A list, a text, a number, true, false and null stand for themselves. Any other value is an object
whose first key names its type. An array of numbers is a .npy part of its own.
"""

from __future__ import annotations

import io
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from importlib import import_module
from itertools import chain, pairwise
from pathlib import PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from surprise import AlgoBase

from .. import _migrations
from .._core import checks, saved
from .._core.lazy import is_frame, pd
from .._data.ids import index_of, objects
from .saving import is_plain_table, plain_table, table_of

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, set, dict, int, float, str)}
_NUMERIC_KINDS = "biufMm"
_NARROW_TYPES = ["uint8", "int16", "uint16", "int32", "float32"]
_LIBRARIES = {"numpy", "pandas", "polars", "pyarrow", "scipy", "surprise", "surprise_ext"}

# All that stands under one of these keys of the state is data, whatever its class.
_DATA_KEYS = {"ratings", "_ratings", "features"}
_PLACES = {"users": "the user ids", "items": "the item ids", "labels": "the labels of events"}


class NeedsPickle(Exception):
    """The model holds code of the user's, which only a pickle can store."""


class Writer:
    """Turns values into JSON, and collects the parts that it names."""

    def __init__(self) -> None:
        self.parts: dict[str, bytes] = {}
        self.models: list[Any] = []
        # Why the first value without a form cannot be saved. Writing goes on after it, since
        # code that comes later would make the model a pickle, which can hold it.
        self.refusal: str | None = None
        self._written: dict[int, tuple[int, Any]] = {}  # the number of a dict or array, and itself
        self._keys: list[Any] = []  # the way to the current value

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return self._list(value)
        if is_plain_table(value):
            return self._table(value)
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self._list(list(value))}
        if kind not in (dict, np.ndarray):
            return self._other(value)
        if id(value) not in self._written:  # the parts of a blend share their ratings
            encoded = self._dict(value) if kind is dict else self._array(value)
            self._written[id(value)] = len(self._written), value
            return encoded
        return {"again": self._written[id(value)][0]}

    def _encode_under(self, key: Any, value: Any) -> Any:
        self._keys.append(key)
        encoded = self.encode(value)
        self._keys.pop()
        return encoded

    def _list(self, values: list[Any]) -> Any:
        if set(map(type, values)) <= {str, int}:
            return values
        if _are_alike_scalars(values):
            return {"scalars": self.encode(np.array(values))}
        return list(map(self.encode, values))

    def _dict(self, value: dict[Any, Any]) -> dict[str, Any]:
        if all(type(inner) is int and inner == n for n, inner in enumerate(value.values())):
            return {"numbered": self._list(list(value))}
        return {"dict": [[self.encode(key), self._encode_under(key, value[key])] for key in value]}

    def _table(self, table: tuple[Any, ...]) -> dict[str, Any]:
        """Write a plain table as any tuple, but know in which column each cell stands."""
        *head, columns, attrs = table
        encoded = list(map(self.encode, head))
        names = [f"the column {checks.shown(label)}" for label in head[-1]]
        encoded.append(list(map(self._encode_under, names, columns)))
        return {"tuple": [*encoded, self.encode(attrs)]}

    def _array(self, array: np.ndarray) -> dict[str, Any] | None:
        if array.dtype.kind in "OUS" and array.ndim == 1:
            cells = array.tolist()
            joined = _join_vectors(cells)
            content = self._list(cells) if joined is None else {"vectors": self.encode(joined)}
            return {"objects": content, "dtype": array.dtype.str}
        if array.dtype.kind not in _NUMERIC_KINDS:
            self._refuse(array)
            return None
        # NumPy 1 cannot write a type of dates that NumPy 2 has pickled, so it is made anew.
        plain = _narrow(array.view(array.dtype.str))
        np.save(data := io.BytesIO(), plain, allow_pickle=False)
        self.parts[name := f"{len(self.parts)}.npy"] = data.getvalue()
        return {"array": name, "dtype": array.dtype.str}

    def _other(self, value: Any) -> Any:
        kind, name = type(value), type(value).__name__
        if isinstance(value, np.str_ | PurePath):
            return str(value)
        if (form := _form_of_cell(value)) is not None:
            return {form[0]: self.encode(form[1])}
        if kind is _public_class(name) or _is_stock_splitter(kind):
            if not hasattr(value, "save"):
                return {"instance": name, "state": self.encode(dict(vars(value)))}
            self.models.append(value)
            return {"instance": name, "state": self.encode(value.__getstate__())}
        if callable(value) and value is _public_measure(getattr(value, "__name__", "")):
            return {"measure": value.__name__}
        if _is_code(value) and _DATA_KEYS.isdisjoint(self._keys):
            raise NeedsPickle
        if (form := _form_of_container(value)) is not None:
            return {form[0]: self.encode(form[1])}
        self._refuse(value)
        return None

    def _refuse(self, value: Any) -> None:
        if self.refusal is not None:
            return
        keys = [key for key in self._keys if isinstance(key, str) and key != "_fit_"]
        if "features" in keys:
            place = " of ".join([*keys[keys.index("features") + 1 :][:1], "the features"])
        else:
            place = next((_PLACES[key] for key in keys if key in _PLACES), ".".join(keys))
        example = "" if "users" in keys else f", {checks.shown(value)}"  # logs must name no user
        self.refusal = (
            f"The model cannot be saved: there is a value of the type {type(value).__name__} in "
            f"{place}{example}. A model file holds text, numbers, decimals, UUIDs, bytes, dates, "
            "times, missing values, and tuples, lists and dicts of those. Convert such values, as "
            "astype(str) does, or write a pickle with dump.dump."
        )


def _is_code(value: Any) -> bool:
    """Return whether this is a function, an algorithm, or an object of a class of the user's."""
    if isinstance(value, defaultdict) and value.default_factory is not None:
        return value.default_factory not in _FACTORIES.values()
    package = type(value).__module__.partition(".")[0]
    is_known = package in _LIBRARIES or package in sys.stdlib_module_names
    return callable(value) or isinstance(value, AlgoBase) or not is_known


def _public_class(name: str) -> type | None:
    """Return one of our models or splitters. They are the only classes that a file may name."""
    for module in map(import_module, ("surprise_ext", "surprise_ext.model_selection")):
        found = getattr(module, name) if name in module.__all__ else None
        if isinstance(found, type) and (hasattr(found, "save") or hasattr(found, "get_n_folds")):
            return found
    return None


def _is_stock_splitter(kind: type) -> bool:
    is_stock = kind.__module__ == "surprise.model_selection.split"
    return is_stock and _public_class(kind.__name__) is not None


def _public_measure(name: str) -> Any:
    """Return a built-in measure's function. They are the only functions that a file may name."""
    is_measure = name in import_module("surprise_ext._measures.built_in").MEASURES
    return getattr(import_module("surprise_ext.similarities"), name, None) if is_measure else None


def _form_of_cell(value: Any) -> tuple[str, Any] | None:
    """Return the name of a single value's type, and simpler values that stand for it."""
    kind = type(value)
    if kind is float:
        return "float", str(value)
    if isinstance(value, np.generic) and value.dtype.kind in _NUMERIC_KINDS:
        return "numpy", [value.dtype.str, value.tobytes().hex()]
    if kind in (bytes, np.bytes_):
        return "bytes", value.hex()
    if kind is Decimal:
        return "decimal", str(value)
    if isinstance(value, UUID):  # a database's driver may have its own subclass
        return "uuid", str(value)
    if kind is date:
        return "day", value.isoformat()
    if kind in (datetime, time):
        clock = value.replace(tzinfo=None).isoformat()
        return kind.__name__, [clock, _name_zone(value), value.fold]
    if kind is timedelta:
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if not kind.__module__.startswith("pandas"):
        return None
    if value is pd.NA or value is pd.NaT:
        return "missing", str(value)
    if kind is pd.Timestamp:
        return "timestamp", [value.asm8, _name_zone(value)]
    if kind is pd.Timedelta:
        return "duration", value.asm8
    if kind is pd.Period:
        return "span", [value.ordinal, value.freqstr]
    if kind is pd.Interval:  # as pd.cut gives them
        return "interval", [value.left, value.right, value.closed]
    return None


def _name_zone(moment: datetime | time) -> str | float | None:
    """Return the name of the time zone or, if it has none, its offset in seconds."""
    name = getattr(moment.tzinfo, "key", None)  # of zoneinfo
    if name is None and isinstance(moment, pd.Timestamp):
        name = getattr(moment.tzinfo, "zone", None)  # of pytz, which pandas 2 uses
    offset = moment.utcoffset()
    return name or (None if offset is None else offset.total_seconds())


def _form_of_container(value: Any) -> tuple[str, Any] | None:
    if isinstance(value, tuple):  # a named one equals the plain one
        return "tuple", list(value)
    if type(value) is range:
        return "range", [value.start, value.stop, value.step]
    if isinstance(value, defaultdict) and value.default_factory in _FACTORIES.values():
        return "defaultdict", [value.default_factory.__name__, dict(value)]  # type: ignore[union-attr]
    if isinstance(value, Mapping):
        return "mapping", dict(value)
    if isinstance(value, np.memmap):
        return "mapped", np.asarray(value)
    if type(value) is np.random.RandomState:
        return "random", value.get_state()
    if is_frame(value):
        return "frame", plain_table(value)
    if isinstance(value, pd.Series):
        return "series", [plain_table(value.to_frame(0)), value.name]
    if isinstance(value, pd.Index):
        return "index", value.tolist()
    return None


def _are_alike_scalars(values: list[Any]) -> bool:
    """Return whether these are NumPy's numbers or dates, and all of one dtype."""
    if not values or not all(issubclass(kind, np.generic) for kind in set(map(type, values))):
        return False
    dtypes = {value.dtype for value in values}
    return len(dtypes) == 1 and dtypes.pop().kind in _NUMERIC_KINDS


def _join_vectors(cells: list[Any]) -> list[Any] | None:
    """Return a column of embeddings as one array, with all that `_split_vectors` needs."""
    kinds = set(map(type, cells)) & {list, tuple, np.ndarray}
    if len(kinds) != 1:
        return None
    kind: Any = kinds.pop()
    vectors: list[Any] = [cell for cell in cells if type(cell) is kind]
    if kind is np.ndarray:
        are_alike = all(one.ndim == 1 and one.dtype == vectors[0].dtype for one in vectors)
        if not are_alike or vectors[0].dtype.kind not in _NUMERIC_KINDS:
            return None
        numbers, are_floats = np.concatenate(vectors), False
    else:
        entries = list(chain.from_iterable(vectors))
        are_floats = set(map(type, entries)) == {float}
        if not (are_floats or _are_alike_scalars(entries)):
            return None
        numbers = np.array(entries)
    lengths = np.full(len(cells), -1)
    lengths[[type(cell) is kind for cell in cells]] = list(map(len, vectors))
    others = [cell for cell in cells if type(cell) is not kind]  # such as missing ones
    return [kind.__name__, are_floats, numbers, lengths, others]


def _split_vectors(
    kind: str, are_floats: bool, numbers: np.ndarray, lengths: np.ndarray, others: list[Any]
) -> list[Any]:
    saved.check_shape("the lengths of vectors", lengths, (None,), "i")
    saved.require(lengths.min() >= -1, "a vector has a negative length")
    ends = np.cumsum(np.maximum(lengths, 0)).tolist()
    saved.check_shape("a column of vectors", numbers, (ends[-1],), _NUMERIC_KINDS)
    saved.require(np.count_nonzero(lengths < 0) == len(others), "a cell is missing")
    make: Any = {"list": list, "tuple": tuple, "ndarray": np.asarray}[kind]
    entries, remaining = numbers.tolist() if are_floats else numbers, iter(others)
    return [
        next(remaining) if length < 0 else make(entries[start:end])
        for length, (start, end) in zip(lengths.tolist(), pairwise([0, *ends]), strict=True)
    ]


def _narrow(array: np.ndarray) -> np.ndarray:
    """Return the array in the smallest type that gives back the same bits."""
    for dtype in map(np.dtype, _NARROW_TYPES if array.dtype.kind in "iuf" else ()):
        with np.errstate(all="ignore"):
            parts = array.ravel()[:100], array  # the first is a quick look
            are_kept = (
                one.astype(dtype).astype(one.dtype).tobytes() == one.tobytes() for one in parts
            )
            if dtype.itemsize < array.itemsize and all(are_kept):
                return array.astype(dtype)
    return array


class Reader:
    """Turns JSON back into values. `read_part` returns the bytes of a part."""

    def __init__(self, read_part: Callable[[str], bytes]) -> None:
        self.models: list[Any] = []
        self._read_part = read_part
        self._shared: list[Any] = []  # each dict and array, by the number that "again" gives

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return value if set(map(type, value)) <= {str, int} else list(map(self.decode, value))
        if type(value) is not dict:
            return value
        kind, content = next(iter(value.items()))
        content = self.decode(content)
        if kind == "again":
            saved.require(0 <= content < len(self._shared), "it refers to a missing value")
            return self._shared[content]
        if kind == "instance":
            return self._instance(content, self.decode(value["state"]))
        if kind in _MAKERS:
            return _MAKERS[kind](content)
        self._shared.append(self._dict_or_array(kind, content, value.get("dtype")))
        return self._shared[-1]

    def _dict_or_array(self, kind: str, content: Any, dtype: Any) -> Any:
        if kind == "dict":
            return dict(content)
        if kind == "numbered":
            numbered = dict(zip(content, range(len(content)), strict=True))
            saved.require(len(numbered) == len(content), "an id stands twice")
            return numbered
        if kind == "objects":  # the width of texts is found afresh, since a file may state any
            return objects(content).astype(
                {"O": object, "U": str, "S": bytes}[np.dtype(dtype).kind]
            )
        saved.require(kind == "array", f"it names the unknown type {kind!r}")
        return _read_array(content, self._read_part(content), np.dtype(dtype))

    def _instance(self, name: str, state: dict[str, Any]) -> Any:
        if (cls := _public_class(name)) is None:
            raise ValueError(f"it names the unknown class {name!r}")
        instance: Any = object.__new__(cls)
        getattr(instance, "__setstate__", instance.__dict__.update)(state)
        if hasattr(instance, "save"):
            self.models.append(instance)
        return instance


def _read_array(name: str, data: bytes, dtype: np.dtype) -> np.ndarray:
    """Return a .npy part in this dtype. `np.load` would allocate whatever its header declares."""
    stream = io.BytesIO(data)
    saved.require(np.lib.format.read_magic(stream) == (1, 0), f"{name} has an unknown version")
    shape, is_by_column, stored = np.lib.format.read_array_header_1_0(stream)
    is_narrowed = stored.name in _NARROW_TYPES and dtype.kind in "iuf"
    has_its_type = dtype.kind in _NUMERIC_KINDS and (stored == dtype or is_narrowed)
    saved.require(has_its_type, f"{name} holds {stored}, where {dtype} is declared")
    size = math.prod(shape) * stored.itemsize
    is_whole = min(shape, default=0) >= 0 and size == len(data) - stream.tell()
    saved.require(is_whole, f"{name} does not hold the shape {shape} that it declares")
    array = np.frombuffer(data, stored, offset=stream.tell())
    array = array.reshape(shape, order="F" if is_by_column else "C")
    with np.errstate(invalid="ignore"):
        widened = array.astype(dtype)
    is_exact = np.can_cast(stored, dtype) or np.array_equal(array, widened)
    saved.require(is_exact, f"{name} holds a value that is no {dtype}")
    return widened


def _make_scalar(dtype: str, digits: str) -> Any:
    saved.require(np.dtype(dtype).kind in _NUMERIC_KINDS, f"a number has the type {dtype}")
    (scalar,) = np.frombuffer(bytes.fromhex(digits), dtype)
    return scalar


def _make_scalars(array: np.ndarray) -> list[Any]:
    saved.check_shape("a list of numbers", array, (None,), _NUMERIC_KINDS)
    return list(array)


def _make_zone(zone: str | float | None) -> tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def _make_moment(cls: Any, clock: str, zone: str | float | None, fold: int) -> Any:
    return cls.fromisoformat(clock).replace(tzinfo=_make_zone(zone), fold=fold)


def _make_timestamp(moment: np.datetime64, zone: str | float | None) -> Any:
    if zone is None:
        return pd.Timestamp(moment)
    in_utc = pd.Timestamp(moment).tz_localize("UTC")
    return in_utc.tz_convert(zone if isinstance(zone, str) else _make_zone(zone))


def _make_random_state(state: Any) -> np.random.RandomState:
    saved.check_shape("a random state", state[1], (624,), "u")
    # NumPy would read from wherever this points.
    saved.require(0 <= state[2] <= len(state[1]), "a random state is out of range")
    (rng := np.random.RandomState()).set_state(state)
    return rng


def _make_measure(name: str) -> Any:
    saved.require(_public_measure(name), f"it names the unknown measure {name!r}")
    return _public_measure(name)


_MAKERS: dict[str, Callable[[Any], Any]] = {
    **_COLLECTIONS,
    **_migrations.EARLIER_FORMS,
    "float": float,
    "numpy": lambda parts: _make_scalar(*parts),
    "scalars": _make_scalars,
    "vectors": lambda parts: _split_vectors(*parts),
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "day": date.fromisoformat,
    "datetime": lambda parts: _make_moment(datetime, *parts),
    "time": lambda parts: _make_moment(time, *parts),
    "timedelta": lambda parts: timedelta(*parts),
    "missing": lambda text: {"<NA>": pd.NA, "NaT": pd.NaT}[text],
    "timestamp": lambda parts: _make_timestamp(*parts),
    "duration": lambda length: pd.Timedelta(length),
    "span": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: pd.Interval(*parts),
    "range": lambda parts: range(*parts),
    "defaultdict": lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    "mapping": dict,
    "mapped": np.asarray,
    "random": _make_random_state,
    "frame": table_of,
    "series": lambda parts: table_of(parts[0])[0].rename(parts[1]),
    "index": index_of,
    "measure": _make_measure,
}
