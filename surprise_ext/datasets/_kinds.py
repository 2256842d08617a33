"""The value of each event, by its kind. A column that says "no" for some rows is never ignored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pd
from .._data import names
from .._data.entries import LARGEST_RATING
from .._data.ids import id_as_text
from .._data.schema import Schema
from ._fillers import NOTHING, filled_cells, guest_names
from ._orders import filled_by_order, number_orders
from ._questions import columns_with, to_paste
from ._sample import DATE, Sample, is_number, to_float
from ._source import BadFile
from ._table import Table
from ._traits import LEAST_REPEATS

FEW_VALUES = 50  # a column with more holds no kinds
LONGEST_KIND = 40  # characters
KINDS_SHOWN = 12
WATCHED = "watched "  # starts the role of a column that is read only to see whether it says no
_NO_TEXT = ("[", "{", "b'", 'b"')  # how a sample shows lists, dicts and bytes
_NO, _YES = {"0", "0.0", "-1", "false", "f", "no", "n"}, {"1", "1.0", "true", "t", "yes", "y"}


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


def are_answers(cells: Iterable[str]) -> bool:
    """Return whether each cell says yes or no, and some say no."""
    answers = {cell.casefold() for cell in cells if cell not in NOTHING}
    return answers <= _NO | _YES and bool(answers & _NO)


def is_flag(cells: Collection[str]) -> bool:
    """Return whether the cells say yes and no, and nothing else."""
    return are_answers(cells) and any(map(says_yes, cells))


def says_yes(cell: str) -> bool:
    return cell.casefold() in _YES


def columns_to_watch(sample: Sample, schema: Schema) -> dict[str, int]:
    """Return a role for each unused column of few values. Its first "no" may come in any row."""
    columns = schema.columns or {}
    is_settled = "status" in columns or ("kind" in columns and columns["kind"] is None)
    if schema.kind != "events" or not sample.has_names or is_settled:
        return {}
    watched = {}
    for place, name in enumerate(sample.header):
        describes_item = names.columns_named([name], names.TITLES)
        if place in schema.places.values() or describes_item or names.names_no_rating(name):
            continue
        cells = set(filled_cells(sample, place))
        are_labels = not any(len(c) > LONGEST_KIND or c.startswith(_NO_TEXT) for c in cells)
        if are_labels and (len(cells) <= KINDS_SHOWN or names.names_an_undoing(name)):
            watched[f"{WATCHED}{place}"] = place
    return watched


def values_of(table: Table, counted: np.ndarray, notes: list[str]) -> np.ndarray:
    """Return each row's value, by its kind. Every kind among the `counted` rows needs one."""
    weights = table.schema.weights
    if "kind" not in table.columns:
        _refuse_watched(table, counted)
        if weights is not None:
            raise BadFile(
                f"{argument('weights')} needs the kind of each event, and no column is named like "
                "one. Give columns={'kind': ...} (--columns kind=..)."
            )
        return np.ones(len(counted))
    counts = _count_cells(table, "kind", counted)
    if weights is None:
        if noes := _find_noes(table, "kind", counts):
            raise BadFile(
                f"the kind {shown(noes[0])} seems to undo an event or to say no, and would count "
                f"as one more. Give {to_paste(weights=_weights_without(noes, counts))}, or a "
                f"negative value for a dislike. The kinds are {_listed(counts)}."
            )
        _refuse_watched(table, counted)
        cause = f"as no {argument('weights')} are given"
        notes.append(f"Every event has the value 1, {cause}. The kinds are {_listed(counts)}.")
        return np.ones(len(counted))
    by_text = {id_as_text(kind): value for kind, value in weights.items()}  # 1 is also "1"
    if unweighted := [kind for kind in counts if kind not in by_text]:
        completed = _weights_without(_find_noes(table, "kind", counts), counts) | by_text
        raise BadFile(
            f"{argument('weights')} has no value for the kind {shown(unweighted[0])}. Give one for "
            f"each kind, and 0 to drop it, as in {to_paste(weights=completed)}. The kinds are "
            f"{_listed(counts)}."
        )
    codes = table.columns["kind"][0]
    values = np.array([by_text.get(text, 1) for text in _texts(table, "kind")], np.float64)[codes]
    _refuse_watched(table, counted & (values > 0))
    return values


def _texts(table: Table, role: str) -> list[str]:
    return ["" if cell is None else id_as_text(cell) for cell in table.columns[role][1].raw]


def _count_cells(table: Table, role: str, counted: np.ndarray) -> dict[str, int]:
    """Return the number of `counted` rows that have each text, the commonest first."""
    texts, counts = _texts(table, role), np.bincount(table.columns[role][0][counted])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {texts[code]: int(counts[code]) for code in commonest}


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{shown(text)} ({n:,})" for text, n in list(counts.items())[:KINDS_SHOWN])


def _weights_without(noes: list[str], counts: dict[str, int]) -> dict[str, float]:
    """A thumb down stays a dislike, so that its item is not listed."""
    weights = {text: -1 if text == "-1" else 0 for text in noes}
    return {text: weights.get(text, 1) for text in list(counts)[:FEW_VALUES]}


def _find_noes(table: Table, role: str, cells: Collection[str]) -> list[str]:
    """Return those of a column's cells that say no. Under a name like 'refunded', a yes does."""
    name = table.schema.column_name(role)
    if names.names_an_undoing(name):
        noes = list(filter(_says_it_happened, cells))
    elif role == "status" or is_flag(cells) or names.names_a_count(name):
        noes = [cell for cell in cells if cell.casefold() in _NO]
    else:
        noes = []
    return noes or [cell for cell in cells if names.names_an_undoing(cell)]


def _says_it_happened(cell: str) -> bool:
    """Return whether the cell is a yes, an amount or a date."""
    if is_number(cell):
        return to_float(cell) != 0
    return says_yes(cell) or DATE.match(cell) is not None


def rows_saying_no(table: Table) -> np.ndarray:
    """Return a mask of the rows whose status says no."""
    texts = _texts(table, "status")
    noes = set(_find_noes(table, "status", texts))
    return np.array([text in noes for text in texts])[table.columns["status"][0]]


def _refuse_watched(table: Table, counted: np.ndarray) -> None:
    """Ask about an unused column that says no for some of the rows that count."""
    schema, saying_no = table.schema, {}
    for role in filter(lambda role: role.startswith(WATCHED), table.columns):
        has_few_values = len(table.columns[role][1]) <= FEW_VALUES
        may_say_no = has_few_values or names.names_an_undoing(schema.column_name(role))
        if not (may_say_no and _find_noes(table, role, _texts(table, role))):
            continue  # its distinct cells settle it, without a look at the rows
        table = filled_by_order(table, role)
        if _is_about_something_else(table, role, counted):
            continue
        if noes := _find_noes(table, role, _count_cells(table, role, counted)):
            saying_no[role] = noes
    if not saying_no:
        return
    cause = " and ".join(
        f"the column {shown(schema.column_name(role))} says {shown(noes[0])}"
        for role, noes in saying_no.items()
    )
    role, noes = next(iter(saying_no.items()))
    counts, place = _count_cells(table, role, counted), schema.places[role]
    if "kind" in schema.places or len(counts) > KINDS_SHOWN or len(saying_no) > 1:
        answer = to_paste(columns=columns_with(schema, status=place))
    else:
        weights = _weights_without(noes, counts)
        answer = to_paste(columns=columns_with(schema, kind=place), weights=weights)
    rows = "them" if len(saying_no) == 1 else "those of the first column, and only those,"
    raise BadFile(
        f"{cause} in some rows, which would count like all others. To leave {rows} out, give "
        f"{answer}. If they all count, give {to_paste(columns=columns_with(schema, status=None))}."
    )


def _is_about_something_else(table: Table, role: str, counted: np.ndarray) -> bool:
    """Return whether a flag describes baskets, users or items. Then it says nothing about a row."""
    texts = _texts(table, role)
    if not is_flag(texts) or names.names_an_undoing(table.schema.column_name(role)):
        return False
    codes = table.columns[role][0]
    yeses = counted & np.array(list(map(says_yes, texts)))[codes]
    noes = counted & ~yeses & ~table.holds(role, NOTHING)
    return _marks_some_baskets(table, yeses, noes) or any(
        _is_trait_of(table, owner, yeses, noes) for owner in ("user", "item")
    )


def _marks_some_baskets(table: Table, yeses: np.ndarray, noes: np.ndarray) -> bool:
    """Return whether the yeses are a few whole baskets, as those of 'is_gift' are."""
    n_yeses = int(np.count_nonzero(yeses))
    if "basket" not in table.columns or n_yeses >= np.count_nonzero(noes):
        return False
    users, baskets = table.columns["user"][0], table.columns["basket"][0]
    # A basket's rows mostly stand together, and a row like the one before it adds nothing.
    is_new = np.zeros(len(users), bool)
    is_new[0] = True
    for column in (users, baskets, yeses, noes):
        is_new[1:] |= column[1:] != column[:-1]
    rows = np.flatnonzero(is_new)
    # Each user may number their own baskets.
    keys = users[rows].astype(np.int64) * len(table.columns["basket"][1]) + baskets[rows]
    marked = pd.unique(keys[yeses[rows]])
    return len(marked) < n_yeses and not np.isin(keys[noes[rows]], marked).any()


def _is_trait_of(table: Table, owner: str, yeses: np.ndarray, noes: np.ndarray) -> bool:
    """Return whether each user or item keeps its answer from order to order, as 'taxable' does."""
    owners = table.columns[owner][0]
    if owner == "user":  # all guests share an id
        noes = noes & ~table.holds(owner, NOTHING | guest_names(table.schema))
    if not yeses.any() or np.isin(owners[noes], owners[yeses]).any():
        return False
    occasions = pd.DataFrame({"owner": owners, "order": number_orders(table)})[noes]
    return bool(occasions.drop_duplicates()["owner"].duplicated().sum() >= LEAST_REPEATS)
