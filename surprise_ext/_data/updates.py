"""Ratings with further rows or with fewer, for a model that changes between two fits."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.lazy import pd
from .._core.rows import grouped, joined_rows
from .feedback import EVENTS
from .ids import Coded, Ids, objects
from .merging import Pairs, merged
from .ratings import Ratings, check_scale
from .records import Records, records_of_codes
from .times import Times, as_numbers, joined_times


def extended(ratings: Ratings, more: Records) -> Ratings:
    """Return the ratings with further rows; or the same object, if it has them all.

    Inner ids stay, and new ids follow them. Events and counts add up. Of two ratings of a pair, the
    later in time stays. Rows without times count as one moment after the last.
    """
    is_file = more.schema.format != "frame"  # a file's ids are text, whatever the model's are
    users, items = (
        more.users.as_in(ratings.users, is_file),
        more.items.as_in(ratings.items, is_file),
    )
    more = replace(more, users=users, items=items)
    more = more.with_feedback(ratings.feedback)
    rule = more.schema.duplicates or ratings.schema.duplicates
    if rule in ("sum", "mean") or (rule is None and ratings.feedback.adds_up):
        whole = _with_rows(ratings, more, rule)
    else:
        whole = _with_latest(ratings, replace(more, schema=replace(more.schema, duplicates=rule)))
    if whole is ratings or ratings.feedback is EVENTS:
        return whole
    low, high = more.schema.scale or ratings.scale
    if more.schema.scale is None and ratings.schema.is_scale_found:
        low, high = min(low, whole.extremes[0]), max(high, whole.extremes[1])
    check_scale(whole.values, (low, high))
    return whole.on_scale((low, high))


def _with_rows(ratings: Ratings, more: Records, rule: str | None) -> Ratings:
    """Return the ratings with those of the rows that they lack, merged by this rule."""
    old, batches = ratings.rows, ratings.schema.batches
    rows = _joined(old, more)
    if rows.stamps is not None and more.stamps is not None:
        is_new = _unmatched(rows, len(old), "kind" in old.labels and "kind" in more.labels)
    else:  # without times, only a whole batch can be known again
        batches = batches or (_digest(old),)
        is_new = np.full(len(more), (digest := _digest(more)) not in batches)
        batches = (*batches, digest)
    if not is_new.any():
        return ratings
    schema = replace(rows.schema, batches=batches, duplicates=rule)
    keep = np.append(np.ones(len(old), bool), is_new)
    return merged(replace(rows, schema=schema).select(np.flatnonzero(keep)))


def _unmatched(rows: Records, n_old: int, has_kinds: bool) -> np.ndarray:
    """Return which of the later rows match none of the first n_old. Each of those matches once."""
    assert rows.stamps is not None
    times = as_numbers(rows.stamps.moments())
    places = np.flatnonzero(times >= times[n_old:].min())  # no earlier row can match
    kinds = rows.labels["kind"][0] if has_kinds else rows.values
    columns = rows.inner_users, rows.inner_items, times, kinds, rows.are_returns
    table = pd.DataFrame({number: column[places] for number, column in enumerate(columns)})
    keys, is_old = table.groupby(list(table)).ngroup().to_numpy(), places < n_old
    n_before = pd.Series(keys[~is_old]).groupby(keys[~is_old]).cumcount().to_numpy()
    return n_before >= np.bincount(keys[is_old], minlength=len(keys))[keys[~is_old]]


def _digest(rows: Records) -> str:
    """Return a name for these rows, from which none of them can be read."""
    rows = rows.renumbered()
    digest = hashlib.sha256(ascii([rows.users.raw.tolist(), rows.items.raw.tolist()]).encode())
    for column in (rows.inner_users, rows.inner_items, rows.values, rows.are_returns):
        digest.update(column.tobytes())
    return digest.hexdigest()[:32]


def _with_latest(ratings: Ratings, more: Records) -> Ratings:
    """Return the latest rating of each pair. At equal times, the new one counts as later."""
    whole = _joined(Records(**ratings.shared()), Records(**merged(more).shared()))
    pairs = Pairs.among(whole)
    latest = pairs.latest(None if whole.stamps is None else whole.times)
    last = Ratings(**whole.select(latest).shared())
    is_as_before = len(last) == len(ratings) and np.array_equal(last.values, ratings.values)
    if is_as_before and more.stamps is not None and whole.times is not None:
        is_as_before = np.array_equal(whole.times[latest], whole.times[: len(ratings)])
    if is_as_before:
        return ratings
    if ratings.given_ir is None:
        return last
    # A Trainset's own order decides ties, so it is kept.
    new, shape = whole.select(np.sort(latest[latest >= len(ratings)])), whole.shape[::-1]
    added = grouped(new.inner_items, new.inner_users, new.values, *shape)
    ir = joined_rows(ratings.given_ir.padded(*shape), added)
    in_ir = Pairs.in_rows(ir)
    return replace(
        last, given_ir=ir.where(in_ir.is_first).with_values(ir.values[in_ir.latest(None)])
    )


def _joined(old: Records, new: Records) -> Records:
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
    rows = records_of_codes(users, items, np.concatenate([old.values, new.values]), labels=labels)
    return replace(rows, scale=old.scale, stamps=stamps, schema=old.schema, quantities=quantities)


def _quantities(rows: Records) -> np.ndarray:
    return np.full(len(rows), np.nan) if rows.quantities is None else rows.quantities


def _labels(rows: Records, role: str) -> Coded:
    return rows.labels.get(role) or (np.zeros(len(rows), np.intc), Ids(role, objects([None])))


def _joined_codes(old: Coded, new: Coded) -> Coded:
    recoded, ids = old[1].extended(new[1].raw.tolist())
    return np.concatenate([old[0], recoded[new[0]]]), ids


def _refuse_another_type(known: Ids, more: Ids) -> None:
    """New ids of another type, as text beside numbers, would be strangers to their own past."""
    known.find_typed(more.raw.tolist())
    if (known.types == {str}) != (more.types == {str}) and len(known.types) == 1:
        raise ValueError(
            f"The new {known.kind} ids, such as {known.shown(more.raw[0])}, are of another type "
            f"than the model's, such as {known.shown(known.raw[0])}. Convert them, as astype does."
        )


def reduced(ratings: Ratings, users: list[Any], items: list[Any]) -> Ratings:
    """Return the ratings without these users and items. Nothing of them is left in any array."""
    is_gone = np.isin(ratings.inner_users, ratings.users.find_typed(users))
    is_gone |= np.isin(ratings.inner_items, ratings.items.find_typed(items))
    if is_gone.all():
        raise ValueError("No rating would be left. Delete the model, or name fewer ids.")
    left = ratings.select(np.flatnonzero(~is_gone)).renumbered()
    schema = left.schema if left.schema.layout == "long" else replace(left.schema, header=[])
    left = replace(left, stamps=_own_times(left.stamps), schema=schema)
    if left.source is None:
        return left
    labels = {role: ids.renumbered(codes) for role, (codes, ids) in left.rows.labels.items()}
    rows = replace(left.rows, labels=labels, stamps=_own_times(left.rows.stamps), schema=schema)
    return replace(left, source=rows)


def _own_times(stamps: Times | None) -> Times | None:
    """Return the times without the column that they were taken from."""
    if stamps is None or isinstance(stamps.column.moments, str):
        return None
    return Times.of(stamps.moments(), stamps.column.zone, stamps.column.day_form)
