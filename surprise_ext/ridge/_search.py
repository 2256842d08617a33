"""The search behind KNNRidge: the settings with the best held-out NDCG.

Most settings only reweigh scores. So each held-out user gets a pool of candidates, each term's
scores are computed on it once, and a trial ranks their weighted sum. A setting moves only on a
gain that exceeds its standard error, so that another seed picks much the same.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from .._core import memory
from .._core.lazy import cached_property, pd, sparse
from .._core.neighbors import Lists, Products, partial_dots
from .._core.parallel import progress_bar, steps
from .._core.rows import Rows, joined_rows
from .._data.features import feature_vectors
from .._judging.fold import Fold
from .._judging.metrics import Listed
from .._judging.plan import Plan
from .._judging.runs import request_for
from .._judging.tuning import paired_gain, trials_table, walk
from ._activity import Activity
from ._fit import catalogue_of
from ._links import Links, as_rows, content_links
from ._regressions import Gram, Learner
from ._scorer import LinearScorer
from ._settings import DECLARED, OF_REGRESSIONS, RidgeSettings
from ._terms import FIRST_STEP_TERMS, LOW_RANK_TERM, Learned, Term, sparse_terms
from ._vectors import BYTES_PER_ENTRY, singular_vectors

CUTOFF = 20  # of the NDCG
# The users of one fold are sampled, so that the trials cost about as much as the fits among them.
FEWEST_SAMPLED, RATINGS_PER_SAMPLED = 10_000, 25
POOL = 80  # items from the list of the best settings so far
POOL_OF_VARIANT = 30  # further items, from the list of each strong variant of those settings
FIRST_BROAD = 0.25  # the weight at which the ranks are compared
KEPT_SCORES = 6  # of each term
MOST_ROUNDS = 3  # over the settings that are cheap to try
PATIENCE = 2  # values in a row that may do worse, before such a setting's walk turns back

CHEAP = sorted(
    (name for name, setting in DECLARED.items() if setting.turn is not None),
    key=lambda name: cast(int, DECLARED[name].turn),
)
COSTLY = ("activity", "reg_scale", "reg")  # each trial of these needs new regressions
# Another value of these changes some term's scores. The others only reweigh scores.
CHANGING_SCORES = {name for term in FIRST_STEP_TERMS for name in term.in_sum.depends_on}
# For each setting, a value at which its own favourites enter the pool.
STRONG: dict[str, Any] = {
    term.setting: term.in_sum.strong_weight
    for term in FIRST_STEP_TERMS
    if term.setting and term.in_sum.strong_weight
}
STRONG |= {"half_life": 3, "trend": 1, "popularity": -0.3}


class LatestResults:
    """The last few results of one computation, since a walk comes back to where it started."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._by_key: dict[Any, Any] = {}  # the one that was used longest ago comes first

    def get(self, key: Any, compute: Callable[[], Any]) -> Any:
        result = self._by_key.pop(key) if key in self._by_key else compute()
        self._by_key[key] = result
        if len(self._by_key) > self.limit:
            oldest = next(iter(self._by_key))
            del self._by_key[oldest]
        return result


class Validation:
    """One fold: its held-out users, their pool, and the latest results of each step."""

    def __init__(
        self, fold: Fold, plan: Plan, least_like: float, features: Any, learner: Learner
    ) -> None:
        relevant = fold.relevant(plan.threshold, plan.include_seen)
        n_users = max(FEWEST_SAMPLED, len(fold.train) // RATINGS_PER_SAMPLED)
        relevant = relevant.sample(n_users, np.random.RandomState(learner.seed))
        # Every item that has features competes, and not only those that will turn out to sell.
        self.train = catalogue_of(fold.train, features)
        if self.train is not fold.train:
            relevant = relevant.with_item_codes(self.train.items.extended(list(fold.item_codes))[0])
        self.relevant = relevant
        self.least_like = least_like
        self.activity = Activity(self.train.at_least(self.least_like))
        self.request = request_for(fold, self.train, self.relevant, plan)
        self.pasts = self.activity  # of the held-out users
        if self.request.histories.are_new:
            self.pasts = Activity(self.request.histories.ratings.at_least(least_like))
        self.features, self.learner = features, learner
        self.ranks: Sequence[int] = ()
        self.has_times = self.activity.liked.history.readable_times is not None
        self.has_repeats = plan.include_seen and bool(fold.are_seen.any())
        self._gram: tuple[float, Gram] | None = None
        # Without k, one result of the regressions takes items x items memory.
        self._kept_regressions = LatestResults(1 if learner.k is None else 2)
        self._kept_scores: dict[str, LatestResults] = defaultdict(
            partial(LatestResults, KEPT_SCORES)
        )

    def _solved(self, settings: RidgeSettings) -> Rows:
        if self._gram is None or self._gram[0] != settings.activity:
            self._gram = (
                settings.activity,
                Gram.of_users(self.activity.liked, settings.activity, self.learner.k),
            )
        return self.learner.solved(self._gram[1], settings.reg, settings.reg_scale)

    @cached_property
    def _vectors(self) -> np.ndarray:
        """They are computed once, at the largest rank. A smaller rank takes their first columns."""
        return singular_vectors(
            self.activity.liked.by_item, max(self.ranks), self.learner.seed, self.learner.workers
        )

    @cached_property
    def _following(self) -> Rows:
        return self.learner.following(self.activity)

    @cached_property
    def _alike(self) -> Rows:
        vectors = feature_vectors(cast(pd.DataFrame, self.features), self.train.items)
        return content_links(vectors, self.activity.liked.item_counts, self.learner.workers)

    def _links(self, settings: RidgeSettings) -> Links:
        solved = self._kept_regressions.get(
            settings.values_of(OF_REGRESSIONS), partial(self._solved, settings)
        )
        if settings.rank and settings.broad:
            vectors = self._vectors
        else:
            vectors = np.zeros((len(self.train.items), 0), np.float32)
        following = self._following if settings.order else None
        alike = self._alike if settings.content else None
        return Links(solved, vectors, following, alike)

    def links_for_curves(self, settings: RidgeSettings, needs_sequences: bool) -> Links:
        links = self._links(settings)
        if not needs_sequences:
            return links
        return self.learner.with_sequences(links._replace(following=self._following), self.activity)

    def fill_pool(self, best: RidgeSettings, variants: Iterable[RidgeSettings]) -> None:
        """Let each user's pool be the items that these settings would list."""
        lists = []
        for settings, n in [(best, POOL), *((variant, POOL_OF_VARIANT) for variant in variants)]:
            scorer = LinearScorer(self.activity, self.least_like, self._links(settings), settings)
            lists.append(scorer.best(replace(self.request, n=n), self.learner.workers))
        self.pool = joined_rows(*lists).summed()
        self._kept_scores.clear()

    def keep_ranks(self, ranks: Sequence[int]) -> None:
        """From here on only these ranks are tried, so further vectors need not be multiplied."""
        if "_vectors" in vars(self):
            self._vectors = np.ascontiguousarray(self._vectors[:, : max(ranks)])
        self.ranks = ranks
        self._kept_scores.pop(LOW_RANK_TERM.name, None)

    def _scores(self, term: Term, settings: RidgeSettings) -> np.ndarray:
        """Return a term's score of each entry of the pool, without its weight and t."""
        kept = self._kept_scores[term.name]
        key = settings.values_of(term.in_sum.depends_on)
        if term.is_low_rank:
            by_rank = kept.get(key, partial(self._low_rank_scores, term, settings))
            return by_rank[self.ranks.index(settings.rank)]
        return kept.get(key, partial(self._sparse_scores, term, settings))

    def _histories(self, term: Term, settings: RidgeSettings) -> Rows:
        """Return the left side of a term's product, with a row for each held-out user."""
        return term.in_sum.history(self.pasts, settings).take(self.relevant.users)

    def _sparse_scores(self, term: Term, settings: RidgeSettings) -> np.ndarray:
        left = self._histories(term, settings)
        learned = Learned(self._links(settings), self.activity, settings)
        right = as_rows(term.unweighted_links(learned))

        def work(first: int, stop: int) -> np.ndarray:
            return Products(left.band(first, stop), right).at(self.pool.band(first, stop))

        costs = left.sums_by_column(right.counts) + POOL
        return np.concatenate(self.learner.workers.run(work, costs, "Scores"), dtype=np.float32)

    def _low_rank_scores(self, term: Term, settings: RidgeSettings) -> np.ndarray:
        """Return the scores with a row for each rank."""
        weights, counts = self._histories(term, settings), self.activity.counts
        scaled = (weights.values * counts[weights.indices] ** -0.5).astype(np.float32)
        histories = sparse.csr_array(
            (scaled, weights.indices, weights.indptr), (weights.n_rows, len(counts))
        )

        def work(first: int, stop: int) -> np.ndarray:
            users = histories[first:stop] @ self._vectors
            return partial_dots(users, self._vectors, self.pool.band(first, stop), self.ranks)

        dots = np.hstack(self.learner.workers.run_bands(work, steps(weights.n_rows, 256), "Scores"))
        return dots * np.sqrt(counts).astype(np.float32)[self.pool.indices]

    def ndcgs(self, settings: RidgeSettings) -> np.ndarray:
        """Return each held-out user's NDCG@20 under these settings."""
        terms = sparse_terms(settings)
        if settings.rank and LOW_RANK_TERM.weight(settings):
            terms.append(LOW_RANK_TERM)
        trends = self.activity.trends(settings.trend)
        total = np.zeros(len(self.pool.indices))
        for term in terms:
            factors = term.factors(settings, trends)
            if settings.trend:
                total += factors[self.pool.indices] * self._scores(term, settings)
            else:  # all items have the same factor
                total += factors[0] * self._scores(term, settings)
        lists = Lists(self.pool.n_rows, self.pool.n_columns, CUTOFF).best_entries(
            self.pool.with_values(total), True
        )
        return Listed(lists, CUTOFF, self.relevant, self.train).ndcg()


class Search:
    """A walk from the usual settings to better ones. `fixed` settings stay as they are."""

    def __init__(self, validations: list[Validation], fixed: Mapping[str, Any]) -> None:
        self.validations, self.fixed = validations, fixed
        self.axes = {name: DECLARED[name].axis for name in DECLARED if name not in fixed}
        self.ranks = [fixed["rank"]] if "rank" in fixed else self._possible_ranks()
        if "rank" in self.axes:
            self.axes["rank"] = tuple(self.ranks)
        for validation in validations:
            validation.keep_ranks(self.ranks)
        self.means: dict[RidgeSettings, float] = {}  # of every trial
        self._ndcgs: dict[RidgeSettings, np.ndarray] = {}  # on the current pools
        self._advance: Callable[[], Any] = lambda: None  # the progress bar

    def _possible_ranks(self) -> list[int]:
        """Return those that the data has room for, and the memory too."""
        ranks = DECLARED["rank"].axis
        if not self.validations:
            return list(ranks)
        most = min(min(validation.train.shape) for validation in self.validations) / 3
        n_items = sum(len(validation.train.items) for validation in self.validations)
        fitting = [
            rank for rank in ranks if rank <= most and memory.fits(BYTES_PER_ENTRY * n_items * rank)
        ]
        return fitting or [ranks[0]]

    def start(self) -> RidgeSettings:
        """Return the fixed settings, and usual values for the others."""
        usual = RidgeSettings()
        if self.fixed.get("rank") or self.fixed.get("broad"):
            usual = RidgeSettings(rank=self.ranks[len(self.ranks) // 2], broad=FIRST_BROAD)
        return replace(usual, **self.fixed)

    def best(self, verbose: bool) -> RidgeSettings:
        """Return the settings at which the walk ends."""
        with progress_bar("Searching", None, verbose) as self._advance:
            best = self.start()
            self._fill_pools(best)
            best = self._with_cheap_settings(best)
            best = self._with_vectors(best)
            best = self._with_cheap_settings(best)
            for name in COSTLY:
                best = self._along(best, name, patience=0)
            return self._with_cheap_settings(best)

    def ndcgs(self, settings: RidgeSettings) -> np.ndarray:
        """Return the NDCG of every fold's held-out users, and record the trial."""
        if settings not in self._ndcgs:
            self._ndcgs[settings] = np.concatenate(
                [validation.ndcgs(settings) for validation in self.validations]
            )
            self.means[settings] = float(self._ndcgs[settings].mean())
            self._advance()
        return self._ndcgs[settings]

    def _mean(self, settings: RidgeSettings) -> float:
        return float(self.ndcgs(settings).mean())

    def _beats(self, challenger: RidgeSettings, holder: RidgeSettings) -> bool:
        base = self.ndcgs(holder)
        gain, error = paired_gain(self.ndcgs(challenger), base)
        return gain > error

    def _fill_pools(self, best: RidgeSettings, others: Iterable[RidgeSettings] = ()) -> None:
        """Renew the pools from the best settings, and from a strong variant of each term."""
        narrow = replace(best, rank=0, broad=0)
        variants = [
            *others,
            *(replace(narrow, **{name: STRONG[name]}) for name in STRONG if name in self.axes),
        ]
        for validation in self.validations:
            validation.fill_pool(best, variants)
        self._ndcgs.clear()

    def _along(self, best: RidgeSettings, name: str, patience: int = PATIENCE) -> RidgeSettings:
        """Return the best settings along one axis."""
        if name not in self.axes:
            return best
        return walk(best, {name: self.axes[name]}, self._mean, self._beats, patience)

    def _with_cheap_settings(self, best: RidgeSettings) -> RidgeSettings:
        """Return the best of the settings that need no new regressions."""
        for _ in range(MOST_ROUNDS):
            before = best
            names = [*CHEAP, "broad"] if best.rank and best.broad else CHEAP
            for name in names:
                patience = 1 if name in CHANGING_SCORES else PATIENCE
                best = self._along(best, name, patience)
            if best == before:
                break
        return best

    def _with_vectors(self, best: RidgeSettings) -> RidgeSettings:
        """A few vectors can harm where many help, so every rank is tried."""
        if self.fixed.get("rank") == 0 or self.fixed.get("broad") == 0:
            self._fill_pools(best)
            return best
        broad = self.fixed.get("broad", FIRST_BROAD)
        wide = [replace(best, rank=rank, broad=broad) for rank in self.ranks]
        self._fill_pools(best, [replace(settings, broad=2 * broad) for settings in wide[::-3]])
        challenger = self._along(max(wide, key=self._mean), "broad")
        may_stay_off = "rank" in self.axes and "broad" in self.axes
        if not self._beats(challenger, best) and may_stay_off:
            return best
        challenger = self._along(challenger, "rank")
        for validation in self.validations:
            validation.keep_ranks([challenger.rank])
        return challenger

    def table(self) -> dict[str, np.ndarray]:
        rows = [(*vars(settings).values(), ndcg) for settings, ndcg in self.means.items()]
        return trials_table([*DECLARED, "ndcg"], rows, lower_is_better=False)
