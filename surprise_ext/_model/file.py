"""The model file: a zip of arrays and JSON, which can be opened without running any code.

model.json holds the model's state. A list, a text, a number, true, false and null stand for
themselves. Any other value is an object whose first key names its type.
"""

from __future__ import annotations

import io
import json
import math
import os
import pickle
import zipfile
from datetime import date, timedelta
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np

from .. import _migrations
from .._core import files
from .._core.lazy import is_frame, pd
from .._data.ids import objects
from .saving import plain_table, table_of

STATE, CHECKSUMS = "model.json", "checksums.json"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_NARROW_TYPES = ["uint8", "int16", "uint16", "int32", "float32"]


class NeedsPickle(Exception):
    """The model holds a value that only a pickle can store, such as code of the user's."""


def _public_class(name: str) -> type | None:
    """Return one of our models or splitters. They are the only classes that a file may name."""
    for module in map(import_module, ("surprise_ext", "surprise_ext.model_selection")):
        found = getattr(module, name) if name in module.__all__ else None
        if isinstance(found, type) and (hasattr(found, "save") or hasattr(found, "get_n_folds")):
            return found
    return None


class _Writer:
    def __init__(self) -> None:
        self.parts: dict[str, bytes] = {}
        self.written: dict[int, tuple[int, Any]] = {}  # the number of a dict or array, and itself

    def encoded(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return value if set(map(type, value)) <= {str, int} else list(map(self.encoded, value))
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.encoded(list(value))}
        if kind not in (dict, np.ndarray):
            return self._other(value)
        if id(value) not in self.written:  # the parts of a blend share their ratings
            encoded = self._dict(value) if kind is dict else self._array(value)
            self.written[id(value)] = len(self.written), value
            return encoded
        return {"again": self.written[id(value)][0]}

    def _dict(self, value: dict[Any, Any]) -> dict[str, Any]:
        if all(type(inner) is int and inner == n for n, inner in enumerate(value.values())):
            return {"numbered": self.encoded(list(value))}
        return {"dict": [[self.encoded(key), self.encoded(value[key])] for key in value]}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind in "OU" and array.ndim == 1:
            return {"objects": self.encoded(array.tolist()), "dtype": array.dtype.str}
        if array.dtype.kind not in "biufMm":
            raise NeedsPickle
        # NumPy 1 cannot write a type of dates that NumPy 2 has pickled, so it is made anew.
        plain = _narrowed(array.view(array.dtype.str))
        np.save(data := io.BytesIO(), plain, allow_pickle=False)
        self.parts[name := f"{len(self.parts)}.npy"] = data.getvalue()
        return {"array": name, "dtype": array.dtype.str}

    def _other(self, value: Any) -> Any:
        kind, name = type(value), type(value).__name__
        if kind is float:
            return {"float": str(value)}
        if isinstance(value, np.number | np.bool_ | np.datetime64):
            return {"scalar": self.encoded(np.array([value]))}
        if isinstance(value, np.str_ | PurePath):
            return str(value)
        if isinstance(value, date | timedelta):  # as a TimeSplit holds them
            return {"date" if isinstance(value, date) else "period": str(value)}
        if kind is np.random.RandomState:
            return {"random": self.encoded(value.get_state())}
        if is_frame(value) and value.index.nlevels == 1:
            return {"frame": self.encoded(plain_table(value))}
        if kind is _public_class(name) or kind.__module__ == "surprise.model_selection.split":
            state = value.__getstate__() if hasattr(value, "save") else dict(vars(value))
            return {"instance": name, "state": self.encoded(state)}
        raise NeedsPickle


def _narrowed(array: np.ndarray) -> np.ndarray:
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


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.read = archive, list[Any]()

    def decoded(self, value: Any) -> Any:
        if type(value) is list:
            return value if set(map(type, value)) <= {str, int} else list(map(self.decoded, value))
        if type(value) is not dict:
            return value
        kind, content = next(iter(value.items()))
        if kind in ("dict", "numbered", "array", "objects"):
            self.read.append(self._shared(kind, self.decoded(content), value.get("dtype")))
            return self.read[-1]
        if kind == "instance":
            return _instance(content, self.decoded(value["state"]))
        makers = _COLLECTIONS | {
            "again": self.read.__getitem__,
            "float": float,
            "scalar": lambda array: array[0],
            "date": lambda text: pd.Timestamp(text),
            "period": lambda text: pd.Timedelta(text),
            "random": _random_state,
            "frame": table_of,
        }
        return makers[kind](self.decoded(content))

    def _shared(self, kind: str, content: Any, dtype: Any) -> Any:
        if kind in ("dict", "numbered"):
            return dict(content) if kind == "dict" else {key: n for n, key in enumerate(content)}
        if kind == "objects":
            return objects(content).astype(dtype)
        return np.load(io.BytesIO(self.archive.read(content))).astype(dtype, copy=False)


def _random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):  # NumPy would read from wherever this points
        raise ValueError("a random state is out of range")
    (rng := np.random.RandomState()).set_state(state)
    return rng


def _instance(name: str, state: dict[str, Any]) -> Any:
    if (cls := _public_class(name)) is None:
        raise ValueError(f"it names the unknown class {name!r}")
    instance: Any = object.__new__(cls)
    getattr(instance, "__setstate__", instance.__dict__.update)(state)
    return instance


def write_model(model: Any, path: str) -> None:
    """Write the model file or, for a model with code of the user's, a pickle."""
    writer = _Writer()
    try:
        state = json.dumps({"format": _migrations.FORMAT_VERSION, "model": writer.encoded(model)})
    except (NeedsPickle, RecursionError):
        with open(path, "wb") as file:
            pickle.dump({"predictions": None, "algo": model}, file, pickle.HIGHEST_PROTOCOL)
        return
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {STATE: state.encode(), **writer.parts}.items():
            archive.writestr(zipfile.ZipInfo(name), data)
        archive.writestr(zipfile.ZipInfo(CHECKSUMS), json.dumps(_checksums(archive)))


def _checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    """The zip checks each part against its sum. This list of them shows a part that was swapped."""
    return {part.filename: part.CRC for part in archive.infolist() if part.filename != CHECKSUMS}


def form_of(path: Any) -> str | None:
    """Return what a file starts like: a "zip", a "pickle", or neither."""
    with open(os.path.expanduser(path), "rb") as file:
        start = file.read(2)
    return "zip" if start == b"PK" else "pickle" if start[:1] == b"\x80" else None


def load_model(path: Any, allow_code: bool = False) -> Any:
    """Open a model that `model.save` or `surprise-ext train` wrote. That runs no code.

    Args:
        path: The file.
        allow_code: Also open a pickle, which can run any code. A model with a formula or a subclass
            of your own is one, and so is whatever `dump.dump` or release 0.3 saved.

    Returns:
        The model.

    Raises:
        ValueError: If the file is no model, is damaged, or is a pickle and `allow_code` is off.
        OSError: If the file cannot be opened.

    >>> import os, tempfile
    >>> from surprise_ext import load_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(path := os.path.join(folder, "films.model"))
    ...     load_model(path).recommend("ann", n=1).item.tolist()
    ['Jaws']
    """
    form = form_of(path)
    if form != "zip" and allow_code is not True:
        cause = "is a pickle, and opening one can run any code" if form else "is no model file"
        raise ValueError(
            f"{path} {cause}. Give a file that model.save or surprise-ext train wrote; or, for a "
            "pickle that you trust, give allow_code=True (--allow-code)."
        )
    with open(os.path.expanduser(path), "rb") as file:
        try:
            found = _read_model(file) if form == "zip" else pickle.load(file)
        except _migrations.NewerFormatError:
            raise
        except Exception as error:  # a damaged file can raise nearly anything
            raise ValueError(
                f"{path} is damaged, or is no model ({type(error).__name__}: {str(error)[:300]}). "
                "Restore it from a copy, or train the model again."
            ) from None
    model: Any = found.get("algo") if isinstance(found, dict) else found
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds no model. Give a file that model.save wrote.")
    model._file_mode_ = files.mode_of(os.fsdecode(path))
    return model


def _read_model(file: Any) -> Any:
    with zipfile.ZipFile(file) as archive:
        if any(part.compress_type != zipfile.ZIP_STORED for part in archive.infolist()):
            raise ValueError("a part is compressed")  # which could unpack to any size
        if json.loads(archive.read(CHECKSUMS)) != _checksums(archive):
            raise ValueError("a part is missing or has been changed")
        state = json.loads(archive.read(STATE))
        _migrations.refuse_newer(state["format"])
        return _Reader(archive).decoded(state["model"])
