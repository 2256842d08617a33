"""Ratings with further rows or with fewer, for a model that changes between two fits."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.lazy import pd
from .._core.rows import grouped, joined_rows
from .deletions import Deletions
from .feedback import EVENTS
from .ids import Coded, Ids, objects
from .merging import Pairs, merged
from .ratings import Ratings, check_scale
from .records import Records, records_of_codes
from .times import EARLIEST_UNIX_TIME, Times, as_numbers, joined_times, moments_after


def check_more(more: Records, fitted: Ratings) -> None:
    """Refuse new rows that a model of these ratings cannot take."""
    if len(more):
        more.check()
    if fitted.feedback is EVENTS:
        return
    if more.feedback is EVENTS:
        raise ValueError(
            "This model was fitted to ratings, and these are events. Give ratings, or fit a "
            "model to load_events(...)."
        )
    if more.median >= EARLIEST_UNIX_TIME > 1000 * fitted.extremes[1]:
        raise ValueError(
            f"The new ratings, such as {more.median:.0f}, look like Unix times, and the model's "
            f"end at {fitted.extremes[1]:g}. Check the order of the columns."
        )
    has_no_column = bool(more.schema.places) and "rating" not in more.schema.places
    if has_no_column and more.all_equal and fitted.extremes != (1, 1):
        raise ValueError(
            "The new data has no rating column, and this model was fitted to ratings. Give the "
            "ratings too."
        )


def extended(ratings: Ratings, more: Records) -> Ratings:
    """Return the ratings with further rows; or the same object, if it has them all.

    Inner ids stay, and new ids follow them. Events and counts add up. Of two ratings of a pair, the
    later in time stays. Rows without times count as one moment after the last. What was deleted
    stays so.
    """
    is_file = more.schema.format != "frame"  # a file's ids are text, whatever the model's are
    users = more.users.as_in(ratings.users, is_file)
    items = more.items.as_in(ratings.items, is_file)
    guests = more.guests
    if guests:
        guests = replace(guests, items=guests.items.as_in(ratings.items, is_file))
    more = replace(more, users=users, items=items, guests=guests)
    batch = _digest(more)
    more = Deletions.of(ratings).remove_from(more.with_feedback(ratings.feedback))
    if more.is_empty:
        return ratings
    rule = more.schema.duplicates or ratings.schema.duplicates
    if rule in ("sum", "mean") or (rule is None and ratings.feedback.adds_up):
        whole = _with_rows(ratings, more, rule, batch)
    else:
        whole = _with_latest(ratings, replace(more, schema=replace(more.schema, duplicates=rule)))
    if whole is ratings:
        return ratings
    whole = whole.with_schema(mode=ratings.schema.mode & more.schema.mode)
    if ratings.feedback is EVENTS:
        return whole
    low, high = more.schema.scale or ratings.scale
    if more.schema.scale is None and ratings.schema.is_scale_found:
        low, high = min(low, whole.extremes[0]), max(high, whole.extremes[1])
    check_scale(whole.values, (low, high))
    return whole.on_scale((low, high))


def _with_rows(ratings: Ratings, more: Records, rule: str | None, batch: str) -> Ratings:
    """Return the ratings with those of the rows that they lack, merged by this rule."""
    old = ratings.rows

    def is_last_batch() -> bool:
        return batch == _last_batch(old)

    rows = _with_unseen(old, more, is_last_batch) if len(more) else old
    guests = old.guests or more.guests
    if old.guests and more.guests:
        guests = _with_unseen(old.guests, more.guests, is_last_batch)
    if rows is old and guests is old.guests:
        return ratings
    if guests and (guests.seconds is None) != (rows.seconds is None):  # one of the two has no times
        guests = old.guests
    return merged(replace(rows, guests=guests).with_schema(batches=(batch,), duplicates=rule))


def _with_unseen(old: Records, more: Records, is_last_batch: Callable[[], bool]) -> Records:
    """Return the old rows with those of the others that are new; or the same object, if none is."""
    rows = _joined(old, more)
    is_old = np.arange(len(rows)) < len(old)
    shared_labels = old.labels.keys() & more.labels.keys()
    kinds = rows.labels["kind"][0] if "kind" in shared_labels else rows.values
    facts = [rows.inner_users, rows.inner_items, kinds, rows.are_returns]

    # An order's number identifies its events, whatever time an export gives them.
    is_matched, has_basket = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    if "basket" in shared_labels:
        codes, baskets = rows.labels["basket"]
        has_basket = codes != baskets.inner_of.get(None, -1)
        is_resent = has_basket & np.isin(codes, codes[~is_old])
        of_basket = [*facts, codes]
        if more.stamps is not None and rows.stamps is not None and not _are_orders(old):
            of_basket.append(as_numbers(rows.stamps.moments()))
        is_matched = _match(of_basket, is_resent & is_old, is_resent & ~is_old)
    if rows.stamps is not None and more.stamps is not None:
        times = as_numbers(rows.stamps.moments())
        may_match = is_old & (times >= times[~is_old].min())
        # Two rows that name different orders are two events, even at one time.
        for old_rows, new_rows in (
            (may_match & ~has_basket, ~is_old),
            (may_match & has_basket, ~is_old & ~has_basket),
        ):
            is_matched |= _match([*facts, times], old_rows & ~is_matched, new_rows & ~is_matched)
    elif is_last_batch():  # without times, only the last batch can be known again
        return old
    if is_matched[~is_old].all():
        return old
    return rows.select(np.flatnonzero(is_old | ~is_matched))


def _are_orders(rows: Records) -> bool:
    """Return whether nearly all baskets happen at one time. A session or an open cart goes on."""
    codes, baskets = rows.labels["basket"]
    if rows.seconds is None:
        return True
    one_time_of_basket = np.zeros(len(baskets))
    one_time_of_basket[codes] = rows.seconds
    is_named = codes != baskets.inner_of.get(None, -1)
    n_at_other_times = np.count_nonzero(is_named & (rows.seconds != one_time_of_basket[codes]))
    return bool(n_at_other_times <= 0.1 * np.count_nonzero(is_named))


def _match(facts: list[np.ndarray], is_old: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """Return which rows find a partner with the same facts on the other side. Each takes one."""
    is_matched = np.zeros(len(is_old), bool)
    if not (is_old.any() and is_new.any()):
        return is_matched
    places = np.flatnonzero(is_old | is_new)
    table = pd.DataFrame({number: column[places] for number, column in enumerate(facts)})
    keys = table.groupby(list(table)).ngroup().to_numpy()
    for side in (is_old[places], is_new[places]):
        n_before = pd.Series(keys[side]).groupby(keys[side]).cumcount().to_numpy()
        n_partners = np.bincount(keys[~side], minlength=len(keys))[keys[side]]
        is_matched[places[side]] = n_before < n_partners
    return is_matched


def _last_batch(rows: Records) -> str:
    """Return the digest of the latest update, or else of the fit's own rows."""
    return rows.schema.batches[-1] if rows.schema.batches else _digest(rows)


def _digest(rows: Records) -> str:
    """Return a name for these rows, from which none of them can be read."""
    rows = rows.renumbered()
    digest = hashlib.sha256(ascii([rows.users.raw.tolist(), rows.items.raw.tolist()]).encode())
    for column in (rows.inner_users, rows.inner_items, rows.values, rows.are_returns):
        digest.update(column.tobytes())
    if rows.guests:
        digest.update(_digest(rows.guests).encode())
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
        after = Times.of(np.repeat(moments_after(old.latest_moment, 1), len(new)), "UTC")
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
    old_codes, old_ids = old
    new_codes, new_ids = new
    recoded, ids = old_ids.extended([old_ids.match(raw_id) for raw_id in new_ids.raw.tolist()])
    return np.concatenate([old_codes, recoded[new_codes]]), ids


def _refuse_another_type(known: Ids, more: Ids) -> None:
    """New ids of another type, as text beside numbers, would be strangers to their own past."""
    if not len(more):
        return
    known.find_typed(more.raw.tolist())
    if (known.types == {str}) != (more.types == {str}) and len(known.types) == 1:
        raise ValueError(
            f"The new {known.kind} ids, such as {known.shown(more.raw[0])}, are of another type "
            f"than the model's, such as {known.shown(known.raw[0])}. Convert them, as astype does."
        )


def reduced(ratings: Ratings, users: list[Any], items: list[Any]) -> Ratings:
    """Return the ratings without these users and items, which no update will bring back.

    Nothing of them is left in any array.
    """
    is_gone = np.isin(ratings.inner_users, ratings.users.find_typed(users))
    is_gone |= np.isin(ratings.inner_items, ratings.items.find_typed(items))
    if is_gone.all():
        raise ValueError("No rating would be left. Delete the model, or name fewer ids.")
    deletions = Deletions.of(ratings).with_users(users, ratings.rows).with_items(items)
    left = ratings.select(np.flatnonzero(~is_gone)).renumbered()
    left = left.with_schema(deletions=deletions.to_plain(), batches=(_last_batch(ratings.rows),))
    if left.schema.layout != "long":  # its header names the items
        left = left.with_schema(header=[])
    if left.stamps is not None:
        left = replace(left, stamps=left.stamps.detached())
    if left.source is None:
        return left
    rows = left.rows.with_own_columns()
    if rows.guests is not None:
        guests = Deletions(deletions.salt, items=deletions.items).remove_from(rows.guests)
        rows = replace(rows, guests=guests.with_own_columns() if guests else None)
    return replace(left, source=rows)
