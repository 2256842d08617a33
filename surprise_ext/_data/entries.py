"""What Records and Ratings share: immutable columns of users, items, values and times."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar, cast

import numpy as np

from .._core import checks, personal
from .._core.lazy import cached_property
from .._core.parallel import collector_paused
from .._core.rows import counts_of
from .dates import UnreadableTimes
from .feedback import FEEDBACKS, Feedback, decide_feedback, range_without_strays
from .ids import Ids
from .schema import Schema
from .times import Times, as_numbers, as_seconds, ticks_per_second

Self = TypeVar("Self", bound="Entries")

ANY_SCALE = (-np.inf, np.inf)
WEEK = 7 * 86_400  # seconds
LARGEST_RATING = 1e50  # up to here, a product of four ratings does not overflow
RATING_RULE = f"a rating must be finite, and at most {LARGEST_RATING:g} in size"


@dataclass(frozen=True, eq=False)
class Entries:
    """The entries keep the order given, since ties and Surprise's bits depend on it."""

    inner_users: np.ndarray
    inner_items: np.ndarray
    values: np.ndarray
    users: Ids
    items: Ids
    scale: tuple[float, float] = ANY_SCALE
    stamps: Times | None = None
    schema: Schema = field(default_factory=Schema)

    def __post_init__(self) -> None:
        for array in (self.inner_users, self.inner_items, self.values):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, column.name) for column in fields(self))

    def __deepcopy__(self: Self, memo: Any) -> Self:
        return self

    def shared(self) -> dict[str, Any]:
        """Return the fields that both types have."""
        return {column.name: getattr(self, column.name) for column in fields(Entries)}

    @cached_property
    def feedback(self) -> Feedback:
        """What the values mean. Rows that the loader has not read come with a Reader's scale."""
        if self.schema.feedback is None:
            return decide_feedback(self, is_scale_given=True)
        return FEEDBACKS[self.schema.feedback]

    def with_schema(self: Self, **changes: Any) -> Self:
        return replace(self, schema=replace(self.schema, **changes))

    def with_feedback(self: Self, feedback: Feedback | None = None) -> Self:
        """Return the entries with a feedback, by default their own, that every part will keep."""
        name = (feedback or self.feedback).name
        return self if name == self.schema.feedback else self.with_schema(feedback=name)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def user_counts(self) -> np.ndarray:
        return counts_of(self.inner_users, len(self.users))

    @cached_property
    def item_counts(self) -> np.ndarray:
        return counts_of(self.inner_items, len(self.items))

    @cached_property
    def user_order(self) -> np.ndarray:
        """The places of the entries, user by user."""
        return np.argsort(self.inner_users, kind="stable")

    @cached_property
    def user_starts(self) -> np.ndarray:
        """Where each user's part of `user_order` starts, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.user_counts)])

    @cached_property
    def extremes(self) -> tuple[float, float]:
        return self.values.min(), self.values.max()

    @property
    def all_equal(self) -> bool:
        return bool(self.extremes[0] == self.extremes[1])

    @cached_property
    def has_opinions(self) -> bool:
        return self.feedback.has_opinions(self)

    @cached_property
    def median(self) -> float:
        return float(np.median(self.values))

    @cached_property
    def usual_scale(self) -> tuple[float, float]:
        """The scale that was given, or else the range of the values without a few strays."""
        is_bounded = max(map(abs, self.scale)) <= LARGEST_RATING
        if is_bounded and not self.schema.is_scale_found:
            return self.scale
        usual_range = range_without_strays(self.values)
        lowest, highest = self.scale if is_bounded else self.extremes
        # A value that is only rare lies near the others. A stray one lies far away.
        reach = (usual_range[1] - usual_range[0]) / 2
        if not reach:
            return lowest, highest
        return (
            lowest if usual_range[0] - lowest <= reach else usual_range[0],
            highest if highest - usual_range[1] <= reach else usual_range[1],
        )

    @cached_property
    def times(self) -> np.ndarray | None:
        """Numbers in the order of time. Times that are all equal count as none."""
        times = (
            self._order_without_stamps()
            if self.stamps is None
            else as_numbers(self.stamps.moments())
        )
        return None if times is None or (times == times[:1]).all() else times

    def _order_without_stamps(self) -> np.ndarray | None:
        return None

    @cached_property
    def are_dated(self) -> bool:
        """Whether the times are dates or Unix times, which can be compared between users."""
        return (
            self.latest_moment is not None
            and ticks_per_second(cast(Times, self.stamps).moments()) is not None
        )

    @property
    def readable_times(self) -> np.ndarray | None:
        """`times`, or None where they cannot be read."""
        with suppress(UnreadableTimes):
            return self.times
        return None

    @cached_property
    def latest_moment(self) -> np.ndarray | None:
        """The latest time, in an array of one; None without readable times."""
        with suppress(UnreadableTimes):
            if self.stamps is not None and len(self):
                return self.stamps.moments().max(keepdims=True)
        return None

    @cached_property
    def seconds(self) -> np.ndarray | None:
        """Unix seconds, or the times as given if they are other numbers; None without any."""
        with suppress(UnreadableTimes):
            return None if self.stamps is None else as_seconds(self.stamps.moments())
        return None

    @cached_property
    def usual_period(self) -> tuple[float, float]:
        """The first and the last of `seconds`, without a few stray ones far from all others."""
        seconds = cast(np.ndarray, self.seconds)
        start, end = range_without_strays(seconds)
        reach = max((end - start) / 10, WEEK if self.are_dated else 0)
        usual = seconds[(seconds >= start - reach) & (seconds <= end + reach)]
        return float(usual.min()), float(usual.max())

    def times_for(self, purpose: str) -> np.ndarray:
        """Return `times`, or raise an error that says that this purpose needs them."""
        if self.times is None:
            raise ValueError(
                f"{purpose} needs times, and this data has none, or all the same one. Load it with "
                "load_ratings or load_events, from a file or frame that has a column named "
                "timestamp, or give columns={'time': ...} (--columns time=..). A Trainset from "
                "Surprise's own Dataset keeps no times."
            )
        return self.times

    def pair_at(self, place: int) -> tuple[Any, Any]:
        """Return the raw user id and the raw item id of one entry."""
        return self.users.raw[self.inner_users[place]], self.items.raw[self.inner_items[place]]

    def name_of(self, place: int) -> str:
        return "user {}, item {}".format(*map(personal.shown, self.pair_at(place)))

    def check(self) -> None:
        """Refuse values that no model can use."""
        if not -LARGEST_RATING <= self.extremes[0] <= self.extremes[1] <= LARGEST_RATING:
            check_values(self.values, self.name_of)

    def on_scale(self: Self, scale: Any) -> Self:
        scale = checks.scale("rating_scale", scale)
        return self if scale == self.scale else replace(self, scale=scale)

    def _columns_at(self, places: np.ndarray) -> dict[str, Any]:
        return {
            "inner_users": self.inner_users[places],
            "inner_items": self.inner_items[places],
            "values": self.values[places],
            "stamps": None if self.stamps is None else self.stamps.take(places),
        }

    def select(self: Self, places: np.ndarray) -> Self:
        """Return these entries, in this order. Inner ids stay, so some may have no entry left."""
        return replace(self, **self._columns_at(places))

    def renumbered(self: Self) -> Self:
        """Return the entries with inner ids in order of appearance, as Surprise gives them."""
        inner_users, users = self.users.renumbered(self.inner_users)
        inner_items, items = self.items.renumbered(self.inner_items)
        return replace(
            self, inner_users=inner_users, inner_items=inner_items, users=users, items=items
        )

    def tuples(self, with_stamps: bool) -> list[tuple[Any, ...]]:
        """By raw id, as in a Dataset's `raw_ratings` or, without stamps, a testset."""
        users, items = self.users.raw[self.inner_users], self.items.raw[self.inner_items]
        columns = [users.tolist(), items.tolist(), shared_floats(self.values)]
        if with_stamps:
            columns.append(self.stamps.as_given() if self.stamps else [None] * len(self))
        with collector_paused:
            return list(zip(*columns, strict=True))


def shared_floats(values: np.ndarray) -> list[float]:
    """`values.tolist()`, in which equal ratings are one object."""
    levels = np.unique(values[:1000])
    codes = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
    return (levels.astype(object)[codes] if (levels[codes] == values).all() else values).tolist()


def unusable(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values) <= LARGEST_RATING)


def check_values(values: np.ndarray, describe: Callable[[int], str]) -> None:
    """Refuse unusable ratings. `describe(place)` says whose they are."""
    if (bad := unusable(values)).any():
        place = int(bad.argmax())
        raise ValueError(
            f"The rating of {describe(place)} is {values[place]}, but {RATING_RULE}. Remove or "
            f"rescale such ratings ({bad.sum():,} in all)."
        )
