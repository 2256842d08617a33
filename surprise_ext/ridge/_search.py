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
from .._data.ids import Ids
from .._judging.fold import Fold
from .._judging.metrics import Listed
from .._judging.plan import Plan
from .._judging.runs import request_for
from .._judging.tuning import paired_gain, trials_table, walk
from ._regressions import Gram, Learner
from ._scorer import LinearScorer
from ._settings import DECLARED, RidgeSettings
from ._terms import Activity, Links, content_links, factors_of, history_of, links_of, sparse_terms
from ._vectors import BYTES_PER_ENTRY, singular_vectors

CUTOFF = 20  # of the NDCG
# The users of one fold are sampled, so that the trials cost about as much as the fits among them.
FEWEST_SAMPLED, RATINGS_PER_SAMPLED = 10_000, 25
POOL = 80  # items from the list of the best settings so far
POOL_OF_VARIANT = 30
FIRST_BROAD = 0.25
KEPT_SCORES = 6  # of each term
MOST_ROUNDS = 3  # over the settings that are cheap to try
PATIENCE = 2  # values in a row that may do worse, before such a setting's walk turns back

CHEAP = ("again", "order", "half_life", "bestsellers", "trend", "content", "popularity")
COSTLY = ("activity", "reg_scale", "reg")
# For each term, a weight at which its own favourites enter the pool.
STRONG: dict[str, Any] = {
    "again": 2,
    "order": 16,
    "bestsellers": 4,
    "content": 8,
    "half_life": 3,
    "trend": 1,
    "popularity": -0.3,
}


class Validation:
    """One fold: its held-out users, their pool, and the latest results of each step."""

    def __init__(
        self, fold: Fold, plan: Plan, least_like: float, features: Any, learner: Learner
    ) -> None:
        relevant = fold.relevant(plan.threshold, plan.include_seen)
        n_users = max(FEWEST_SAMPLED, len(fold.train) // RATINGS_PER_SAMPLED)
        self.relevant = relevant.sample(n_users, np.random.RandomState(learner.seed))
        # Held-out items that nobody has yet can be listed by their features.
        self.train = (
            fold.train if features is None else fold.train.with_items(Ids("item", fold.item_codes))
        )
        self.least_like = least_like
        self.activity = Activity(self.train.at_least(self.least_like))
        self.request = request_for(self.train, self.relevant, plan)
        self.features, self.learner = features, learner
        self.ranks: Sequence[int] = ()
        self.has_times = self.activity.liked.history.readable_times is not None
        self.has_repeats = plan.include_seen and bool(fold.are_seen.any())
        self._gram: tuple[float, Gram] | None = None
        self._kept: dict[str, dict[Any, Any]] = defaultdict(dict)

    def _cached(self, key: tuple[Any, ...], compute: Callable[[], Any]) -> Any:
        """Keep a result's last few values, since a walk comes back to where it started."""
        kept = self._kept[key[0]]
        value = kept.pop(key) if key in kept else compute()
        kept[key] = value
        while len(kept) > (KEPT_SCORES if key[0] != "regressions" else 2 if self.learner.k else 1):
            del kept[next(iter(kept))]
        return value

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
        return Links(
            self._cached(settings.key_of("regressions"), partial(self._solved, settings)),
            self._vectors
            if settings.rank and settings.broad
            else np.zeros((len(self.train.items), 0), np.float32),
            self._following if settings.order else None,
            self._alike if settings.content else None,
        )

    def links_for_curves(self, settings: RidgeSettings, with_order: bool) -> Links:
        links = self._links(settings)
        if not with_order:
            return links
        return self.learner.with_sequences(links._replace(following=self._following), self.activity)

    def fill_pool(self, best: RidgeSettings, variants: Iterable[RidgeSettings]) -> None:
        """Let each user's pool be the items that these settings would list."""
        lists = []
        for settings, n in [(best, POOL), *((variant, POOL_OF_VARIANT) for variant in variants)]:
            scorer = LinearScorer(self.activity, self.least_like, self._links(settings), settings)
            lists.append(scorer.best(replace(self.request, n=n), self.learner.workers))
        self.pool = joined_rows(*lists).summed()
        self._kept = defaultdict(dict, regressions=self._kept["regressions"])

    def keep_ranks(self, ranks: Sequence[int]) -> None:
        """From here on only these ranks are tried, so further vectors need not be multiplied."""
        if "_vectors" in vars(self):
            self._vectors = np.ascontiguousarray(self._vectors[:, : max(ranks)])
        self.ranks = ranks
        self._kept.pop("broad", None)

    def _sparse_scores(self, term: str, settings: RidgeSettings) -> np.ndarray:
        """Return a term's score of each entry of the pool, without its weight and t."""
        left = history_of(term, self.activity, settings).take(self.relevant.users)
        right = links_of(
            term, self._links(settings), self.activity, settings, np.ones(len(self.train.items))
        )

        def work(first: int, stop: int) -> np.ndarray:
            return Products(left.band(first, stop), right).at(self.pool.band(first, stop))

        costs = left.sums_by_column(right.counts) + POOL
        return np.concatenate(self.learner.workers.run(work, costs, "Scores"), dtype=np.float32)

    def _broad_scores(self, settings: RidgeSettings) -> np.ndarray:
        """Return those of `broad`, with a row for each rank."""
        weights, counts = self.activity.weights(settings.half_life), self.activity.counts
        weights = weights.take(self.relevant.users)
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
        scores = {
            term: self._cached(settings.key_of(term), partial(self._sparse_scores, term, settings))
            for term in sparse_terms(settings)
        }
        if settings.rank and settings.broad:
            by_rank = self._cached(settings.key_of("broad"), partial(self._broad_scores, settings))
            scores["broad"] = by_rank[self.ranks.index(settings.rank)]
        trends = self.activity.trends(settings.trend)
        total = np.zeros(len(self.pool.indices))
        for term, term_scores in scores.items():
            factors = factors_of(term, settings, trends)
            total += (factors[self.pool.indices] if settings.trend else factors[0]) * term_scores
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
        self._advance: Callable[[], Any] = bool

    def _possible_ranks(self) -> list[int]:
        """Return those that the data has room for, and the memory too."""
        ranks = DECLARED["rank"].axis
        if not self.validations:
            return list(ranks)
        most = min(min(validation.train.shape) for validation in self.validations) / 3
        n_items = sum(len(validation.train.items) for validation in self.validations)
        ranks = tuple(rank for rank in ranks if rank <= most) or ranks[:1]
        return [rank for rank in ranks if memory.fits(BYTES_PER_ENTRY * n_items * rank)] or [
            ranks[0]
        ]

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
            for name in (*CHEAP, "broad") if best.rank and best.broad else CHEAP:
                best = self._along(best, name, 1 if DECLARED[name].changes else PATIENCE)
            if best == before:
                break
        return best

    def _with_vectors(self, best: RidgeSettings) -> RidgeSettings:
        """A few vectors can harm where many help, so every rank is tried."""
        if not (self.fixed.get("rank", 1) and self.fixed.get("broad", 1)):
            self._fill_pools(best)
            return best
        broad = self.fixed.get("broad", FIRST_BROAD)
        wide = [replace(best, rank=rank, broad=broad) for rank in self.ranks]
        self._fill_pools(best, [replace(settings, broad=2 * broad) for settings in wide[::-3]])
        challenger = self._along(max(wide, key=self._mean), "broad")
        if not self._beats(challenger, best) and "rank" in self.axes and "broad" in self.axes:
            return best
        challenger = self._along(challenger, "rank")
        for validation in self.validations:
            validation.keep_ranks([challenger.rank])
        return challenger

    def table(self) -> dict[str, np.ndarray]:
        rows = [(*vars(settings).values(), ndcg) for settings, ndcg in self.means.items()]
        return trials_table([*DECLARED, "ndcg"], rows, lower_is_better=False)
