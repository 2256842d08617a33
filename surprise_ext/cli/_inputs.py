"""The ratings and the titles that a command works on."""

import contextlib
import difflib
import io
import os
import re
import zipfile
from argparse import Namespace
from collections.abc import Collection

from surprise import Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS, download_builtin_dataset

from .._core import checks
from ..datasets import load_demo, load_ratings
from ..datasets._demo import CREDIT, demo_titles
from ..datasets._ratings import load_titles
from ._output import note

MATCHES_SHOWN = 10


def read_data(args: Namespace) -> Dataset:
    if args.data is None:
        return load_demo()
    path, scale = args.data, args.scale
    if not os.path.exists(os.path.expanduser(path)) or os.path.isdir(path):
        if path in BUILTIN_DATASETS:
            path, scale = (
                _builtin(path),
                scale or BUILTIN_DATASETS[path].reader_params["rating_scale"],
            )
        else:
            raise ValueError(
                f"{path!r} is not a file.{checks.did_you_mean(path, BUILTIN_DATASETS)} Give a "
                f"ratings file or one of Surprise's built-in names: {', '.join(BUILTIN_DATASETS)}."
            )
    return load_ratings(
        path,
        columns=args.columns,
        sep=args.sep,
        rating_scale=scale,
        decimal=args.decimal,
        encoding=args.encoding,
    )


def describe(args: Namespace, data: Dataset) -> None:
    """Say what was read, so that a misread shows. Call it last, so that an error is one line."""
    users, items = ({row[side] for row in data.raw_ratings} for side in (0, 1))
    low, high = data.reader.rating_scale
    note(
        f"{args.data or CREDIT}: {len(data.raw_ratings):,} ratings, {len(users):,} users, "
        f"{len(items):,} items, scale {low:g} to {high:g}"
    )


def _builtin(name: str) -> str:
    path = BUILTIN_DATASETS[name].path
    if not os.path.isfile(path):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                download_builtin_dataset(name)
        except (OSError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{name} is not at {path}, and its download failed ({error}). Put it there, or "
                "set SURPRISE_DATA_FOLDER."
            ) from None
        note(f"Downloaded {name} to {path}.")
    return path


def read_titles(args: Namespace) -> dict[str, str]:
    if args.items:
        return load_titles(args.items, args.encoding)
    return demo_titles() if args.data is None else {}


def find_item(wanted: str, items: Collection[str], titles: dict[str, str]) -> str:
    """The item with this id or else this title, this title less its year, or part of a title."""
    if wanted in items:
        return wanted
    known = {item: title.casefold() for item, title in titles.items() if item in items}
    text = wanted.casefold().strip()
    matches = [item for item, title in known.items() if text == title]
    matches = matches or [item for item, title in known.items() if text in _short_forms(title)]
    if not text.isdecimal():  # a mistyped id must not turn into a film of that year
        matches = matches or [item for item, title in known.items() if text in title]
    if len(matches) == 1:
        return matches[0]

    if matches:
        listed = "; ".join(f"{titles[item]} [id {item}]" for item in matches[:MATCHES_SHOWN])
        more = "; ..." * (len(matches) > MATCHES_SHOWN)
        raise ValueError(f"{wanted!r} matches {len(matches)} titles: {listed}{more}. Give an id.")
    near = difflib.get_close_matches(wanted, [titles[item] for item in known], n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise ValueError(
        f"No rated item has the id or title {wanted!r}.{hint}"
        + " To search by title, give --items FILE." * (not titles)
    )


def _short_forms(title: str) -> set[str]:
    """'matrix, the (1999)' is also 'matrix, the', 'the matrix' and 'the matrix (1999)'."""
    bare = re.sub(r" \(\d{4}\)$", "", title)
    name, _, article = bare.rpartition(", ")
    if article not in ("the", "a", "an"):
        return {bare}
    return {bare, f"{article} {name}", f"{article} {name}{title[len(bare) :]}"}
