"""Step 5: from a table to Records. Ratings must all be usable; a log's guests are left out."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pa, pc, pd
from .._core.tuples import encode
from .._data import names
from .._data.columns import FOR_GUESTS
from .._data.entries import LARGEST_RATING, RATING_RULE, unusable
from .._data.ids import Coded, Ids, id_as_text
from .._data.records import Records, records_of_codes
from .._data.times import TimeColumn, Times
from ._sample import is_number, to_float
from ._source import BadFile
from ._table import Table

# What databases, R and pandas write for a cell that is not there.
NOTHING = {None, "", "NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"}
KINDS_SHOWN = 12
LABELS = ["kind", "basket"]
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}


def parse_weights(weights: Any) -> dict[Any, float] | None:
    """Return the value of each kind of event, checked."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping | pd.Series) or not len(weights):
        wanted = "a dict from each kind of event to its value, such as {'view': 1, 'buy': 5}"
        raise checks.invalid("weights", weights, wanted)
    return {
        kind: checks.number(f"weights[{shown(kind)}]", value, -LARGEST_RATING, LARGEST_RATING)
        for kind, value in weights.items()
    }


def records_of(table: Table) -> Records:
    """Return the rows that count."""
    _refuse_other_rows(table)
    keep = ~_blank_rows(table)
    ones = np.broadcast_to(1.0, len(keep))  # they take no memory, and are replaced below
    events = records_of_codes(
        table.columns["user"], table.columns["item"], ones, schema=table.schema
    )
    if table.schema.kind == "events":
        events, keep = _as_log(events, table, keep)
    else:
        events = _as_ratings(events, table, keep)
    stamps = _joined_time(table) if table.stamps is None else table.stamps
    if not keep.all():
        events = events.select(rows := np.flatnonzero(keep)).renumbered()
        stamps = None if stamps is None else stamps.take(rows)
    column = (
        None
        if stamps is None
        else Times(TimeColumn(stamps, table.schema.time_format, table.schema.day_form))
    )
    return replace(events, stamps=column)


def _blank_rows(table: Table) -> np.ndarray:
    """Return the rows of a text file that hold only separators, as spreadsheets leave them."""
    is_blank = table.holds("item", [None] if table.schema.separator else [])
    if is_blank.any():
        for role in table.columns:
            is_blank &= table.holds(role, [None])
        if table.stamps is not None:
            is_blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(table.stamps), ""))
    return is_blank


def _refuse_other_rows(table: Table) -> None:
    """Refuse a second header, a row of totals and a swallowed line, in a text file."""
    schema, (inner_users, users) = table.schema, table.columns["user"]
    if schema.format not in ("text", "xlsx"):
        return
    user, item = ("".join(schema.header[schema.places[role] :][:1]) for role in ("user", "item"))
    if not user.isdecimal() and (is_header := table.holds("user", [user])).any():
        is_header &= table.holds("item", [item])
        table.refuse(is_header, " repeats the header. Remove it.")
    for role in ("user", "item"):
        is_long = table.holds(
            role, [text for text in table.columns[role][1].raw if text and "\n" in text]
        )
        table.refuse(is_long, f": the {role} id runs over several lines; close its quote.")
    name = users.raw[inner_users[-1]]
    if inner_users[-1] and name and names.names_a_summary(name):
        is_named = inner_users == inner_users[-1]
        if table.name_of(int(is_named.argmax())) == table.name_of(len(is_named) - 1):
            cause = f"the last row, {shown(name)}, looks like a summary of the others"
            table.refuse(is_named, f": {cause}. Remove it or, if that is a user, move it up.")


def _as_ratings(events: Records, table: Table, keep: np.ndarray) -> Records:
    for role in ("user", "item"):
        is_empty = table.holds(role, [None, "\\N"]) & keep
        cause = (
            ", the {} id is missing" if table.schema.format == "frame" else ": the {} id is empty"
        )
        table.refuse(is_empty, f"{cause.format(role)}. Remove the row. {FOR_GUESTS}")
    if "rating" not in table.columns:
        return replace(events, values=np.ones(len(events)))
    (codes, cells), numbers = table.columns["rating"], _numbers(table, "rating")
    if (is_bad := unusable(numbers)).any() and (rows := is_bad[codes] & keep).any():
        place = codes[rows.argmax()]
        cell, cause = shown(cells.raw[[place]].item()), f"cannot be used: {RATING_RULE}"
        if np.isnan(numbers[place]):
            cause = "is not a number"
        cause = "is empty" if cell in ("None", "nan") else f"{cell} {cause}"
        table.refuse(
            rows,
            f": the rating {cause}. Correct or remove the row, or give {argument('columns')}: the "
            "user and item columns, then the rating if any.",
        )
    return replace(events, values=numbers[codes])


def _numbers(table: Table, role: str) -> np.ndarray:
    """Return the value of each distinct cell of a column, with NaN for one that is no number."""
    cells, decimal = table.columns[role][1].raw, table.schema.decimal
    if cells.dtype != object:
        return cells
    texts = [str(int(cell) if isinstance(cell, bool) else cell).strip() for cell in cells]
    if role == "quantity":  # as accountants write them: 1 000, (2) and 2-
        texts = [re.sub(r"[ '\xa0\u202f]", "", text) for text in texts]
        texts = [re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text) for text in texts]
    # Without returns, only the sign of a quantity counts.
    if decimal is None and (role == "rating" or any(text[:1] in "-\u2212" for text in texts)):
        _refuse_unclear_marks(table, role, texts)
    grouping = {".": ",", ",": "."}.get(decimal or "")

    def value(text: str) -> float:
        if grouping and (group := _GROUPED[grouping].match(text)):
            text = group[0].replace(grouping, "") + text[group.end() :]
        return to_float(text) if is_number(text) and not (grouping and grouping in text) else np.nan

    return np.array(list(map(value, texts)), np.float64)


def _refuse_unclear_marks(table: Table, role: str, texts: list[str]) -> None:
    """1,234 may be a count of plays or a decimal. So may 1.234, where semicolons hint at it."""
    marked = {mark: [text for text in texts if mark in text and is_number(text)] for mark in ".,"}
    for mark, other in [(",", "."), (".", ",")] if table.schema.separator == ";" else [(",", ".")]:
        grouped = list(filter(_GROUPED[mark].fullmatch, marked[mark]))
        if grouped and (marked[other] or grouped == marked[mark]):
            table.refuse(
                table.columns[role][0] == texts.index(grouped[0]),
                f": in the {role} {shown(grouped[0])}, {mark!r} may mark decimals or thousands. "
                f"Give the decimal mark with {argument('decimal')}.",
            )


def _as_log(events: Records, table: Table, keep: np.ndarray) -> tuple[Records, np.ndarray]:
    """Return the events with their values, and the rows to keep. A warning counts the others."""
    labels = {role: _as_text(column) for role, column in table.columns.items() if role in LABELS}
    events = replace(events, quantities=_quantities(table), labels=labels)
    is_guest, is_return = table.holds("user", NOTHING) & keep, events.are_returns
    lacks_item = table.holds("item", NOTHING) & keep & ~is_guest
    keep, notes = keep & ~is_guest & ~lacks_item, []
    if (is_guest | is_return).any():
        notes.append(
            f"Left out: {is_guest.sum():,} rows of guests, and {is_return.sum():,} returns, "
            f"{np.sum(is_return & keep):,} of them by known users, whose purchases they cancel."
        )
    if lacks_item.any():
        notes.append(f"Left out: {lacks_item.sum():,} rows without an item.")
    values = _values(table, keep & ~is_return, notes)
    keep &= values != 0
    header, places = table.schema.header, table.schema.places
    unused = [name for place, name in enumerate(header) if place not in places.values()]
    if rated := names.columns_named(unused, names.SURE_RATINGS):
        name = shown(unused[rated["rating"][0]])
        notes.append(f"The column {name} is not used; load_ratings reads ratings.")
    elif unused and {"time", "date", "day"}.isdisjoint({**places, **(table.schema.columns or {})}):
        way_out = "give columns={'time': ...} (--columns time=..)"
        notes.append(f"No column is read as the time. If one of {shown(unused)} is, {way_out}.")
    if notes:
        checks.warn(" ".join(notes))
    return replace(events, values=np.where(is_return, 0, values)), keep


def _as_text(column: Coded) -> Coded:
    """Labels are text, so that those of a frame match those of a file."""
    codes, cells = column
    inner_of: dict[str | None, int] = {}
    texts = [None if cell in NOTHING else id_as_text(cell) for cell in cells.raw]
    return encode(texts, inner_of)[codes], Ids(cells.kind, inner_of)


def _quantities(table: Table) -> np.ndarray | None:
    if "quantity" not in table.columns:
        return None
    (codes, cells), numbers = table.columns["quantity"], _numbers(table, "quantity")
    for place in np.flatnonzero(~np.isfinite(numbers)):
        if str(cells.raw[place]).strip() not in NOTHING:
            table.refuse(
                codes == place,
                f": the quantity {shown(cells.raw[place])} is not a number. Correct it, or "
                f"give {argument('decimal')} or columns={{'quantity': None}}.",
            )
    return numbers[codes]


def _values(table: Table, counted: np.ndarray, notes: list[str]) -> np.ndarray:
    """Return each row's value, by its kind. Every kind among the `counted` rows needs one."""
    weights = table.schema.weights
    if "kind" not in table.columns:
        if weights is not None:
            raise BadFile(
                f"{argument('weights')} needs the kind of each event, and no column is named like "
                "one. Give columns={'kind': ...} (--columns kind=..)."
            )
        return np.ones(len(counted))
    codes, kinds = table.columns["kind"]
    counts = np.bincount(codes[counted], minlength=len(kinds))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    texts = ["" if kind is None else id_as_text(kind) for kind in kinds.raw]
    listed = ", ".join(f"{shown(texts[kind])} ({counts[kind]:,})" for kind in order[:KINDS_SHOWN])
    if weights is None:
        for text in filter(names.names_an_undoing, (texts[kind] for kind in order)):
            raise BadFile(
                f"the kind {shown(text)} seems to undo another, and would count as one more. Give "
                f"{argument('weights')}, with 0 or a negative value for it. The kinds are {listed}."
            )
        cause = f"as no {argument('weights')} are given"
        notes.append(f"Every event has the value 1, {cause}. The kinds are {listed}.")
        return np.ones(len(counted))
    by_text = {id_as_text(kind): value for kind, value in weights.items()}  # 1 is also "1"
    for text in (texts[kind] for kind in order if texts[kind] not in by_text):
        raise BadFile(
            f"{argument('weights')} has no value for the kind {shown(text)}. Give one for each "
            f"kind, and 0 to drop it. The kinds are {listed}."
        )
    return np.array([by_text.get(text, 1) for text in texts], np.float64)[codes]


def _joined_time(table: Table) -> Any:
    """Return the time as text if it stands in several columns, and else None."""

    def part(role: str) -> Any:
        codes, cells = table.columns[role]
        texts = [None if cell is None else id_as_text(cell).strip() for cell in cells.raw]
        texts = [text and text.removesuffix(" 00:00:00").removeprefix("0 days ") for text in texts]
        ending = ":00" if role == "clock" else ""  # of a bare hour
        texts = [text.zfill(2) + ending if text and text.isdecimal() else text for text in texts]
        return pa.array(texts, pa.large_string()).take(codes)

    if not {"date", "day"} & table.columns.keys():
        return None
    parts = ["date"] if "date" in table.columns else ["year", "month", "day"]
    dash, space = (pa.scalar(mark, pa.large_string()) for mark in "- ")
    days = pc.binary_join_element_wise(*map(part, parts), dash)
    if "clock" in table.columns:
        days = pc.binary_join_element_wise(days, part("clock").fill_null(""), space)
    return days.fill_null("")
