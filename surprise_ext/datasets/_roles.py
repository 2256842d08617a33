"""Step 3: decide whether the rows are ratings or events, and which column plays which role.

A name only proposes a role. The values must agree, and a doubt is a question.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from .._core import checks, personal
from .._core.checks import argument, shown
from .._data import names
from .._data.names import EVENTS, RATINGS, Names, columns_named
from .._data.schema import Schema
from .._data.times import EARLIEST_UNIX_TIME
from ._fillers import filled_cells
from ._kinds import FEW_VALUES, are_answers, columns_to_watch, is_flag
from ._questions import columns_with, label_of, to_paste
from ._sample import Sample, are_dates, are_numbers, counts_rows, is_number, to_float
from ._source import BadFile
from ._time_columns import (
    are_times,
    find_day_numbers,
    find_doubt,
    find_position,
    find_times,
    with_time_in_parts,
)
from ._traits import Places, is_trait, without_traits

Candidates = dict[str, list[int]]  # the columns that could play each role, the likeliest first

OF_LOGS = {"quantity", "kind", "basket", "status"}
DASHES = re.compile(r"[:+]?[-=]{2,}[-=+:]*")  # as a database's shell draws them under a header
_MOMENT = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:|$)")  # unlike any id


def parse_columns(columns: Any, kind: str | None) -> dict[str, Any] | None:
    """Return a loader's `columns`, by role."""
    roles = list(names.names_for(kind))
    if isinstance(columns, list | tuple) and 2 <= len(columns) <= len(roles):
        columns = dict(zip(roles, columns, strict=False))
    if columns is None:
        return None
    is_dict = isinstance(columns, Mapping) and set(columns) <= set(roles)
    if is_dict and None not in (columns.get("user", 0), columns.get("item", 0)):
        return dict(columns)
    wanted = f"a dict from some of the roles {', '.join(roles)} to names or positions from 0"
    raise checks.invalid("columns", columns, f"{wanted}, or a list in that order")


def with_roles(sample: Sample, schema: Schema) -> Schema:
    """Return the Schema with its kind and its places. An argument switches a guess off."""
    width, columns = max(len(sample.header), sample.usual_length), dict(schema.columns or {})
    if width < 2:
        raise BadFile(
            f"the line {personal.shown(sample.rows[0][0])} has one column, and at least two are "
            f"needed. Give the separator with {argument('sep')}."
        )
    sample = replace(sample, rows=[row for row in sample.rows if not _is_dashes(row)])
    if sample.has_names or columns:
        places = _given_places(columns, sample.header, width)
    else:
        places = _places_by_order(sample, schema.kind)
    if {"user", "item"} <= places.keys():
        columns.setdefault("rating", None)  # the caller would have named it too
    free = [place for place in range(width) if place not in places.values()]
    for place, name in enumerate(sample.header):  # an update's columns keep the roles of the fit
        if name in schema.earlier_roles and place in free:
            free.remove(place)
            role = schema.earlier_roles[name]
            if role is not None and role not in places | columns:
                places[role] = place

    def find(roles: Names) -> Candidates:
        open_roles = {role: roles[role] for role in roles if role not in places | columns}
        return _find_candidates(sample, open_roles, places, free)

    if schema.kind is None:
        by_kind = {"ratings": find(RATINGS), "events": find(EVENTS)}
        kind = _kind_of(sample, schema, places, by_kind["ratings"], by_kind["events"])
        found = by_kind[kind]
    else:
        kind, found = schema.kind, find(names.names_for(schema.kind))
    places |= {role: candidates[0] for role, candidates in found.items()}
    _refuse_rivals(sample, schema, found, places)
    time_doubt = _find_time_doubt(sample, schema, kind, found.get("time", []), places)
    schema = replace(schema, time_doubt=time_doubt)
    if columns.get("time", 0) is not None:
        places = with_time_in_parts(sample, places)
    if kind == "events" and "user" not in places and "basket" in places:
        places["user"] = places["basket"]  # each order is of a guest of its own
    places |= _unnamed_ids(sample, schema, places, kind)
    spare = [place for place in _spare(sample, places) if place in free]
    if kind == "ratings" and spare and "rating" not in places | columns:
        raise _ask_for_rating(sample, schema, places, spare)
    schema = replace(schema, kind=kind, places=places, earlier_roles={})
    watched = columns_to_watch(sample, schema)
    if places["user"] == places.get("basket"):  # that column is read once
        del places["user"]
    return replace(schema, places=places | watched)


def _is_dashes(row: list[str]) -> bool:
    return len(row) > 1 and all(map(DASHES.fullmatch, row))


def _kind_of(
    sample: Sample, schema: Schema, places: Places, in_ratings: Candidates, in_log: Candidates
) -> str:
    """A rating column makes ratings. Without one they are events, unless a column may be one."""
    if "rating" in places:
        return "ratings"
    if OF_LOGS & places.keys():
        return "events"
    is_log, named = bool(OF_LOGS & in_log.keys()), in_ratings.get("rating", [])
    if named and not is_log:
        return "ratings"
    if named and _is_sure("rating", sample.header[named[0]]) and sample.column(named[0]):
        return "ratings"
    found = places | {role: candidates[0] for role, candidates in (in_ratings | in_log).items()}
    spare = _spare(sample, with_time_in_parts(sample, found))
    possible = named if is_log else _possible_ratings(sample, spare, found)
    unclear = [place for place in possible if sample.column(place)]
    is_settled = "rating" in (schema.columns or {}) or {"user", "item"} <= places.keys()
    if unclear and not is_settled:
        raise BadFile(
            f"the column {shown(sample.header[unclear[0]])} may hold ratings. If so, give "
            f"{to_paste(columns=columns_with(schema, rating=unclear[0]))} to load_ratings. If not, "
            "use load_events (--events)."
        )
    roles = (places | in_log).keys()
    return "events" if "item" in roles and roles & {"user", "basket"} else "ratings"


def _possible_ratings(sample: Sample, spare: list[int], places: Places) -> list[int]:
    """Return the columns of numbers that may be about their rows. Likes and dislikes come first."""
    possible = []
    for place in spare:
        name, cells = sample.header[place], sample.column(place)
        marks_undoings = is_flag(cells) and names.names_an_undoing(name)
        if names.names_no_rating(name) or marks_undoings or not are_numbers(cells):
            continue
        if not is_trait(sample, place, places):
            possible.append(place)
    return sorted(possible, key=lambda place: not is_flag(sample.column(place)))


def _given_places(columns: dict[str, Any], header: list[str], width: int) -> Places:
    """Return the columns that the caller names."""
    lowered, places = [name.casefold() for name in header], {}
    for role, column in columns.items():
        if isinstance(column, str) and lowered.count(column.casefold()) == 1:
            places[role] = lowered.index(column.casefold())
        elif isinstance(column, int) and 0 <= column < width:
            places[role] = column
        elif column is not None:
            raise BadFile(
                f"{argument('columns')} has {shown(column)}, which is not one column of this "
                f"table. Give positions from 0 to {width - 1}, or names of its header, "
                f"{shown(header)}."
            )
    if len(set(places.values())) < len(places):
        raise BadFile(f"{argument('columns')} has one column twice: {shown(dict(columns))}.")
    return places


def _find_candidates(sample: Sample, roles: Names, places: Places, free: list[int]) -> Candidates:
    """Return the free columns that could play each of these roles."""
    header = [name if place in free else "" for place, name in enumerate(sample.header)]
    # What was returned is not the quantity, nor the day of a cancellation the time.
    undoings = [place for place, name in enumerate(header) if names.names_an_undoing(name)]
    header = ["" if place in undoings else name for place, name in enumerate(header)]
    free = [place for place in free if place not in undoings]
    tiers = names.tiers_named(header, roles)
    found: Candidates = {}
    taken = dict(places)
    for role in roles:  # the user and the item come first
        if role != "time" and (candidates := _find_fitting(sample, role, tiers[role], taken)):
            found[role], taken[role] = candidates, candidates[0]
    unclaimed = [place for place in free if place not in chain.from_iterable(found.values())]
    for role in found.keys() & {"user", "item", "rating", "quantity"}:
        found[role] += [at for at in unclaimed if _is_rival(sample, role, found[role][0], at)]
    if "rating" in found:
        found["rating"] = without_traits(sample, found["rating"], taken)
    if "time" in roles:
        times = find_times(sample, list(dict.fromkeys(chain(*tiers["time"]))), unclaimed)
        if not times and "basket" in roles and "basket" not in taken:  # a log without baskets
            times = find_position(sample, unclaimed, taken)
        if not times and "basket" in roles:
            times = find_day_numbers(sample, unclaimed)
        if times:
            found["time"] = without_traits(sample, times, taken)
    return found


def _find_fitting(sample: Sample, role: str, tiers: list[list[int]], places: Places) -> list[int]:
    """Return the best-named columns whose values fit the role."""
    for tier in tiers:
        fitting = [place for place in tier if _fits(role, filled_cells(sample, place))]
        if role == "rating":
            fitting = [place for place in fitting if not _may_be_an_average(sample, place, places)]
        if fitting:
            return fitting
    # Nothing fits. An empty column may fill up further down, and under a sure name the values are
    # at fault, which the full read will say with their line.
    for place in chain.from_iterable(tiers):
        if _is_sure(role, sample.header[place]):
            return [place]
        if role != "rating" and not filled_cells(sample, place):
            return [place]
    return []


def _may_be_an_average(sample: Sample, place: int, places: Places) -> bool:
    """Under a name such as 'Average Rating' or 'total_plays', one sign of a trait is enough."""
    return names.names_any_rating(sample.header[place]) and is_trait(sample, place, places, least=1)


def _is_sure(role: str, name: str) -> bool:
    return role in ("user", "item") or role in columns_named([name], names.SURE)


def _fits(role: str, cells: list[str]) -> bool:
    if role == "rating":
        return any(is_number(cell) or cell in ("True", "False") for cell in cells)
    if role == "quantity":
        return bool(re.search(r"\d", "".join(cells))) and not are_dates(cells)
    if role == "kind":
        return 0 < len(set(cells)) <= FEW_VALUES
    return not all(map(_MOMENT.match, cells))


def _is_rival(sample: Sample, role: str, chosen: int, other: int) -> bool:
    """Return whether a longer name could mean the role too, as 'my_score' beside 'score' does."""
    if other >= len(sample.header):
        return False
    name, subject = sample.header[other], names.subject_of(sample.header[chosen])
    is_beside_a_score = role == "rating" and _may_be_a_prediction(sample, chosen)
    if is_beside_a_score and are_answers(filled_cells(sample, other)):
        return not names.names_no_rating(name)  # 'clicked' may be the real feedback
    if not (subject and subject <= names.subject_of(name)):
        return False
    rest = sorted(names.subject_of(name) - subject)
    if columns_named(rest, EVENTS).keys() & {"time", "basket"} or "session" in rest:
        return False  # 'rating_date' and 'customer_order_id' are about something else
    own, cells = filled_cells(sample, chosen), filled_cells(sample, other)
    if not _fits(role, cells):
        return False
    if role in ("rating", "quantity"):
        return are_numbers(cells) and not (names.names_no_rating(name) or "count" in rest)
    return names.names_an_id(name) and 2 * len(set(cells)) > len(set(own))  # a group has fewer


def _may_be_a_prediction(sample: Sample, place: int) -> bool:
    """People give whole or half marks up to 10, and a count is named as one."""
    numbers = [to_float(cell) for cell in sample.column(place) if is_number(cell)]
    are_marks = all(abs(number) <= 10 and number % 0.5 == 0 for number in numbers)
    return not (are_marks or names.names_a_count(sample.header[place]))


def _refuse_rivals(sample: Sample, schema: Schema, found: Candidates, places: Places) -> None:
    """Ask about each role that two columns could play, unless they hold the same."""
    causes, answer = [], {}
    for role, candidates in found.items():
        first, *others = map(sample.column, candidates)
        if role in ("time", "basket") or all(other == first for other in others):
            continue
        cells = {place: filled_cells(sample, place) for place in candidates}
        ranked = sorted(
            candidates,
            key=lambda at: (role == "rating" and not are_answers(cells[at]), -len(cells[at])),
        )
        labels = [shown(sample.header[place]) for place in ranked]
        if len(set(map(len, cells.values()))) > 1:
            shares = [len(cells[place]) / len(sample.rows) for place in ranked]
            labels = [
                f"{label} ({share:.0%} filled)" for label, share in zip(labels, shares, strict=True)
            ]
        causes.append(f"the columns {' and '.join(labels)} could each be the {role}")
        answer[role] = ranked[0]
    if causes:
        raise BadFile(
            f"{', and '.join(causes)}. Say which, as in {_answer(schema, places, answer)}."
        )


def _find_time_doubt(
    sample: Sample, schema: Schema, kind: str, times: list[int], places: Places
) -> str | None:
    """Return the question to ask once times are needed. A log that names two is asked at once."""
    cause = find_doubt(sample, times, places) if times else None
    if cause is None:
        return None
    answer = _answer(schema, places, {"time": times[0]})
    question = f"{cause}. Say which column is the time, as in {answer}."
    named = columns_named(sample.header, EVENTS).get("time", [])
    if kind == "events" and len(set(times) & set(named)) > 1:
        raise BadFile(question)
    return question[0].upper() + question[1:]


def _answer(schema: Schema, places: Places, answer: Mapping[str, int | None]) -> str:
    """Return the argument that gives these roles. With a user and an item, it needs the rating."""
    columns = columns_with(schema, **answer)
    if {"user", "item"} <= columns.keys() and "rating" in places:
        columns.setdefault("rating", label_of(schema.header, places["rating"]))
    return to_paste(columns=columns)


def _ask_for_rating(sample: Sample, schema: Schema, places: Places, spare: list[int]) -> BadFile:
    numeric = _possible_ratings(sample, spare, places)
    ids = {role: places[role] for role in ("user", "item")}
    way_out = f"For data without ratings, give {_answer(schema, places, ids)}."
    if numeric:
        way_out = f"If so, give {_answer(schema, places, {'rating': numeric[0]})}. {way_out}"
    labels = [sample.header[place] for place in spare]
    return BadFile(f"no column is named like a rating, and {shown(labels)} may hold one. {way_out}")


def _spare(sample: Sample, places: Places) -> list[int]:
    """Return the named columns without a role, but for row numbers."""
    return [
        place
        for place, name in enumerate(sample.header if sample.has_names else [])
        if place not in places.values() and not names.names_row_numbers(name)
    ]


def _unnamed_ids(sample: Sample, schema: Schema, places: Places, kind: str) -> Places:
    """In ratings, users and items take the only columns that are left, in the usual order."""
    if not (missing := [role for role in ("user", "item") if role not in places]):
        return {}
    spare = _spare(sample, places)
    in_order = len(missing) == 1 or max(spare, default=0) < places.get("rating", 0)
    if kind == "ratings" and len(missing) == len(spare) and in_order:
        return dict(zip(missing, spare, strict=True))
    if sample.has_names:
        cause = f"the header {shown(sample.header)}"
    else:
        cause = "there is no header, so it"
        spare = [place for place in range(sample.usual_length) if place not in places.values()]
    if len(spare) < len(missing):
        example = "columns={'user': ..., 'item': ...} (--columns user=..,item=..)"
    else:
        answer = dict(zip(missing, spare, strict=False))
        if "time" in places and not schema.time_doubt:
            answer["time"] = places["time"]
        example = _answer(schema, places, answer)
    raise BadFile(
        f"{cause} does not show which column is the {' and which the '.join(missing)}. Say which, "
        f"by name or by position from 0, as in {example}, with the rating if there is one."
    )


def _places_by_order(sample: Sample, kind: str | None) -> Places:
    """Without names the usual order holds, apart from empty columns and row numbers."""
    start = int(sample.header[:1] == [""])  # pandas' index
    filled = [place for place in range(start, sample.usual_length) if sample.column(place)]
    filled = filled if len(filled) >= 2 else list(range(start, sample.usual_length))
    fields = list(map(sample.column, filled))
    if kind != "ratings" and (len(filled) == 2 or (len(filled) == 3 and are_times(fields[2]))):
        return dict(zip(EVENTS, filled, strict=False))
    if kind == "events":
        return {}
    if len(filled) > 3 and sample.sep == "," and set(fields[3]) - {"0"} == {"5"}:
        raise _unclear("the fourth column looks like the halves of ratings such as 4,5")
    if len(filled) > 3 and _are_row_numbers(fields[0], fields[2], fields[3]):
        del filled[0], fields[0]
    for role, column in zip(("user", "item"), fields, strict=False):
        if column and all(map(_MOMENT.match, column)):
            example = personal.shown(column[0])
            raise _unclear(f"there is no header, and the {role} {example} is a time")
    if len(filled) > 2 and are_dates(fields[2]):
        raise _unclear(f"there is no header, and the rating {fields[2][0]} is a date")
    if len(filled) > 4 and not are_times(fields[3]):
        raise _unclear(f"there are {len(filled)} columns and no header")
    if len(filled) > 3 and are_numbers(fields[1]) and any(to_float(item) % 1 for item in fields[1]):
        raise _unclear("there is no header, and the items would have decimals")
    return dict(zip(RATINGS, filled, strict=False))


def _are_row_numbers(first: list[str], third: list[str], fourth: list[str]) -> bool:
    """Tell the columns number, user, item, rating from user, item, rating, time."""
    if len(set(first)) < len(first) or not are_numbers(fourth):
        return False
    highest = max(map(to_float, fourth))
    if highest >= EARLIEST_UNIX_TIME or set(fourth) == {"0"}:
        return False
    third_is_ids = not are_numbers(third) or max(map(to_float, third)) > highest
    if counts_rows(first) and third_is_ids and len(first) >= 5:
        return True
    if counts_rows(first) or third_is_ids:
        raise _unclear("there is no header, and the first column may be row numbers")
    return False


def _unclear(cause: str) -> BadFile:
    return BadFile(
        f"{cause}. Give {argument('columns')}: the user, item and rating columns, by name or by "
        "position from 0. Give only the first two for data without ratings."
    )
