"""A formula's similarities, computed a block of rows at a time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import is_frame
from .._core.neighbors import BlockSource, Source
from .._core.parallel import split
from .._core.rows import Rows, joined_rows, stack
from .._data.dates import spread_sample
from .._kernels.similarities import Count, One
from ..datasets._side_files import features_table
from .features import named_rows
from .measure import Profiles
from .options import FEATURES, SIM_KEYS, Options, parse_sim_options, warn_of_discounts
from .pairs import Block, Context, floats, mended
from .rows import KernelRows, Storage
from .side_data import Memo
from .whole_profiles import flat_places

PAIRS_AT_ONCE = 2**15
ROWS_CHECKED = 6
STEP_COST = 4  # of a co-rating or a pair in NumPy, beside one in a kernel


ARRAY_ADVICE = (
    "Each value in a formula is an array of many. Write np.minimum(a, b) and np.maximum(a, b) for "
    "min and max, np.where(test, a, b) for an if, & and | for and and or, and NumPy's functions "
    "for those of math."
)


class FormulaError(ValueError):
    pass


def settle_formula(profiles: Profiles, options: Options) -> Options:
    """Try a formula before a fit, and return its options with the default that it turns out to
    need: one that uses `pair.mean_of_all` is computed for all pairs."""
    rows = FormulaRows(profiles, options)
    if not options.is_min_support_given and rows.uses_mean_of_all():
        options = replace(options, min_support=0)
        warn_of_discounts(options)
        rows = FormulaRows(profiles, options)
    rows.check()
    return options


class FormulaRows(KernelRows):
    """The pair loop finds and counts the pairs. The formula gives their values."""

    def __init__(self, profiles: Profiles, options: Options) -> None:
        discounts = options.shrinkage, options.significance
        self._least = _fewest_co_ratings(options)
        kernel = Count(profiles.xr)
        super().__init__(kernel, self._least)
        self._counts = KernelRows(kernel, self._least)
        self._factors = KernelRows(One(profiles.xr), 0, *discounts) if any(discounts) else None
        self._profiles, self._options = replace(profiles), options
        self._built_ins = Memo()
        self._needing_no_overlap: set[str] = set()  # of the measures that the formula has read
        self._has_used_mean_of_all = False
        self._context = Context(
            self._profiles,
            self._built_in,
            self._count_common,
            self._refuse_infinity,
            self._note_mean_of_all,
        )
        self._new_source = self._block_source
        self._symmetric = options.name.symmetric
        self._add_cost = STEP_COST
        self._reached = np.cumsum(self._n_pairs(np.arange(self.shape[0])) + 1)

    def _block_source(self) -> Source:
        expected = -1

        def get_block(x: int) -> tuple[int, Rows]:
            """Batches read rows in ascending order, so a reader who does gets the next ones too."""
            nonlocal expected
            stop = x + 1
            if 0 <= expected <= x < expected + 4:
                stop = int(np.searchsorted(self._reached, self._reached[x] + PAIRS_AT_ONCE))
            expected = stop
            return x, self._rows(x, stop)

        return BlockSource(get_block, self.shape[0])

    def _rows(self, first: int, stop: int) -> Rows:
        sides = (1, -1) if self._symmetric else (0,)
        parts = [self._values(first, stop, side) for side in sides]
        n, n_x = stop - first, self.shape[0]
        parts.append(Rows(np.arange(n + 1), np.arange(first, stop), np.ones(n), n_x))
        return joined_rows(*parts)

    def _fill_band(self, matrix: np.ndarray, first: int, stop: int) -> None:
        xs = np.arange(first, stop)
        costs = self._n_pairs(xs)
        if self._symmetric:
            costs = np.minimum(costs, self.shape[0] - xs)
        for a, b in split(costs, costs.sum() / PAIRS_AT_ONCE):
            a, b = first + a, first + b
            rows = self._values(a, b, int(self._symmetric))
            band = np.eye(b - a, self.shape[0], a)
            band.ravel()[flat_places(rows)] = rows.values
            if self._symmetric:
                band[:, a:b] += np.triu(band[:, a:b], 1).T
                matrix[a:b, a:], matrix[b:, a:b] = band[:, a:], band[:, b:].T
            else:
                matrix[a:b] = band

    def uses_mean_of_all(self) -> bool:
        self._try_one_pair()
        return self._has_used_mean_of_all

    def _note_mean_of_all(self) -> None:
        self._has_used_mean_of_all = True

    def _try_one_pair(self) -> None:
        """Show the formula a pair, to see what it reads. A fit may never ask for that pair, so an
        error does not count."""
        n_x = self.shape[0]
        pair = Rows([0, 1], [min(1, n_x - 1)], [0], n_x)
        with suppress(FormulaError):
            self._call(Block(self._context, 0, pair, side=0))

    def check(self) -> None:
        """Try the formula on a few rows, for the mistakes that would give wrong numbers
        silently."""
        n_x = self.shape[0]
        first = int(np.argmax(self._co_ratings > self._profiles.xr.counts))  # the first with a pair
        stop = min(n_x, first + ROWS_CHECKED)
        together = self._values(first, stop, 0)
        apart = stack([self._values(x, x + 1, 0, may_tabulate=False) for x in range(first, stop)])
        tolerance = 1e-9 * np.abs(apart.values).max(initial=0) + 1e-12
        if not np.allclose(together.values, apart.values, rtol=1e-6, atol=tolerance):
            raise FormulaError(
                f"The formula {self._options.label} does not work element by element: its result "
                "depends on which pairs are computed together, as with np.mean(co.ri). For a mean, "
                "use pair.mean(term), co.i.mean or pair.global_mean."
            )
        if self._options.min_support and not self._options.is_min_support_given:
            self._try_one_pair()
            if self._needing_no_overlap:
                name = min(self._needing_no_overlap)
                raise FormulaError(
                    f"{name} needs no co-ratings, but the formula {self._options.label} would only "
                    "see pairs that have one. Give min_support=0 in sim_options for all pairs, or "
                    "min_support=1 for only those."
                )
        if self._symmetric:
            self._check_symmetry()

    def _check_symmetry(self) -> None:
        """Compare some pairs with their mirror images."""
        counts = self._profiles.xr.counts
        xs = np.flatnonzero(self._co_ratings > counts if self._least else counts)
        for i in xs[spread_sample(xs, ROWS_CHECKED)].tolist():
            row = self._values(i, i + 1, 0)
            for place in spread_sample(row.values, ROWS_CHECKED).tolist():
                j = int(row.indices[place])
                mirror = self._values(j, j + 1, 0)
                there, back = row.values[place], mirror.values[mirror.indices == i].sum()
                if not np.isclose(
                    there, back, rtol=1e-6, atol=1e-9 * np.abs(row.values).max() + 1e-12
                ):
                    raise FormulaError(
                        f"The formula {self._options.label} is not symmetric: it gives {there:g} "
                        f"for {self._name_of(i)} and {self._name_of(j)}, and {back:g} the other "
                        "way round. Leave out symmetric=True."
                    )

    def _values(self, first: int, stop: int, side: int, may_tabulate: bool = True) -> Rows:
        if self._least:
            pairs = self._counts._read(Source.at_least, first, stop, self._least, side)
        else:
            pairs = _all_pairs(first, stop, self.shape[0], side)
        return self._evaluated(first, pairs, side, may_tabulate)

    def _count_common(self, first: int, pairs: Rows) -> np.ndarray:
        """Pairs that were chosen by their co-ratings hold that number. Others are counted now."""
        if self._least:
            return pairs.values
        return self._counts._read(Source.entries, first, pairs)

    def _evaluated(self, first: int, pairs: Rows, side: int, may_tabulate: bool) -> Rows:
        """Return the formula's value for these pairs, whose top row is that of x = first."""
        if not len(pairs.values):
            return pairs
        block = Block(self._context, first, pairs, side, may_tabulate)
        values = self._call(block)
        if np.isnan(values.min()) or block.scope.gave_nan_to_term.any():
            values = self._without_nan(values, block)
        self._refuse_infinity(values, first, pairs, "its result")
        if self._factors:
            values = values * self._factors._read(Source.entries, first, pairs)
        return pairs.with_values(values + 0.0)  # which turns -0.0 into 0.0

    def _without_nan(self, values: np.ndarray, block: Block) -> np.ndarray:
        """Compute the pairs that gave NaN again, with 0 for each undefined step, so that
        0.5 + 0/0 is 0.5. The first pass keeps its NaNs, since a formula may test for them."""
        gave_nan_to_term = block.scope.gave_nan_to_term
        if gave_nan_to_term.any():
            block.kept_sums.clear()
        again = self._call(replace(block, is_second_pass=True))
        return mended(values, np.isnan(values) | gave_nan_to_term, again)

    def _call(self, block: Block) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                result = self._options.name(block.as_pair(), **self._options.own)
            return floats(result, len(block.pairs.values), "It")
        except (FormulaError, MemoryError):
            raise
        except Exception as error:
            raise FormulaError(
                f"The formula {self._options.label} failed with {_describe(error)}"
            ) from error

    def _built_in(self, sim_options: dict[str, Any], first: int, pairs: Rows) -> np.ndarray:
        """Return the values of `pair.measure` for these pairs."""

        def prepared() -> Storage:
            checks.keys("pair.measure", sim_options, SIM_KEYS)
            if not isinstance(sim_options["name"], str):
                raise TypeError("pair.measure takes a name. Call another formula as other(pair).")
            options = parse_sim_options(sim_options)
            if not (options.min_support or options.discounts_small_overlaps):
                self._needing_no_overlap.add(options.name)
            if options.measure is FEATURES:
                table = features_table(options.own["features"], self._profiles.x_ids)
                options = replace(options, own={"features": table})
            return named_rows(self._profiles, options)

        key = repr({name: value for name, value in sim_options.items() if not is_frame(value)})
        return self._built_ins.get(key, sim_options.get("features"), prepared)._read(
            Source.entries, first, pairs
        )

    def _refuse_infinity(self, values: np.ndarray, first: int, pairs: Rows, what: str) -> None:
        if not np.isfinite(values).all():
            place = np.isfinite(values).argmin()
            i, j = first + pairs.owners()[place], pairs.indices[place]
            raise FormulaError(
                f"In the formula {self._options.label}, {what} is infinite for the pair "
                f"{self._name_of(i)} and {self._name_of(j)}. Guard the division or the logarithm, "
                "such as with np.where."
            )

    def _name_of(self, x: int) -> str:
        if x >= self._profiles.known.n_rows:
            return "the new user"
        if not self._profiles.sources:
            return f"inner id {x}"
        ids = self._profiles.x_ids
        return ids.shown(ids.raw[x])


def _fewest_co_ratings(options: Options) -> int:
    """Return how many co-ratings a pair needs for a similarity other than 0."""
    if options.shrinkage:
        return max(options.min_support, 2)
    if options.significance:
        return max(options.min_support, 1)
    return options.min_support


def _all_pairs(first: int, stop: int, n_x: int, side: int) -> Rows:
    """Return these rows' pairs without the diagonal: those to the right of it for a side of 1, to
    the left for -1, and both for 0."""
    everyone, columns, indptr = np.arange(n_x, dtype=np.intc), [], [0]
    for x in range(first, stop):
        left = everyone[:x] if side <= 0 else everyone[:0]
        right = everyone[x + 1 :] if side >= 0 else everyone[:0]
        columns += [left, right]
        indptr.append(indptr[-1] + len(left) + len(right))
    return Rows(indptr, np.concatenate(columns), np.zeros(indptr[-1]), n_x, copy=False)


def _describe(error: Exception) -> str:
    """Return a formula's error, with the way out if it took an array for a single number."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, TypeError | ValueError) and "array" in text:
        # NumPy's own advice, a.any() or a.all(), would mix the pairs.
        cause = text.partition(" Use a.any()")[0].removesuffix(".")
        return f"{cause}. {ARRAY_ADVICE}"
    return text
