"""Several algorithms on the same folds: the runs, and their rows by fold or by user."""

from __future__ import annotations

import copy
import math
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from surprise.model_selection.search import BaseSearchCV

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._core.tuples import encode
from .._data.ratings import Ratings
from .._judging.fold import Fold, Folds
from .._judging.metrics import LIST_METRICS, RATING_METRICS, Estimated, Listed, Metric
from .._judging.plan import Plan, estimates_ratings
from .._judging.references import Reference, references_for
from .._judging.runs import Job, Run, Variant, ranked_by, run_all
from .._model.knn import shares_fits
from ..auto import KNNAuto
from ..model_selection.search import NestedSearch
from ._cache import Cache, score_with_sources

Algorithms = Mapping[Hashable, Any]

COLUMNS_WITHOUT_CUTOFF = ["rmse", "mae", "coverage"]
RATING_COLUMNS = [*COLUMNS_WITHOUT_CUTOFF, "precision", "recall"]
# Every column that holds a metric.
METRICS = {
    **{name: RATING_METRICS[name] for name in RATING_COLUMNS},
    "seconds": Metric("Seconds", NotImplemented, "fold", lower_is_better=True),
    **{
        f"top_{name}": replace(metric, title=f"{metric.title} of the lists")
        for name, metric in LIST_METRICS.items()
    },
}


@dataclass(frozen=True)
class Columns:
    """The metrics of a table, as a resolved Plan asks for them."""

    plan: Plan

    def _estimated(self, run: Run) -> Estimated | None:
        is_judged = self.plan.judges_estimates and estimates_ratings(run.algo)
        return replace(run.estimated, plan=self.plan) if is_judged else None

    def _listed(self, run: Run) -> Listed | None:
        return run.listed(self.plan) if self.plan.top_n else None

    def by_fold(self, run: Run) -> dict[str, Any]:
        """Return the run's value of each column."""
        estimated = self._estimated(run)
        names = RATING_COLUMNS if self.plan.cutoff else COLUMNS_WITHOUT_CUTOFF
        row = dict.fromkeys(names, math.nan)
        if estimated:
            row = {name: RATING_METRICS[name].overall(estimated) for name in names}
        seconds_of_estimates = run.test_seconds  # making the lists adds to it
        listed = self._listed(run)
        seconds = run.fit_seconds + (seconds_of_estimates if estimated else run.test_seconds)
        row["seconds"] = math.nan if isinstance(run.algo, Reference) else seconds
        if listed:
            row |= {f"top_{name}": metric.overall(listed) for name, metric in LIST_METRICS.items()}
        return row

    def by_user(self, run: Run) -> dict[str, Any]:
        """Return each column, with a value for each held-out user."""
        estimated = self._estimated(run)
        fold = run.tested if estimated else run.fold
        held, inner = fold.held, fold.inner_users
        counts = np.where(inner < 0, 0, fold.pasts.user_counts[inner])
        columns = {"user": held.users.index, "train_ratings": counts}
        columns |= dict.fromkeys(RATING_COLUMNS, math.nan)
        if estimated:
            columns |= {
                name: RATING_METRICS[name].by_group(estimated, held.inner_users)
                for name in RATING_COLUMNS
            }
        if listed := self._listed(run):
            for name, metric in LIST_METRICS.items():
                if metric.per == "user":
                    values = np.full(len(fold.pasts.users) + 1, np.nan)  # -1 finds the last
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
        for name in COLUMNS_WITHOUT_CUTOFF:
            columns[name] = (
                RATING_METRICS[name].by_group(estimated, fold.held.inner_items)
                if estimated
                else math.nan
            )
        if listed := self._listed(run):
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

    def __init__(self, algos: Algorithms, plan: Plan, ks: list[int] | None, train: Ratings) -> None:
        self.plan, self.has_ks = plan, bool(ks)
        self.entrants = list(algos.items())
        if plan.top_n:
            self.entrants += references_for(train, plan).items()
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
        seed: int | None = 0,
    ) -> None:
        """Fit and judge everything. `views` are "fold", "user" or "item": what tables may be by."""
        score = partial(_views, Columns(self.plan), views)
        if cache:
            score = partial(score_with_sources, score)
        by_job: list[Any] = []  # the scores of each job's variants; None until it has run
        waiting: deque[tuple[int, str | None]] = deque()  # a place there, and a key in the cache

        def jobs() -> Iterator[Job]:
            for fold in folds:
                for label, algo, variants in self.fits:
                    question = (variants, self.plan, views, seed)
                    key = cache.key(label, algo, fold, question) if cache else None
                    by_job.append(cache.load(key) if cache and key else None)
                    if by_job[-1] is None:
                        waiting.append((len(by_job) - 1, key))
                        yield Job(algo, fold, variants, on_a_copy=True, seed=seed)

        n_runs = None if n_folds is None else n_folds * len(self.fits)
        for scores in run_all(jobs(), n_runs, score, processes):
            place, key = waiting.popleft()
            by_job[place] = scores
            if cache and key:
                cache.save(key, scores)
        self.scores = [found for scores in by_job for found in scores]

    def rows(self, view: str) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Yield the algorithm and k of each variant, and its scores on each fold."""
        names = [(label, variant) for label, _, variants in self.fits for variant in variants]
        for place, (label, variant) in enumerate(names):
            name = {"algorithm": label} | ({"k": variant.get("k", math.nan)} if self.has_ks else {})
            yield name, [scores[view] for scores in self.scores[place :: len(names)]]

    def table(self, by: str | None) -> pd.DataFrame:
        """Return the table of `compare`."""
        rows: list[Any] = []
        found = zip(self.rows(by or "fold"), self.rows("notes"), strict=True)
        for (name, scores), (_, notes) in found:
            if by is None:
                picks = [note["best_params"] for note in notes]
                note = notes[0] | {"best_params": None if picks[0] is None else picks}
                rows.append(name | _averaged(scores) | note)
            else:
                rows += [name | {"fold": n} | row | notes[n] for n, row in enumerate(scores)]
        if by in ("user", "item"):
            for row in rows:  # pandas would take a tuple or a dict for a column
                row |= {name: [row[name]] * len(row[by]) for name in ("algorithm", "best_params")}
            table = pd.concat(map(pd.DataFrame, rows), ignore_index=True)
        else:
            table = pd.DataFrame(rows)
        if by != "fold":
            del table["test_to_train"]
        if not any(isinstance(algo, NestedSearch) for _, algo in self.entrants):
            del table["best_params"]
        return table if self.plan.top_n else table.drop(columns="ranked_by")


def _views(columns: Columns, views: Sequence[str], run: Run) -> dict[str, Any]:
    notes: dict[str, Any] = {"ranked_by": ranked_by(run.algo), "best_params": run.best_params}
    notes["test_to_train"] = len(run.fold.held) / len(run.fold.train)
    return {view: getattr(columns, f"by_{view}")(run) for view in views} | {"notes": notes}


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


def run_comparison(
    algos: Algorithms,
    folds: Folds,
    plan: Plan,
    ks: Any,
    views: list[str],
    processes: Processes,
    cache: Cache | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Run the algorithms on the folds. The first fold resolves the plan."""
    plan = plan.resolved(folds.first.train, algos.values())
    comparison = Comparison(algos, plan, parse_ks(ks), folds.first.train)
    comparison.run(folds.every, folds.number, views, processes, cache, _seed_of(random_state))
    return comparison


def _seed_of(random_state: Any) -> int | None:
    """Return the seed for algorithms that have none. With None, they stay without."""
    if isinstance(random_state, np.random.RandomState):
        return int(copy.deepcopy(random_state).randint(2**31 - 1))
    return random_state


def entrants_of(algos: Any, random_state: Any) -> Algorithms:
    """Return the algorithms, checked. A search among them will be tuned inside each fold."""
    checks.algorithms("algos", algos)
    return {
        label: NestedSearch(algo, random_state) if isinstance(algo, BaseSearchCV) else algo
        for label, algo in algos.items()
    }
