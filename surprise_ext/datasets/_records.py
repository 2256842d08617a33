"""Step 5: from a table to Records. Ratings must all be usable; a log's guests are kept apart."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks, personal
from .._core.checks import argument, shown
from .._core.lazy import pa, pc, pd
from .._core.tuples import encode
from .._data import names
from .._data.columns import FOR_GUESTS
from .._data.entries import RATING_RULE, unusable
from .._data.ids import Coded, Ids, id_as_text, objects
from .._data.records import Records, records_of_codes
from .._data.schema import Schema
from .._data.times import TimeColumn, Times
from ._fillers import NOTHING, find_missing, guest_names
from ._kinds import WATCHED, is_flag, rows_saying_no, says_yes, values_of
from ._orders import filled_by_order
from ._questions import columns_with, to_paste
from ._roles import DASHES
from ._sample import is_number, to_float
from ._table import Table

LABELS = ["kind", "basket"]
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}


def records_of(table: Table) -> Records:
    """Return the rows that count. One warning counts the others."""
    if table.schema.has_no_users:
        codes, orders = table.columns["basket"]
        table = table._replace(
            columns={**table.columns, "user": (codes, Ids("user", orders.known))}
        )
    _refuse_other_rows(table)
    keep = ~_blank_rows(table) & ~_rows_of_dashes(table)
    places = {role: at for role, at in table.schema.places.items() if not role.startswith(WATCHED)}
    schema = replace(table.schema, places=places)
    ones = np.broadcast_to(1.0, len(keep))  # they take no memory, and are replaced below
    rows = records_of_codes(table.columns["user"], table.columns["item"], ones, schema=schema)
    stamps = _joined_time(table) if table.stamps is None else table.stamps
    notes: list[str] = []
    n_read, is_guest = int(np.count_nonzero(keep)), np.zeros(len(keep), bool)
    if schema.kind == "events":
        rows, keep, is_guest = _as_log(rows, table, keep, notes)
        stamps, keep = _without_blank_times(stamps, schema, keep, notes)
        if stamps is not None and is_guest.any():
            is_guest &= ~_blank_stamps(stamps)
    else:
        rows, keep = _as_ratings(rows, table, keep, notes)
    if notes:
        checks.warn(" ".join(notes))
    is_used = keep | is_guest
    rows = rows.with_schema(
        n_read=n_read, share_left_out=float(1 - np.count_nonzero(is_used) / max(1, n_read))
    )
    if not is_used.all():
        rows = rows.select(used := np.flatnonzero(is_used)).renumbered()
        stamps = None if stamps is None else stamps.take(used)
    if stamps is not None:
        column = TimeColumn(stamps, schema.time_format, schema.day_form, schema.time_doubt)
        rows = replace(rows, stamps=Times(column))
    return _with_guests_apart(rows, is_guest[is_used])


def _with_guests_apart(rows: Records, is_guest: np.ndarray) -> Records:
    """Return the rows of the known users, which hold the guests' in a field of their own."""
    if not is_guest.any():
        return rows.with_schema(share_of_guests=0.0)
    guests = rows.select(np.flatnonzero(is_guest))
    nobody = Ids("user", objects([None]))
    guests = replace(guests, inner_users=np.zeros(len(guests), np.intc), users=nobody).renumbered()
    rows = replace(rows.select(np.flatnonzero(~is_guest)).renumbered(), guests=guests)
    n_guests, n_orders = rows.count_orders()
    return rows.with_schema(share_of_guests=n_guests / n_orders)


def _blank_rows(table: Table) -> np.ndarray:
    """Return the rows of a text file that hold only separators, as spreadsheets leave them."""
    is_blank = table.holds("item", [None] if table.schema.separator else [])
    if is_blank.any():
        for role in table.columns:
            is_blank &= table.holds(role, [None])
        if table.stamps is not None:
            is_blank &= _blank_stamps(table.stamps)
    return is_blank


def _rows_of_dashes(table: Table) -> np.ndarray:
    """Return the rows that are a drawn line, as under a header."""
    is_line = table.holds("user", _dashes_among(table.columns["user"][1].raw))
    if is_line.any():
        is_line &= table.holds("item", _dashes_among(table.columns["item"][1].raw))
    return is_line


def _dashes_among(cells: Any) -> list[str]:
    return list(filter(DASHES.fullmatch, map(str, cells)))


def _blank_stamps(stamps: Any) -> np.ndarray:
    if not hasattr(stamps, "to_pylist"):
        is_blank = np.asarray(pd.isna(stamps))
        if stamps.dtype.kind == "O":
            is_blank = is_blank | pd.Series(stamps).isin(NOTHING - {None}).to_numpy()
        return is_blank
    words = pa.array(sorted(word for word in NOTHING if word is not None), stamps.type)
    return np.asarray(pc.is_in(pc.ascii_trim_whitespace(stamps.fill_null("")), words))


def _without_blank_times(
    stamps: Any, schema: Schema, keep: np.ndarray, notes: list[str]
) -> tuple[Any, np.ndarray]:
    """Leave out a log's few rows without a time. If most lack one, whatever needs times refuses."""
    if stamps is None or schema.time_doubt:
        return stamps, keep
    is_blank = _blank_stamps(stamps) & keep
    n_blank, n_rows = np.count_nonzero(is_blank), np.count_nonzero(keep)
    if n_blank == n_rows:
        return None, keep
    if 0 < 2 * n_blank <= n_rows:
        notes.append(f"Left out: {n_blank:,} rows without a time.")
        return stamps, keep & ~is_blank
    return stamps, keep


def _refuse_other_rows(table: Table) -> None:
    """Refuse a second header, a row of totals and a swallowed line, in a text file."""
    schema, (inner_users, users) = table.schema, table.columns["user"]
    if schema.format not in ("text", "xlsx"):
        return
    user, item = schema.column_name("user"), schema.column_name("item")
    if not user.isdecimal() and (is_header := table.holds("user", [user])).any():
        is_header &= table.holds("item", [item])
        table.refuse(is_header, " repeats the header. Remove it.")
    for role in ("user", "item"):
        texts = list(filter(None, table.columns[role][1].inner_of))
        if "\n" in "".join(texts):
            is_long = table.holds(role, [text for text in texts if "\n" in text])
            table.refuse(is_long, f": the {role} id runs over several lines; close its quote.")
    name = users.raw[inner_users[-1]]
    if inner_users[-1] and name and names.names_a_summary(name):
        is_named = inner_users == inner_users[-1]
        if table.name_of(int(is_named.argmax())) == table.name_of(len(is_named) - 1):
            cause = f"the last row, {shown(name)}, looks like a summary of the others"
            table.refuse(is_named, f": {cause}. Remove it or, if that is a user, move it up.")


def _missing(table: Table, role: str) -> np.ndarray:
    return find_missing(table.columns, table.schema, role)


def _as_ratings(
    events: Records, table: Table, keep: np.ndarray, notes: list[str]
) -> tuple[Records, np.ndarray]:
    """Return the ratings with their values, and the rows to keep."""
    is_missing = table.holds("user", guest_names(table.schema))
    for role in table.columns.keys() & {"user", "item", "rating"}:
        is_missing |= _missing(table, role)
    if is_missing.any():
        notes.append(f"Left out: {is_missing.sum():,} rows of guests, or with a missing value.")
        keep = keep & ~is_missing
    for role in ("user", "item"):
        is_empty = table.holds(role, [None, "\\N"]) & keep
        cause = (
            ", the {} id is missing" if table.schema.format == "frame" else ": the {} id is empty"
        )
        table.refuse(is_empty, f"{cause.format(role)}. Remove the row. {FOR_GUESTS}")
    if "rating" not in table.columns:
        return replace(events, values=np.ones(len(events))), keep
    (codes, cells), numbers = table.columns["rating"], _numbers(table, "rating")
    if (is_bad := unusable(numbers)).any() and (rows := is_bad[codes] & keep).any():
        place = codes[rows.argmax()]
        cell, cause = cells.raw[[place]].item(), f"cannot be used: {RATING_RULE}"
        if np.isnan(numbers[place]):
            cause = "is not a number"
        cause = "is empty" if shown(cell) in ("None", "nan") else f"{personal.shown(cell)} {cause}"
        way_out = f"give {argument('columns')}: the user and item columns, then the rating if any"
        if table.schema.layout == "wide":
            way_out = f"give {argument('missing')} if that cell stands for no rating"
        table.refuse(rows, f": the rating {cause}. Correct or remove the row, or {way_out}.")
    return replace(events, values=numbers[codes]), keep


def _numbers(table: Table, role: str) -> np.ndarray:
    """Return the value of each distinct cell of a column, with NaN for one that is no number."""
    cells, decimal = table.columns[role][1].raw, table.schema.decimal
    if cells.dtype != object:
        return cells
    texts = [str(int(cell) if isinstance(cell, bool) else cell).strip() for cell in cells]
    if role == "rating" and not any(map(is_number, texts)) and is_flag(texts):
        return np.array([np.nan if text in NOTHING else says_yes(text) for text in texts], float)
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


def _as_log(
    events: Records, table: Table, keep: np.ndarray, notes: list[str]
) -> tuple[Records, np.ndarray, np.ndarray]:
    """Return the events with their values, the known users' rows to keep, and the guests'."""
    table = filled_by_order(filled_by_order(table, "kind"), "status")
    labels = {role: _as_text(column) for role, column in table.columns.items() if role in LABELS}
    events = replace(events, quantities=_quantities(table), labels=labels)
    is_return = events.are_returns
    is_guest = table.holds("user", NOTHING | guest_names(table.schema))
    is_guest = (is_guest | _missing(table, "user")) & keep
    has_item = ~(table.holds("item", NOTHING) | _missing(table, "item"))
    lacks_item = ~has_item & keep & ~is_guest
    keep = keep & ~is_guest & ~lacks_item
    if (is_guest | is_return).any():
        notes.append(
            f"Left out: {is_guest.sum():,} rows of guests, and {is_return.sum():,} returns, "
            f"{np.sum(is_return & keep):,} of them by known users, whose purchases they cancel."
        )
    if is_guest.any():
        notes.append("Guests still count for baskets, and for what sells now.")
    if lacks_item.any():
        notes.append(f"Left out: {lacks_item.sum():,} rows without an item.")
    if (lacks_item & table.holds("item", NOTHING - {None, ""})).any():
        notes.append("Texts such as NA and NULL stand for none, so rename an item with such an id.")
    if "status" in table.columns:
        says_no = rows_saying_no(table)
        is_guest, is_undone = is_guest & ~says_no, says_no & keep & ~is_return
        if is_undone.any():
            notes.append(f"Left out: {is_undone.sum():,} rows whose status says no.")
        keep &= ~is_undone
    values = values_of(table, keep & ~is_return, notes)
    keep &= values != 0
    is_guest &= has_item & ~is_return & (values > 0)
    header, places = events.schema.header, events.schema.places
    unused = [name for place, name in enumerate(header) if place not in places.values()]
    if rated := names.columns_named(unused, names.SURE).get("rating"):
        name = shown(unused[rated[0]])
        notes.append(f"The column {name} is not used; load_ratings reads ratings.")
    elif unused and {"time", "date", "day"}.isdisjoint({**places, **(table.schema.columns or {})}):
        way_out = "give columns={'time': ...} (--columns time=..)"
        notes.append(f"No column is read as the time. If one of {shown(unused)} is, {way_out}.")
    return replace(events, values=np.where(is_return, 0, values)), keep, is_guest


def _as_text(column: Coded) -> Coded:
    """Labels are text, so that those of a frame match those of a file."""
    codes, cells = column
    inner_of: dict[str | None, int] = {}
    as_text = id_as_text if cells.has_others else str
    texts = [None if cell in NOTHING else as_text(cell) for cell in cells.raw]
    return encode(texts, inner_of)[codes], Ids(cells.kind, inner_of)


def _quantities(table: Table) -> np.ndarray | None:
    if "quantity" not in table.columns:
        return None
    (codes, cells), numbers = table.columns["quantity"], _numbers(table, "quantity")
    for place in np.flatnonzero(~np.isfinite(numbers)):
        if str(cells.raw[place]).strip() not in NOTHING:
            table.refuse(
                codes == place,
                f": the quantity {personal.shown(cells.raw[place])} is not a number. Correct it, "
                f"or give {argument('decimal')}, or do without quantities by "
                f"{to_paste(columns=columns_with(table.schema, quantity=None))}.",
            )
    quantities = numbers[codes]
    if "kind" in table.columns:  # under a kind that never has a quantity, as a view, 0 is none
        kinds = table.columns["kind"][0]
        has_quantities = np.bincount(kinds, quantities > 0) > 0
        quantities[(quantities == 0) & ~has_quantities[kinds]] = np.nan
    return quantities


def _joined_time(table: Table) -> Any:
    """Return the time as text if it stands in several columns, and else None."""

    def write_cell(cell: Any, role: str) -> str:
        text = id_as_text(cell).strip().removesuffix(" 00:00:00").removeprefix("0 days ")
        if not text.isdecimal():
            return text
        ending = ":00" if role == "clock" else ""  # of a bare hour
        return text.zfill(2) + ending

    def part(role: str) -> Any:
        codes, cells = table.columns[role]
        texts = [None if cell is None else write_cell(cell, role) for cell in cells.raw]
        return pa.array(texts, pa.large_string()).take(codes)

    if not {"date", "day"} & table.columns.keys():
        return None
    parts = ["date"] if "date" in table.columns else ["year", "month", "day"]
    dash, space = (pa.scalar(mark, pa.large_string()) for mark in "- ")
    days = pc.binary_join_element_wise(*map(part, parts), dash)
    if "clock" in table.columns:
        days = pc.binary_join_element_wise(days, part("clock").fill_null(""), space)
    return days.fill_null("")
