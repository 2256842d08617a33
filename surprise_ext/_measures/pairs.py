"""What a formula sees: a block of pairs and, inside a sum, a block of co-ratings."""

from __future__ import annotations

import inspect
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import cached_property
from .._core.parallel import split, steps
from .._core.rows import Rows, look_up
from .._kernels.co_ratings import CoRatings
from .measure import Profiles
from .per_pair import Scope
from .side_data import Categories, SideData
from .whole_profiles import WholeProfiles

CO_RATINGS_AT_ONCE = 2**15  # a term's few arrays of this length stay in the cache
TABLE_GAIN = 16  # how many times smaller a table must be than the co-ratings that it stands for

Gather = Callable[[np.ndarray], np.ndarray]  # from one value for each x or y, to a block's


@dataclass(frozen=True, eq=False)
class Context:
    """What all blocks of one fit share."""

    profiles: Profiles
    built_in: Callable[[dict[str, Any], int, Rows], np.ndarray]  # (sim_options, first, pairs)
    count_common: Callable[[int, Rows], np.ndarray]  # (first, pairs)
    refuse_infinity: Callable[[np.ndarray, int, Rows, str], None]
    note_mean_of_all: Callable[[], None]
    side_data: SideData = field(default_factory=SideData)

    @cached_property
    def whole_profiles(self) -> WholeProfiles:
        return WholeProfiles(self.profiles)

    @cached_property
    def yr(self) -> Rows:
        return self.profiles.xr.transpose()

    @cached_property
    def yr_times(self) -> np.ndarray:
        return self.profiles.timed.transpose().values

    @cached_property
    def levels(self) -> tuple[Rows, np.ndarray]:
        """`yr` with each rating's index among the distinct ratings as its column; and those."""
        levels = np.unique(self.yr.values)
        codes = np.searchsorted(levels, self.yr.values)
        return Rows(self.yr.indptr, codes, self.yr.values, len(levels), copy=False), levels

    @cached_property
    def global_mean(self) -> float:
        return float(self.profiles.known.values.mean())

    @cached_property
    def of_xs(self) -> dict[str, np.ndarray]:
        return _statistics(self.profiles.xr.counts, self.profiles.x_means, self.profiles.x_sds)

    @cached_property
    def of_ys(self) -> dict[str, np.ndarray]:
        return _statistics(self.profiles.y_counts, self.profiles.y_means, self.profiles.y_sds)


def _statistics(counts: np.ndarray, means: np.ndarray, sds: np.ndarray) -> dict[str, np.ndarray]:
    return {"count": counts.astype(np.float64), "mean": means, "std": sds}


class Lazy:
    """Arrays that are gathered when a formula first reads them."""

    def __init__(self, name: str, makers: dict[str, Callable[[], Any]]) -> None:
        self._name, self._makers = name, makers

    def __getattr__(self, name: str) -> Any:
        if name not in self._makers:
            raise AttributeError(
                f"{self._name} has no {name!r}.{checks.did_you_mean(name, self._makers)} It has "
                f"{', '.join(self._makers)}."
            )
        value = vars(self)[name] = self._makers[name]()
        if isinstance(value, np.ndarray):
            value.flags.writeable = False  # the formula may read it again
        return value


def _profile(name: str, context: Context, gather: Gather) -> Lazy:
    """Return what a formula may read of one profile: an x's or, for co.y, a y's."""
    is_y = name == "co.y"

    def get(series: Any, default: Any = math.nan) -> np.ndarray | Categories:
        ids = context.profiles.y_ids if is_y else context.profiles.x_ids
        return context.side_data.gathered(series, default, ids, gather)

    def statistic(key: str) -> np.ndarray:
        return gather((context.of_ys if is_y else context.of_xs)[key])

    return Lazy(
        name,
        {key: partial(statistic, key) for key in ("count", "mean", "std")} | {"get": lambda: get},
    )


def _watched(value: Any, scope: Scope) -> Any:
    """Return `co`, or a member of it, with arrays whose steps the scope sees."""
    if isinstance(value, Lazy):

        def member(name: str) -> Any:
            return _watched(getattr(value, name), scope)

        return Lazy(value._name, {name: partial(member, name) for name in value._makers})
    if callable(value):  # a profile's `get`
        return lambda *args, **kwargs: scope.watched(value(*args, **kwargs))
    return scope.watched(value)


class _NeedsEachCoRating(BaseException):
    """The term reads the other x or the pair. No Exception, so that a formula cannot catch it."""


@dataclass(frozen=True, eq=False)
class Block:
    """The pairs of some rows, from that of x = first on.

    `side` is that of CoRatings. Left of the diagonal, the two xs of a symmetric formula change
    places, so that it gives the bits of the mirror image.
    """

    context: Context
    first: int
    pairs: Rows
    side: int
    may_tabulate: bool = True  # see `_sum_by_level` and `_table`
    # A second pass gives 0 for each undefined step (see `Scope`). It takes over the sums of the
    # first, which are kept by the code of their term, in the order of the calls.
    is_second_pass: bool = False
    kept_sums: dict[Any, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def scope(self) -> Scope:
        return Scope(len(self.pairs.values), zeroes_undefined=self.is_second_pass)

    @cached_property
    def common(self) -> np.ndarray:
        """Each pair's number of co-ratings."""
        return self.context.count_common(self.first, self.pairs)

    @cached_property
    def places(self) -> Rows:
        """The place of each pair in the block, by row and ascending column."""
        return self.pairs.with_values(np.arange(len(self.pairs.values))).sorted()

    def as_pair(self) -> Lazy:
        """Return the `pair` that a formula is called with."""
        context, pairs, known = self.context, self.pairs, self.context.profiles.known
        (own, other), marked = self._names(), self.scope.marked
        rows = slice(self.first, self.first + pairs.n_rows)
        return Lazy(
            "pair",
            {
                "common": lambda: marked(self.common),
                own: lambda: _profile("pair.i", context, lambda v: marked(pairs.spread(v[rows]))),
                other: lambda: _profile("pair.j", context, lambda v: marked(v.take(pairs.indices))),
                "n_x": lambda: known.n_rows,
                "n_y": lambda: known.n_columns,
                "global_mean": lambda: context.global_mean,
                "scale": lambda: context.profiles.scale,
                "measure": lambda: self.measure,
                "sum": lambda: self.sum,
                "mean": lambda: self.mean,
                "mean_of_all": lambda: self.mean_of_all,
            },
        )

    def _names(self) -> tuple[str, str]:
        return ("j", "i") if self.side < 0 else ("i", "j")

    def measure(self, name: str, **options: Any) -> np.ndarray:
        values = self.context.built_in({"name": name, **options}, self.first, self.pairs)
        return self.scope.marked(values)

    def mean(self, term: Callable[[Lazy], Any]) -> np.ndarray:
        return self.scope.marked(np.asarray(self.sum(term)) / np.maximum(self.common, 1))

    def sum(self, term: Callable[[Lazy], Any]) -> np.ndarray:
        """Return each pair's sum of term(co) over its co-ratings."""
        if not callable(term):
            raise TypeError("pair.sum and pair.mean take a function, such as lambda co: co.ri.")
        if self.scope.pair_of:  # inside another term
            return self.scope.marked(self._sums(term))
        kept = self.kept_sums[getattr(term, "__code__", None)]
        if self.is_second_pass:
            return self.scope.marked(kept.pop(0) if kept else self._sums(term))
        kept.append(self._sums(term))
        return self.scope.marked(kept[-1].copy())  # the formula may change it in place

    def _sums(self, term: Callable[[Lazy], Any]) -> np.ndarray:
        sums = None
        with suppress(_NeedsEachCoRating):
            sums = self._sum_by_level(term)
        sums = self._sum_each(term) if sums is None else sums
        self.context.refuse_infinity(sums, self.first, self.pairs, "a sum")
        return sums

    def mean_of_all(self, term: Callable[[np.ndarray, np.ndarray], Any]) -> np.ndarray:
        """Return each pair's mean of term(a, b) over every rating a of i and every b of j."""
        self.context.note_mean_of_all()
        if not _takes_two(term):
            raise TypeError(
                "pair.mean_of_all takes a function of two ratings, such as lambda a, b: abs(a - b)."
            )
        whole = self.context.whole_profiles
        table = self._table(term, whole.levels)
        means = whole.means(table, self.first, self.pairs, is_mirrored=self.side < 0)
        self.context.refuse_infinity(means, self.first, self.pairs, "pair.mean_of_all")
        return self.scope.marked(means)

    def _table(self, term: Callable[..., Any], levels: np.ndarray) -> np.ndarray:
        """Return term(a, b) with a row for each level a, and a column for each level b."""

        def refuse_pairs_value() -> np.ndarray:
            raise ValueError(
                "The term of pair.mean_of_all may read only its two ratings and constants. Use a "
                "pair's value, such as pair.i.mean, outside the term."
            )

        def evaluate(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            def call_term() -> Any:  # with copies, as it may change them in place
                return term(self.scope.watched(a.copy()), self.scope.watched(b.copy()))

            return self._term_values(call_term, refuse_pairs_value, len(a))

        n = len(levels)
        a, b = levels.repeat(n), np.tile(levels, n)
        if self.may_tabulate or n == 1:
            return evaluate(a, b).reshape(n, n)
        # In two uneven parts, a term that does not work element by element gives other values.
        return np.append(evaluate(a[:1], b[:1]), evaluate(a[1:], b[1:])).reshape(n, n)

    def _term_values(self, call_term: Callable[[], Any], pair_of: Any, n: int) -> np.ndarray:
        """Return a term's n values. If any is NaN, the term is repeated with 0 for each undefined
        step, so that 1 - 0/0 is 1. The first call keeps its NaNs, since a term may test for them.
        """
        with self.scope.inside(pair_of):
            values = floats(self.scope.plain(call_term()), n, "A term")
        if not (n and np.isnan(values.min())):
            return values
        was_nan = np.isnan(values)
        with self.scope.inside(pair_of, was_nan):
            again = floats(self.scope.plain(call_term()), n, "A term")
        return mended(values, was_nan, again)

    def _call_on_co(self, term: Callable[[Lazy], Any], co: Lazy) -> Any:
        return term(co if self.scope.was_nan is None else _watched(co, self.scope))

    def _pair_of(self, xs: np.ndarray, lengths: np.ndarray, others: Gather) -> np.ndarray:
        """Return each co-rating's pair. One outside the block gets -1, and is not used."""
        js = others(np.arange(self.pairs.n_columns, dtype=np.float64)).astype(np.intc)
        found = look_up(self.places, xs.repeat(lengths) - self.first, js)
        return np.where(found < 0, -1, self.places.values[found]).astype(np.intp)

    def _co_ratings(self) -> CoRatings:
        xr, yr = self.context.profiles.xr, self.context.yr
        return CoRatings(xr, yr, self.first, self.pairs, self.side)

    def _sum_each(self, term: Callable[[Lazy], Any]) -> np.ndarray:
        """Return those sums, with one value of the term for each co-rating."""
        co = self._co_ratings()
        for first, stop in split(co.lengths, co.lengths.sum() / CO_RATINGS_AT_ONCE):
            lengths = co.lengths[first:stop]
            of_entries = partial(co.of_entries, first, stop)
            others = partial(co.of_others, first, stop)
            block = self._co(
                co,
                slice(first, stop),
                lengths,
                partial(of_entries, self.context.yr.values),
                others,
                of_entries,
            )
            pair_of = cache(partial(self._pair_of, co.xs[first:stop], lengths, others))
            call_term = partial(self._call_on_co, term, block)
            co.add(first, stop, self._term_values(call_term, pair_of, int(lengths.sum())))
        return co.sums

    def _sum_by_level(self, term: Callable[[Lazy], Any]) -> np.ndarray | None:
        """Most terms ask nothing of the other x but its rating, of which there are few. Then
        one value for each rating of the row and each level serves all co-ratings."""
        co, (coded, levels) = self._co_ratings(), self.context.levels
        if not self.may_tabulate or co.lengths.sum() < TABLE_GAIN * len(levels) * len(co.lengths):
            return None

        def refuse(*_: np.ndarray) -> np.ndarray:
            raise _NeedsEachCoRating

        for a, b in steps(len(co.lengths), max(1, CO_RATINGS_AT_ONCE // len(levels))):
            tiled = np.tile(levels, b - a)
            block = self._co(co, slice(a, b), len(levels), tiled.view, refuse, refuse)
            call_term = partial(self._call_on_co, term, block)
            co.add(a, b, self._term_values(call_term, refuse, len(tiled)), coded)
        return co.sums

    def _co(
        self,
        co: CoRatings,
        entries: slice,
        repeats: Any,
        others_ratings: Callable[[], np.ndarray],
        of_others: Gather,
        of_entries: Gather,
    ) -> Lazy:
        """Return the `co` that a term is called with."""
        context, xr = self.context, self.context.profiles.xr
        own, other = self._names()

        def by(owners: np.ndarray) -> Gather:
            return lambda values: values[owners[entries]].repeat(repeats)

        def of_own_entries(values: np.ndarray) -> np.ndarray:
            return values[xr.indptr[self.first] :][entries].repeat(repeats)

        return Lazy(
            "co",
            {
                f"r{own}": lambda: of_own_entries(xr.values),
                f"r{other}": others_ratings,
                f"t{own}": lambda: of_own_entries(context.profiles.timed.values),
                f"t{other}": lambda: of_entries(context.yr_times),
                own: lambda: _profile("co.i", context, by(co.xs)),
                other: lambda: _profile("co.j", context, of_others),
                "y": lambda: _profile("co.y", context, by(co.ys)),
            },
        )


def _takes_two(term: Any) -> bool:
    try:
        inspect.signature(term).bind("a", "b")
    except TypeError:
        return False
    except ValueError:  # a compiled function may not tell its arguments
        pass
    return True


def mended(values: np.ndarray, is_undefined: np.ndarray, again: np.ndarray) -> np.ndarray:
    """Return the values with those of a second pass for the undefined, or 0 if that failed too."""
    return np.where(is_undefined, np.where(np.isfinite(again), again, 0), values)


def floats(result: Any, size: int, what: str) -> np.ndarray:
    """Return what a formula or a term returned, as `size` floats."""
    array = np.asarray(result)
    if array.dtype.kind not in "biuf" or array.shape not in ((), (size,)):
        raise ValueError(
            f"{what} must give one real number for each of its inputs, here {size}, but gave a "
            f"{type(result).__name__} of shape {array.shape} and dtype {array.dtype}."
        )
    return np.ascontiguousarray(array, np.float64) if array.ndim else np.full(size, float(array))
