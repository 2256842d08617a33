"""The model file: a zip of arrays and JSON, which can be opened without running any code.

model.json holds the model's state, in the forms of `forms.py`.
"""

from __future__ import annotations

import json
import os
import pickle
import zipfile
from dataclasses import asdict
from typing import Any

from .. import _migrations
from .._core import files, saved
from .._data.ratings import Ratings
from .forms import NeedsPickle, Reader, Writer

STATE, CHECKSUMS = "model.json", "checksums.json"


def check_savable(model: Any, ratings: Ratings) -> None:
    """Refuse, before a long fit, the settings, features, ids and labels that `save` would refuse.

    A model with code of the user's passes, since a pickle can hold any of them.
    """
    data = {
        "users": ratings.users.inner_of,
        "items": ratings.items.inner_of,
        "labels": [],
        "schema": asdict(ratings.schema),
    }
    if ratings.source is not None:
        data["labels"] = [ids.raw.tolist() for _, ids in ratings.source.labels.values()]
    _encode([model, {"ratings": data}], Writer())


def _encode(value: Any, writer: Writer) -> Any:
    """Return the value as JSON can hold it, or None if it has code of the user's."""
    try:
        encoded = writer.encode(value)
    except NeedsPickle:
        return None
    except RecursionError:
        raise ValueError(
            "The model cannot be saved: one of its attributes holds itself. Remove that attribute, "
            "or write a pickle with dump.dump."
        ) from None
    if writer.refusal is not None:
        raise ValueError(writer.refusal)
    return encoded


def _check_fits(models: list[Any]) -> None:
    for model in models:
        if model._fitted_ is not None:
            model._fitted_.check()


def write_model(model: Any, path: str) -> None:
    """Write the model file or, for a model with code of the user's, a pickle."""
    writer = Writer()
    encoded = _encode(model, writer)
    if encoded is None:
        with open(path, "wb") as file:
            pickle.dump({"predictions": None, "algo": model}, file, pickle.HIGHEST_PROTOCOL)
        return
    try:
        _check_fits(writer.models)
    except ValueError as error:
        raise ValueError(
            f"The model cannot be saved, as its file would not open: {error}. Correct what was "
            "assigned to it, or fit it again."
        ) from None
    state = json.dumps({"format": _migrations.FORMAT_VERSION, "model": encoded})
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
    if start == b"PK":
        return "zip"
    if start.startswith(b"\x80"):
        return "pickle"
    return None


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
    """Return the model. No step takes memory by a size that the file only declares."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if any(part.compress_type != zipfile.ZIP_STORED for part in parts):
            raise ValueError("a part is compressed")  # which could unpack to any size
        if sum(part.compress_size for part in parts) > os.fstat(file.fileno()).st_size:
            raise ValueError("its parts are declared larger than the file")
        if json.loads(archive.read(CHECKSUMS)) != _checksums(archive):
            raise ValueError("a part is missing or has been changed")
        state = json.loads(archive.read(STATE))
        _migrations.refuse_newer(state["format"])
        unread = set(archive.namelist())

        def read_part(name: str) -> bytes:
            saved.require(name in unread, f"the part {name} is missing, or is named twice")
            unread.remove(name)
            return archive.read(name)

        reader = Reader(read_part)
        model = reader.decode(state["model"])
    _check_fits(reader.models)
    return model
