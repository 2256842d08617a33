"""The ratings, titles, ids and models that a command reads."""

import contextlib
import difflib
import io
import os
import re
import zipfile
from argparse import Namespace
from typing import Any

import numpy as np
from surprise import Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS, download_builtin_dataset

from .._core import checks, personal
from .._core.lazy import pd
from .._data.dataset import ratings_of
from .._data.feedback import EVENTS
from .._data.id_columns import (
    find_list_columns,
    find_listed_column,
    header_of,
    list_places,
    propose_id_columns,
)
from .._data.ids import Ids, id_as_text
from .._data.ratings import Ratings
from .._data.schema import ARGUMENTS, Schema
from .._model.lists import Recommender
from .._nightly.job import open_fitted
from ..datasets._kinds import parse_weights
from ..datasets._load import CREDIT, demo_titles, load, load_demo, schema_like
from ..datasets._questions import label_of
from ..datasets._roles import parse_columns
from ..datasets._side_files import (
    load_features,
    load_groups,
    load_list,
    load_titles,
    naming,
    none_known,
)
from ._output import note

MATCHES_SHOWN = 10


def input_files(args: Namespace) -> list[str | None]:
    """Every file that the command may read, and the built-in sets, none of which it may write."""
    given = vars(args)
    measures = [given.get("measure"), *(given.get("measures") or [])]
    return [
        *given.get("datasets", ()),
        *map(given.get, ("data", "items", "model", "candidates", "exclude", "features", "groups")),
        *map(given.get, ("forget_users", "forget_items")),
        *map(formula_file, measures),
        *(builtin.path for builtin in BUILTIN_DATASETS.values()),
    ]


def _encoding(args: Namespace) -> str:
    return args.encoding or "utf-8"


def formula_file(name: str | None) -> str | None:
    """The file of a measure that is given as file.py:name."""
    path = (name or "").rpartition(":")[0]
    return os.path.expanduser(path) if path.lower().endswith(".py") else None


def reading_flags(args: Namespace, kind: str | None = None) -> dict[str, Any]:
    """Return the fields of the Schema that the flags give. `kind` is that of an earlier model."""
    if args.events or args.weights:
        if args.scale or args.duplicates:
            raise ValueError(
                "Events are all kept, and unrated. Leave out --duplicates and --scale."
            )
        kind = "events"
    elif args.scale or args.duplicates:
        kind = kind or "ratings"
    given = {name: getattr(args, name) for name in ARGUMENTS} | {
        "kind": kind,
        "columns": parse_columns(args.columns, kind),
        "weights": parse_weights(args.weights),
        "scale": None if args.scale is None else checks.scale("rating_scale", args.scale),
    }
    return {name: value for name, value in given.items() if value is not None}


def read_data(args: Namespace, like: Ratings | None = None) -> Dataset:
    """Return DATA, read as an earlier model's ratings were, unless a flag says otherwise."""
    given = reading_flags(args, None if like is None else like.schema.kind)
    if args.data is None:
        if args.events:
            raise ValueError("--events reads a log, and the demo set holds ratings. Give DATA.")
        return load_demo()
    path = args.data
    if path in BUILTIN_DATASETS and not os.path.isfile(path):
        given.setdefault("scale", BUILTIN_DATASETS[path].reader_params["rating_scale"])
        path = _builtin(path)
    elif not os.path.exists(os.path.expanduser(path)):
        raise ValueError(
            f"{path!r} is not a file.{checks.did_you_mean(path, BUILTIN_DATASETS)} Give a ratings "
            f"file or one of Surprise's built-in names: {', '.join(BUILTIN_DATASETS)}."
        )
    if like is not None:
        return load(path, schema_like(like, **given))
    return load(path, Schema(kind=given.pop("kind", None), **given))


def describe(args: Namespace, data: Dataset) -> None:
    """Say what was read, so that a misread shows. Call it last, so that an error is one line."""
    ratings = ratings_of(data)
    holder = "order" if ratings.schema.has_no_users else "user"
    sides = f"{len(ratings.users):,} {holder}s, {len(ratings.items):,} items"
    if ratings.feedback is EVENTS:
        counts = f"{len(ratings.history):,} events of {len(ratings):,} pairs, {sides}"
    else:
        counts = (
            f"{len(ratings):,} ratings, {sides}, scale {ratings.scale[0]:g} to {ratings.scale[1]:g}"
        )
    reading = f"read as {ratings.feedback.name}{_describe_columns(ratings.schema)}"
    example = ""
    if not personal.is_hidden():
        example = f"; the first is of {ratings.name_of(0).replace('user', holder, 1)}"
    note(f"{args.data or CREDIT}: {counts}; {reading}{example}")


def _describe_columns(schema: Schema) -> str:
    """Return each role's column by name or, without a header, by position from 0."""
    if schema.layout != "long" or not schema.places:
        return ""
    roles = sorted(schema.places, key=schema.places.__getitem__)
    labels = [f"{role}={label_of(schema.header, schema.places[role])}" for role in roles]
    return f" from {', '.join(labels)}"


def _builtin(name: str) -> str:
    """Return the path of one of Surprise's built-in sets, downloaded if need be."""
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


def read_titles(args: Namespace, items: Ids) -> dict[str, str]:
    """Return the titles, by the text of each item's id."""
    if args.items:
        return load_titles(args.items, items, _encoding(args))
    return {} if args.data or getattr(args, "model", None) else demo_titles()


def read_model(path: str, args: Namespace) -> Recommender:
    return open_fitted(path, args.allow_code)


def read_ids(path: str | None, args: Namespace, ids: Ids, verb: str) -> list[Any]:
    """Return the ids of a file, in the form of the known ones. None of them need be known."""
    if path is None:
        return []
    frame = load_list(path, ids, _encoding(args))
    if frame.empty:
        return []
    with naming(path):
        place = find_listed_column(frame, ids)
        if place is None:
            places = propose_id_columns(header_of(frame), ids.kind) or list_places(frame)
            if len(places) > 1 and places == list_places(frame):
                raise none_known(frame, ids)
            place = places[0]
    listed = list(dict.fromkeys(ids.typed(map(id_as_text, frame.iloc[:, place].dropna()))))
    n_unknown = np.count_nonzero(ids.find(listed) < 0)
    others = f" {n_unknown:,} of them are not in the data." if n_unknown else ""
    note(f"{path}: {verb} {len(listed):,} {ids.kind}(s).{others}")
    return listed


def read_filter(
    path: str, args: Namespace, ratings: Ratings, flag: str
) -> list[Any] | pd.DataFrame:
    """Return the items of --candidates or --exclude, or a frame if the file has pairs."""
    frame = load_list(path, ratings.items, _encoding(args))
    if frame.empty and flag == "candidates":
        raise ValueError(
            f"{path} is empty, so nothing could be listed. Give one item id on each line."
        )
    if frame.empty:
        return []
    with naming(path):
        user, item = find_list_columns(frame, ratings.users, ratings.items)
        if item is None:
            raise none_known(frame, ratings.items)
        if user is not None:
            _require_a_user(frame.iloc[:, user], args, ratings.users)
    if user is not None:
        return _read_pairs(path, frame.iloc[:, [user, item]], ratings)
    _note_unknown(path, frame.iloc[:, item], ratings.items)
    return _known(frame.iloc[:, item], ratings.items)


def _require_a_user(cells: pd.Series, args: Namespace, users: Ids) -> None:
    """Pairs without any user who gets a list would be no rule at all."""
    texts = set(map(id_as_text, cells.dropna()))
    if getattr(args, "user", None) not in texts and not any(map(users.knows, texts)):
        raise ValueError(
            f"The column {checks.shown(cells.name)} holds no known user. Give users as the data "
            f"has them, such as {users.shown(id_as_text(users.raw[0]))}, or remove it for a rule "
            "for everyone."
        )


def _known(cells: pd.Series, ids: Ids) -> list[Any]:
    return [ids.match(cell) for cell in cells.dropna() if ids.knows(cell)]


def _read_pairs(path: str, pairs: pd.DataFrame, ratings: Ratings) -> pd.DataFrame:
    halves = pairs[pairs.count(axis=1) == 1]
    if len(halves):
        raise ValueError(
            f"{path} has a line with only {personal.shown(halves.iloc[0].dropna().iloc[0])}. "
            "Give a user and an item on each line."
        )
    columns = {}
    for ids, (_, cells) in zip((ratings.users, ratings.items), pairs.dropna().items(), strict=True):
        _note_unknown(path, cells, ids)
        columns[ids.kind] = ids.typed(map(id_as_text, cells))
    return pd.DataFrame(columns, dtype=object)


def _note_unknown(path: str, cells: pd.Series, ids: Ids) -> None:
    if unknown := [cell for cell in cells.dropna() if not ids.knows(cell)]:
        note(
            f"{path}: {len(unknown):,} of {len(cells):,} lines have an unknown {ids.kind}, such as "
            f"{ids.shown(unknown[0])}."
        )


def read_groups(path: str, args: Namespace, items: Ids) -> pd.Series:
    return load_groups(path, items, _encoding(args))


def read_features(args: Namespace) -> pd.DataFrame | None:
    if args.features is None:
        if args.feature_columns or args.feature_sep:
            raise ValueError(
                "--feature-columns and --feature-sep say how to read --features. Give that too."
            )
        return None
    return load_features(args.features, args.feature_columns, args.feature_sep, _encoding(args))


def find_item(wanted: str, items: Ids, titles: dict[str, str]) -> Any:
    """Return the item with this id or else this title, this title less its year, or part of a
    title.
    """
    if items.knows(wanted):
        return items.match(wanted)
    known = {item: title.casefold() for item, title in titles.items() if items.knows(item)}
    text = wanted.casefold().strip()
    matches = [item for item, title in known.items() if text == title]
    matches = matches or [item for item, title in known.items() if text in _short_forms(title)]
    if not text.isdecimal():  # a mistyped id must not turn into a film of that year
        matches = matches or [item for item, title in known.items() if text in title]
    if len(matches) == 1:
        return items.match(matches[0])

    if matches:
        listed = "; ".join(f"{titles[item]} [id {item}]" for item in matches[:MATCHES_SHOWN])
        more = "; ..." if len(matches) > MATCHES_SHOWN else ""
        raise ValueError(f"{wanted!r} matches {len(matches)} titles: {listed}{more}. Give an id.")
    near = difflib.get_close_matches(wanted, [titles[item] for item in known], n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    hint = hint if titles else " To search by title, give --items FILE."
    raise ValueError(f"No rated item has the id or title {wanted!r}.{hint}")


def _short_forms(title: str) -> set[str]:
    """'matrix, the (1999)' is also 'matrix, the', 'the matrix' and 'the matrix (1999)'."""
    bare = re.sub(r" \(\d{4}\)$", "", title)
    name, _, article = bare.rpartition(", ")
    if article not in ("the", "a", "an"):
        return {bare}
    return {bare, f"{article} {name}", f"{article} {name}{title[len(bare) :]}"}
