"""Several algorithms on the same folds: the runs, and their rows by fold or by user."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import delayed
from surprise.model_selection.search import BaseSearchCV

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._core.tuples import encode
from .._data.ratings import Ratings
from .._judging.fold import Fold
from .._judging.metrics import LIST_METRICS, RATING_METRICS, AtCutoff, Estimated, Metric
from .._judging.references import Reference, references_for
from .._judging.runs import NO_FOLDS, Job, ListRules, Run, Variant, estimates_ratings
from .._model.knn import shares_fits
from ..auto import KNNAuto
from ..model_selection.search import NestedSearch
from ..model_selection.split import folds_of
from ._cache import Cache

Algorithms = Mapping[Hashable, Any]

USUAL_TOP_N = 10
USUAL_THRESHOLD, USUAL_TOP_THRESHOLD = checks.Usual(3.5), checks.Usual(4)
RATING_COLUMNS = ["rmse", "mae", "coverage", "precision", "recall"]
# Every column that holds a metric.
METRICS = {
    **{name: RATING_METRICS[name] for name in RATING_COLUMNS},
    "seconds": Metric("Seconds", NotImplemented, "fold", lower_is_better=True),
    **{
        f"top_{name}": replace(metric, title=f"{metric.title} of the lists")
        for name, metric in LIST_METRICS.items()
    },
}


def same_place(threshold: float, scale: tuple[float, float]) -> float:
    """Return the rating that stands on this scale where `threshold` does among five stars."""
    low, high = scale
    low = 1 if high == 5 and 0 <= low <= 3 else low
    return low + (threshold - 1) / 4 * (high - low)


def warn_if_outside(name: str, threshold: Any, scale: tuple[float, float]) -> None:
    """The default thresholds suit five stars. On another scale, all or nothing may reach them."""
    low, high = scale
    if (
        isinstance(threshold, checks.Usual)
        and low < high
        and (threshold > high or (threshold <= low and high > 5))
    ):
        checks.warn(
            f"{name}={threshold} lies outside the ratings, which run from {low:g} to {high:g}, so "
            f"{'no' if threshold > high else 'every'} rating is relevant. The same place on this "
            f"scale is {name}={same_place(threshold, scale):g}."
        )


@dataclass(frozen=True)
class Wanted:
    """The arguments of `compare` that say what to measure."""

    k: int | None = None  # None for no precision and recall of estimates
    threshold: float | None = USUAL_THRESHOLD
    undefined: float = 0
    top_n: int | None = None
    top_threshold: float | None = USUAL_TOP_THRESHOLD
    include_seen: bool = False

    def columns(self, algos: Algorithms, ratings: Ratings, is_one_class: bool) -> Columns:
        """Return the columns for this data. Lists are judged unasked where nothing else can be."""
        least, top_threshold = checks.threshold("threshold", self.threshold), self.top_threshold
        checks.threshold("top_threshold", top_threshold)
        at_cutoff, undefined = None, checks.number("undefined", self.undefined, 0, 1)
        if self.k is not None:
            at_cutoff = AtCutoff(checks.whole_number("k", self.k, 1), least, undefined)
        has_ratings = self.threshold is not None and not is_one_class
        if ratings.origin.are_events:
            given = [
                value
                for value in (top_threshold, self.threshold)
                if not isinstance(value, checks.Usual)
            ]
            top_threshold = given[0] if given else None
        elif not has_ratings:
            top_threshold = None

        include_seen, lists = checks.flag("include_seen", self.include_seen), None
        if (
            self.top_n is not None
            or include_seen
            or not (has_ratings and all(map(estimates_ratings, algos.values())))
        ):
            top_n = (
                USUAL_TOP_N if self.top_n is None else checks.whole_number("top_n", self.top_n, 1)
            )
            lists = ListRules(top_n, top_threshold, include_seen)
        if has_ratings and at_cutoff:
            warn_if_outside("threshold", self.threshold, ratings.scale)
        if has_ratings and lists:
            warn_if_outside("top_threshold", top_threshold, ratings.scale)
        return Columns(has_ratings, lists, at_cutoff)


@dataclass(frozen=True)
class Columns:
    """Which metrics a table holds."""

    has_ratings: bool  # or else only lists are judged
    lists: ListRules | None
    at_cutoff: AtCutoff | None = None  # without it, there is no precision and recall of estimates

    def _estimated(self, run: Run) -> Estimated | None:
        is_judged = self.has_ratings and estimates_ratings(run.algo)
        return replace(run.estimated, at_cutoff=self.at_cutoff) if is_judged else None

    def by_fold(self, run: Run) -> dict[str, Any]:
        """Return the run's value of each column."""
        estimated, names = self._estimated(run), RATING_COLUMNS[: None if self.at_cutoff else 3]
        row = dict.fromkeys(names, math.nan)
        if estimated:
            row = {name: RATING_METRICS[name].overall(estimated) for name in names}
        seconds = run.test_seconds
        listed = self.lists and run.listed(self.lists)
        seconds = run.fit_seconds + (seconds if estimated else run.test_seconds)
        row["seconds"] = math.nan if isinstance(run.algo, Reference) else seconds
        if listed:
            row |= {f"top_{name}": metric.overall(listed) for name, metric in LIST_METRICS.items()}
        return row

    def by_user(self, run: Run) -> dict[str, Any]:
        """Return each column, with a value for each held-out user."""
        estimated = self._estimated(run)
        fold = run.tested if estimated else run.fold
        held, inner = fold.held, fold.inner_users
        counts = np.where(inner < 0, 0, fold.train.user_counts[inner])
        columns = {"user": held.users.index, "train_ratings": counts}
        columns |= dict.fromkeys(RATING_COLUMNS, math.nan)
        if estimated:
            columns |= {
                name: RATING_METRICS[name].by_group(estimated, held.inner_users)
                for name in RATING_COLUMNS
            }
        if self.lists:
            listed = run.listed(self.lists)
            for name, metric in LIST_METRICS.items():
                if metric.per == "user":
                    values = np.full(len(fold.train.users) + 1, np.nan)  # -1 finds the last
                    values[listed.relevant.users] = metric.values(listed)
                    columns[f"top_{name}"] = values[inner]
        return columns

    def by_item(self, run: Run) -> dict[str, Any]:
        """Return each column, with a value for each held-out item."""
        estimated = self._estimated(run)
        fold = run.tested if estimated else run.fold
        inner = fold.train.items.find(fold.held.items.raw)
        columns = {
            "item": fold.held.items.index,
            "train_ratings": np.where(inner < 0, 0, fold.train.item_counts[inner]),
        }
        for name in RATING_COLUMNS[:3]:
            columns[name] = (
                RATING_METRICS[name].by_group(estimated, fold.held.inner_items)
                if estimated
                else math.nan
            )
        if self.lists:
            listed = run.listed(self.lists)
            codes = encode(fold.held.items.raw.tolist(), dict(run.fold.item_codes))
            n_listed, n_hits, n_relevant = (
                np.bincount(items, minlength=codes.max() + 1)[codes]
                for items in (listed.lists.indices, listed.hits.indices, listed.relevant.items)
            )
            columns["top_listed"] = n_listed
            columns["top_precision"] = n_hits / np.where(n_listed, n_listed, np.nan)
            columns["top_recall"] = n_hits / np.where(n_relevant, n_relevant, np.nan)
        return columns


class Comparison:
    """The algorithms, the numbers of neighbours and the columns of one table."""

    def __init__(
        self, algos: Algorithms, columns: Columns, ks: list[int] | None, train: Ratings
    ) -> None:
        self.columns, self.has_ks = columns, bool(ks)
        self.entrants = list(algos.items())
        if columns.lists:
            self.entrants += references_for(train, columns.lists.include_seen).items()
        self.fits = [
            (label, algo, variants) for label, algo in self.entrants for variants in _fits(algo, ks)
        ]

    def run(
        self,
        folds: Iterable[Fold],
        n_folds: int | None,
        views: list[str],
        processes: Processes,
        cache: Cache | None = None,
    ) -> None:
        """Fit and judge everything. `views` are "fold", "user" or "item": what tables may be by."""
        score = partial(_views, self.columns, views)
        slots: list[list[Any]] = []  # for each job, its key in the cache and its scores
        waiting: deque[list[Any]] = deque()

        def tasks() -> Iterator[Any]:
            for fold in folds:
                for _, algo, variants in self.fits:
                    key = cache and cache.key(algo, fold, (variants, self.columns, views))
                    slots.append(slot := [key, cache and cache.load(key)])
                    if slot[1] is None:
                        waiting.append(slot)
                        yield delayed(Job.run)(Job(algo, fold, variants, on_a_copy=True), score)

        for scores in processes.run(tasks(), n_folds and n_folds * len(self.fits)):
            slot = waiting.popleft()
            slot[1] = scores
            if cache:
                cache.save(*slot)
        self.scores = [found for _, scores in slots for found in scores]

    def rows(self, view: str) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Yield the algorithm and k of each variant, and its scores on each fold."""
        names = [(label, variant) for label, _, variants in self.fits for variant in variants]
        for place, (label, variant) in enumerate(names):
            name = {"algorithm": label} | ({"k": variant.get("k", math.nan)} if self.has_ks else {})
            yield name, [scores[view] for scores in self.scores[place :: len(names)]]

    def table(self, by: str | None) -> pd.DataFrame:
        """Return the table of `compare`."""
        has_search = any(isinstance(algo, NestedSearch) for _, algo in self.entrants)
        rows: list[Any] = []
        for (name, scores), (_, picks) in zip(
            self.rows(by or "fold"), self.rows("best_params"), strict=True
        ):
            if by is None:
                rows.append(
                    name
                    | _averaged(scores)
                    | {"best_params": picks if picks[0] is not None else None}
                )
            else:
                rows += [
                    name | {"fold": fold} | row | {"best_params": picks[fold]}
                    for fold, row in enumerate(scores)
                ]
        if by in ("user", "item"):
            # Pandas would take a tuple or a dict for a column.
            labels = ("algorithm", "best_params")
            frames = (
                pd.DataFrame(row | {name: [row[name]] * len(row[by]) for name in labels})
                for row in rows
            )
            table = pd.concat(frames, ignore_index=True)
        else:
            table = pd.DataFrame(rows)
        return table if has_search else table.drop(columns="best_params")


def _views(columns: Columns, views: Sequence[str], run: Run) -> dict[str, Any]:
    return {view: getattr(columns, f"by_{view}")(run) for view in views} | {
        "best_params": run.best_params
    }


def _fits(algo: Any, ks: list[int] | None) -> list[list[Variant]]:
    """Return, for each fit, the variants that share it."""
    if not (ks and has_k(algo)):
        return [[{}]]
    variants: list[Variant] = [{"k": k} for k in dict.fromkeys(ks)]
    return [variants] if shares_fits(type(algo)) else [[variant] for variant in variants]


def _averaged(by_fold: list[Any]) -> dict[str, float]:
    row: dict[str, float] = {}
    for metric, values in pd.DataFrame(by_fold).items():
        row |= {str(metric): values.mean(), f"{metric}_std": values.std(ddof=0)}
    return row


def several(name: str, values: Any) -> list[Any]:
    """One value or many, as a list."""
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if is_many else [values]):
        raise ValueError(f"{name} is empty. Give at least one value.")
    return listed


def parse_ks(ks: Any) -> list[Any] | None:
    return None if ks is None else [checks.whole_number("k", k, 1) for k in several("ks", ks)]


def has_k(algo: Any) -> bool:
    """Return whether the caller may set its number of neighbours."""
    return hasattr(algo, "k") and not isinstance(algo, KNNAuto)


def compared(
    algos: Algorithms,
    data: Any,
    cv: Any,
    wanted: Wanted,
    ks: Any,
    views: list[str],
    processes: Processes,
    cache: Cache | None = None,
) -> Comparison:
    """Run the algorithms on the folds of `cv`. The first fold settles the columns."""
    ks, (folds, n_folds) = parse_ks(ks), folds_of(cv, data)
    if (first := next(folds, None)) is None:
        raise ValueError(NO_FOLDS)
    comparison = Comparison(
        algos, wanted.columns(algos, first.train, first.is_one_class), ks, first.train
    )
    comparison.run(chain([first], folds), n_folds, views, processes, cache)
    return comparison


def entrants_of(algos: Any, random_state: Any) -> Algorithms:
    """Return the algorithms, checked. A search among them will be tuned inside each fold."""
    checks.algorithms("algos", algos)
    return {
        label: NestedSearch(algo, random_state) if isinstance(algo, BaseSearchCV) else algo
        for label, algo in algos.items()
    }
