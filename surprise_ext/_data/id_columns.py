"""Which column of a catalogue, of a file of titles or of a list holds the ids.

It is the one whose values are the data's ids. Names settle only what the values leave open: small
numbers, such as a stock or a row's number, are often some item's id by chance.
"""

from __future__ import annotations

from typing import Any

from .._core import personal
from .._core.checks import shown
from .._core.lazy import pd
from .ids import Ids, id_as_text
from .names import EVENTS, columns_named, id_names, names_row_numbers

RIVAL_SHARE = 0.5  # of the most matches that any column has; a column with fewer is no rival


def find_id_column(frame: pd.DataFrame, ids: Ids) -> int | None:
    """Return the place of the column that holds these ids, or None if no column has any."""
    header = header_of(frame)
    matches = {place: count_known(frame.iloc[:, place], ids) for place in range(len(header))}
    matches = {place: count for place, count in matches.items() if count}
    if not matches:
        return None
    for place in matches:
        if header[place].casefold() == ids.kind:
            return place

    named = [place for place in propose_id_columns(header, ids.kind) if _is_filled(frame, place)]
    has_named_match = not set(named).isdisjoint(matches)
    if has_named_match and is_index(header[0]):
        matches.pop(0, None)
    most = max(matches.values())
    rivals = [place for place, count in matches.items() if count >= RIVAL_SHARE * most]

    best = _pick_among_rivals(frame, rivals, matches, ids)

    describes_most = matches[best] >= RIVAL_SHARE * len(ids)
    if describes_most or _has_known_word(frame.iloc[:, best], ids):
        return best
    # A few numbers match, which may be chance. The ids may be in a likelier column, and unknown.
    is_usual_place = best in named or best == 0
    for place in named[: named.index(best)] if best in named else named:
        if place not in rivals and (_has_number(frame.iloc[:, place]) or not is_usual_place):
            if header[place].casefold() == ids.kind:
                return None
            raise _doubt(frame, [place, best], ids)
    return best


def _pick_among_rivals(
    frame: pd.DataFrame, rivals: list[int], matches: dict[int, int], ids: Ids
) -> int:
    """Return the rival with the best name. Row numbers come last."""
    header = header_of(frame)
    for tier in id_names(ids.kind):
        proposed = columns_named(header, {ids.kind: (tier,)}).get(ids.kind, [])
        if named_rivals := [place for place in rivals if place in proposed]:
            return _pick_best(frame, named_rivals, matches, ids)
    if len(rivals) > 1 and rivals[0] == 0 and is_index(header[0]):
        other = _pick_best(frame, rivals[1:], matches, ids)
        if matches[other] < matches[0] and frame.iloc[:, other].is_unique:
            raise _doubt(frame, [0, other], ids)
        if matches[other] == matches[0] and counts_from_start(frame.iloc[:, 0]):
            return other
    return _pick_best(frame, rivals, matches, ids)


def find_list_columns(frame: pd.DataFrame, users: Ids, items: Ids) -> tuple[int | None, int | None]:
    """Return the places of the users and the items, in a list of items or of (user, item) pairs."""
    header = header_of(frame)
    places = list_places(frame)
    named_users = columns_named(header, EVENTS).get("user", [])
    if named_users:
        user = _find_among(frame, named_users, users)
        user = named_users[0] if user is None else user  # all of them may be new
    else:
        user = _find_unnamed_users(frame, places, users, items)
    others = [place for place in places if place != user and place not in named_users]
    return user, _find_among(frame, others, items)


def find_listed_column(frame: pd.DataFrame, ids: Ids) -> int | None:
    """`find_id_column` for a list, whose row numbers are never its ids."""
    return _find_among(frame, list_places(frame), ids)


def list_places(frame: pd.DataFrame) -> list[int]:
    """Return the places of the columns, without that of any row numbers."""
    places = list(range(frame.shape[1]))
    if len(places) > 1 and is_index(header_of(frame)[0]) and counts_from_start(frame.iloc[:, 0]):
        return places[1:]
    return places


def propose_id_columns(header: list[str], kind: str) -> list[int]:
    """Return the columns that are named as such ids are, the likeliest first."""
    places = []
    for tier in id_names(kind):
        places += columns_named(header, {kind: (tier,)}).get(kind, [])
    return list(dict.fromkeys(places))


def header_of(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name in frame.columns]


def is_index(name: str) -> bool:
    """Return whether pandas, R or a spreadsheet would give its rows' labels this name."""
    return names_row_numbers(name) and name.casefold() != "id"


def counts_from_start(cells: pd.Series) -> bool:
    texts = [id_as_text(cell) for cell in cells.tolist()]
    return any(texts == list(map(str, range(start, start + len(texts)))) for start in (0, 1))


def count_known(cells: pd.Series, ids: Ids) -> int:
    """Return how many of the ids stand in this column."""
    return len(_known_in(cells, ids))


def _known_in(cells: pd.Series, ids: Ids) -> set[Any]:
    if cells.dtype.kind == "f" and float not in ids.types and (cells % 1 > 0).any():
        return set()  # an embedding has hundreds of such columns
    try:
        distinct = set(cells.dropna().tolist())
    except TypeError:  # lists
        return set()
    return {ids.match(cell) for cell in distinct} & ids.inner_of.keys()


def _has_known_word(cells: pd.Series, ids: Ids) -> bool:
    """Return whether the column has an id that is more than a number, and so is not by chance."""
    return not all(map(_is_number, _known_in(cells, ids)))


def _has_number(cells: pd.Series) -> bool:
    return any(map(_is_number, cells.dropna().tolist()))


def _is_number(cell: Any) -> bool:
    return id_as_text(cell).replace(".", "").isdecimal()


def _is_filled(frame: pd.DataFrame, place: int) -> bool:
    return bool(frame.iloc[:, place].notna().any())


def _find_among(frame: pd.DataFrame, places: list[int], ids: Ids) -> int | None:
    found = find_id_column(frame.iloc[:, places], ids)
    return None if found is None else places[found]


def _find_unnamed_users(
    frame: pd.DataFrame, places: list[int], users: Ids, items: Ids
) -> int | None:
    """Return the first column, if it holds users and the second items; or a column of users."""
    named_items = propose_id_columns(header_of(frame), "item")
    if named_items and is_index(header_of(frame)[0]):  # the labels of a frame's rows
        places = [place for place in places if place != 0]
    if len(places) < 2:
        return None
    first, second = frame.iloc[:, places[0]], frame.iloc[:, places[1]]
    if places[0] not in named_items and count_known(first, users) and count_known(second, items):
        may_count_rows = counts_from_start(first) and id_as_text(first.iloc[0]) == "0"
        if may_count_rows or is_index(str(first.name)):
            raise ValueError(
                "Its first column may hold users, or the numbers of the rows. Give it the header "
                "'user,item' for pairs, or else 'id,item'."
            )
        return places[0]
    for place in places:
        cells = frame.iloc[:, place]
        if _has_known_word(cells, users) and not count_known(cells, items):
            return place
    return None


def _pick_best(frame: pd.DataFrame, places: list[int], matches: dict[int, int], ids: Ids) -> int:
    """Return the column with the most matches. A tie is a doubt, unless the columns are equal."""
    best = max(places, key=matches.__getitem__)
    tied = [place for place in places if matches[place] == matches[best]]
    for place in tied:
        if frame.iloc[:, place].tolist() != frame.iloc[:, best].tolist():
            raise _doubt(frame, [best, place], ids)
    return best


def _doubt(frame: pd.DataFrame, places: list[int], ids: Ids) -> ValueError:
    def describe(place: int) -> str:
        example = frame.iloc[:, place].dropna().tolist()[0]
        return f"{shown(frame.columns.tolist()[place])} (such as {personal.shown(example)})"

    first, second = map(describe, places[:2])
    return ValueError(
        f"The {ids.kind} ids may be in the column {first} or in {second}. Name their column "
        f"{ids.kind!r} in the header, and remove the other if it has that name."
    )
