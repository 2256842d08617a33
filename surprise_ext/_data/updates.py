"""Ratings with further rows, for a model that is updated. Inner ids stay, and new ids follow."""

from dataclasses import replace

import numpy as np

from .._core import checks
from .._core.rows import grouped, joined_rows
from .events import Events, events_of_codes
from .ids import Coded, Ids, objects
from .merging import Pairs, merged
from .ratings import Ratings
from .times import Times, joined_times


def extended(ratings: Ratings, more: Events) -> Ratings:
    """Return the ratings with further rows.

    Events are appended. A new rating takes the place of its pair's old one. Rows without times
    count as one moment after the last.
    """
    if ratings.are_events:
        return merged(_joined(ratings.rows, more))
    whole = _joined(Events(**ratings.shared()), Events(**merged(more).shared()))
    last = Ratings(**whole.select(Pairs.among(whole).latest(None)).shared())
    ir = None
    if ratings.given_ir is not None:  # its order decides ties
        new, shape = whole.select(np.arange(len(ratings), len(whole))), whole.shape[::-1]
        added = grouped(new.inner_items, new.inner_users, new.values, *shape)
        ir = joined_rows(ratings.given_ir.padded(*shape), added)
        pairs = Pairs.in_rows(ir)
        ir = ir.where(pairs.is_first).with_values(ir.values[pairs.latest(None)])
    scale = min(ratings.scale[0], last.extremes[0]), max(ratings.scale[1], last.extremes[1])
    return replace(last, given_ir=ir).on_scale(scale)


def _joined(old: Events, new: Events) -> Events:
    """Return the rows of both. A column that either lacks is empty there."""
    for known, more in ((old.users, new.users), (old.items, new.items)):
        _refuse_another_type(known, more)
    users = _joined_codes((old.inner_users, old.users), (new.inner_users, new.users))
    items = _joined_codes((old.inner_items, old.items), (new.inner_items, new.items))
    stamps = quantities = None
    if old.latest_moment is not None and old.stamps is not None:
        after = Times.of(np.repeat(old.latest_moment + 1, len(new)), "UTC")
        stamps = joined_times(old.stamps, new.stamps or after)
    if old.quantities is not None or new.quantities is not None:
        quantities = np.concatenate([_quantities(old), _quantities(new)])
    labels = {
        role: _joined_codes(_labels(old, role), _labels(new, role))
        for role in {**old.labels, **new.labels}
    }
    rows = events_of_codes(users, items, np.concatenate([old.values, new.values]), labels=labels)
    return replace(rows, scale=old.scale, stamps=stamps, schema=old.schema, quantities=quantities)


def _quantities(rows: Events) -> np.ndarray:
    return np.full(len(rows), np.nan) if rows.quantities is None else rows.quantities


def _labels(rows: Events, role: str) -> Coded:
    return rows.labels.get(role) or (np.zeros(len(rows), np.intc), Ids(role, objects([None])))


def _joined_codes(old: Coded, new: Coded) -> Coded:
    recoded, ids = old[1].extended(new[1].raw.tolist())
    return np.concatenate([old[0], recoded[new[0]]]), ids


def _refuse_another_type(known: Ids, more: Ids) -> None:
    """New ids of another type, as text beside numbers, would be strangers to their own past."""
    known.find_typed(more.raw.tolist())
    if (known.types == {str}) != (more.types == {str}) and len(known.types) == 1:
        raise ValueError(
            f"The new {known.kind} ids, such as {checks.shown(more.raw[0])}, are of another type "
            f"than the model's, such as {checks.shown(known.raw[0])}. Convert them, as astype does."
        )
