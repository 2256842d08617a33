"""Traits: columns with one value for each user or each item, as a date of birth or a mean rating.

A trait says nothing about a row, so it is not the row's time or its rating.
"""

from __future__ import annotations

from ._fillers import filled_cells
from ._sample import Sample

Places = dict[str, int]  # the column of each role

LEAST_REPEATS = 10  # occasions on which a user or an item must come back with the same value


def filled_rows(sample: Sample, *places: int) -> list[tuple[str, ...]]:
    """Return the cells of these columns, from the rows that fill them all."""
    filled = [set(filled_cells(sample, place)) for place in places]
    rows = [tuple(row[place] for place in places) for row in sample.rows if len(row) > max(places)]
    return [row for row in rows if all(map(set.__contains__, filled, row))]


def count_repeats(sample: Sample, place: int, owner: int, occasion: int) -> int:
    """Return how often an owner has the same value on another occasion; 0 if one ever differs."""
    rows = filled_rows(sample, owner, place, occasion)
    values = {who: value for who, value, _ in rows}
    if any(values[who] != value for who, value, _ in rows) or len(set(values.values())) < 2:
        return 0
    return len(set(rows)) - len(values)


def is_trait(
    sample: Sample,
    place: int,
    places: Places,
    beside: int | None = None,
    least: int = LEAST_REPEATS,
) -> bool:
    """Return whether the column stays the same for each user or item, while `beside` changes.

    The lines of one basket share much, so they are no evidence about their user.
    """
    if not {"user", "item"} <= places.keys():
        return False
    user, item = places["user"], places["item"]
    of_user = places.get("basket", item if beside is None else beside)
    of_item = user if beside is None else beside
    return (
        count_repeats(sample, place, user, of_user) >= least
        or count_repeats(sample, place, item, of_item) >= least
    )


def without_traits(sample: Sample, candidates: list[int], places: Places) -> list[int]:
    """Return the candidates for one role, less those that are traits beside one that varies."""
    if len(candidates) < 2:
        return candidates
    varying = [place for place in candidates if not is_trait(sample, place, places)]
    return [
        place
        for place in candidates
        if place in varying or not any(is_trait(sample, place, places, other) for other in varying)
    ]
