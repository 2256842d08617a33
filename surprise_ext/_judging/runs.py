"""The runner: it fits algorithms to folds, and gets their estimates and their lists."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import delayed
from surprise import Prediction
from surprise.prediction_algorithms.knns import SymmetricAlgo

from .._core import checks
from .._core.lazy import cached_property
from .._core.parallel import Processes, Workers, runs_here, side_by_side, steps
from .._core.rows import Rows, grouped
from .._core.tuples import encode
from .._data.entries import LARGEST_RATING
from .._data.ratings import Ratings
from .._model.adapter import Model, scorer_by_predict
from .._model.knn import shares_fits
from .._model.lists import Recommender
from .._model.subclasses import is_ours, overrides
from .._neighbors.estimates import Voting
from .._neighbors.scorers import Filters, Histories, Request
from .fold import Fold, Relevant
from .metrics import Estimated, Listed
from .plan import Plan
from .references import Reference

Score = TypeVar("Score")
Variant = Mapping[str, Any]  # attributes that are set after the fit

ESTIMATES_AT_ONCE = 2**23
NO_FOLDS = "cv gave no folds. Give a splitter with at least one."


class Outcome(NamedTuple):
    """What a job gives back. It may have run in another process, where a warning would be lost."""

    scores: list[Any]  # of each variant
    warning: str | None = None


class Job(NamedTuple):
    """One fit, and the variants that are judged with it."""

    algo: Any
    fold: Fold
    variants: Sequence[Variant] = ({},)
    on_a_copy: bool = False  # a quiet one, which is fitted as the first variant
    given: Any = None  # the caller's algorithm, if `algo` is a copy with a seed of its own
    setting: Mapping[str, Any] | None = None  # the arguments that a search has given it
    seed: int | None = None  # for a copy that has no seed of its own

    def run(self, score: Callable[[Run], Score]) -> Outcome:
        """Fit, and score each variant."""
        if self.seed is None or is_ours(self.algo):
            return self._run(score)
        state = np.random.get_state()  # another algorithm may draw from NumPy's own generator
        np.random.seed(self.seed)
        try:
            return self._run(score)
        finally:
            np.random.set_state(state)

    def _run(self, score: Callable[[Run], Score]) -> Outcome:
        algo, best_params, start = self.algo, None, time.perf_counter()
        if hasattr(algo, "tuned_on"):
            algo, best_params = algo.tuned_on(self.fold.train, self.seed)
        tuning = time.perf_counter() - start
        named = algo if self.given is None else self.given
        if self.on_a_copy:
            algo = copy.deepcopy(algo)
            for name, value in {"verbose": False, **self.variants[0]}.items():
                setattr(algo, name, value)
            give_seed(algo, self.seed)
        start = time.perf_counter()
        try:
            algo.fit(self.fold.trainset_for(algo))
        except checks.DivergedError:
            seconds = tuning + time.perf_counter() - start
            worst = score(DivergedRun(algo, self.fold, seconds, best_params=best_params))
            return Outcome([worst] * len(self.variants), _diverged_remark(named, self.setting))
        runs = _runs(algo, self.fold, self.variants, tuning + time.perf_counter() - start)
        scores = {place: score(replace(run, best_params=best_params)) for place, run in runs}
        return Outcome([scores[place] for place in range(len(self.variants))])


def give_seed(algo: Any, seed: int | None) -> None:
    """Give a copy of an algorithm this seed, if it takes one and has none."""
    if seed is not None and getattr(algo, "random_state", seed) is None:
        algo.random_state = seed


def _diverged_remark(algo: Any, setting: Mapping[str, Any] | None) -> str:
    """Return the warning for a fit that has diverged. Our own models show their settings."""
    if is_ours(algo) or (isinstance(algo, Model) and setting is None):
        name = repr(algo)
    elif setting is not None:
        name = f"{type(algo).__name__} with {dict(setting)}"
    elif getattr(algo, "bsl_options", None):
        name = f"{type(algo).__name__} with bsl_options={algo.bsl_options}"
    else:
        name = type(algo).__name__
    return f"{name} diverged, so it gets the worst possible score. Lower its learning rate."


def run_all(
    jobs: Iterable[Job], total: int | None, score: Callable[[Run], Score], processes: Processes
) -> Iterator[list[Score]]:
    """Yield each job's scores, in order. A setting that diverges gets one warning for all folds."""
    warned = set()
    for scores, warning in _outcomes(jobs, total, score, processes):
        if warning and warning not in warned:
            warned.add(warning)
            checks.warn(warning)
        yield scores


def _outcomes(
    jobs: Iterable[Job], total: int | None, score: Callable[[Run], Score], processes: Processes
) -> Iterator[Outcome]:
    if not runs_here(processes.n_jobs):
        yield from processes.run((delayed(Job.run)(job, score) for job in jobs), total)
        return
    last: list[Any] = []  # the algorithm of the latest job that ran on a copy, and that copy

    def task(job: Job) -> tuple[Callable[[], Outcome], bool]:
        if not (isinstance(job.algo, Model) and job.algo._runs_beside_others_()):
            return partial(job.run, score), False
        # The random draws are made now, in the order of the jobs, so threads change no result.
        algo = copy.deepcopy(job.algo) if job.on_a_copy else job.algo
        give_seed(algo, job.seed)
        twin = algo._with_own_seed_(job.fold.train)
        last[:] = algo, twin
        return partial(job._replace(algo=twin, given=algo).run, score), True

    yield from processes.with_progress(side_by_side(map(task, jobs)), total)
    if last:  # as in Surprise, the caller's algorithm is left fitted to the last fold
        last[0]._fitted_ = last[1]._fitted_


@dataclass(eq=False)
class Run:
    """An algorithm that has been fitted to a fold. Each result is computed once, when asked for."""

    algo: Any
    fold: Fold
    fit_seconds: float = 0
    shared: Callable[[], tuple[np.ndarray, np.ndarray, float]] | None = None  # its part of a _Batch
    known_lists: dict[Any, Rows] = field(default_factory=dict)
    test_seconds: float = 0
    best_params: dict[str, Any] | None = None  # what a nested search picked

    @cached_property
    def predictions(self) -> list[Any]:
        return self.algo.test(self.fold.testset)

    @cached_property
    def estimated(self) -> Estimated:
        """The estimates of the held-out ratings."""
        if not len(self.fold.held):
            raise ValueError("The testset is empty. Hold out at least one rating.")
        est, actual_k, seconds = self.shared() if self.shared else self._estimates_alone()
        self.test_seconds += seconds
        has_neighbors = (
            None if actual_k is None else actual_k >= max(1, getattr(self.algo, "min_k", 1))
        )
        return Estimated(self.tested.held, est, has_neighbors)

    def _estimates_alone(self) -> tuple[np.ndarray, np.ndarray | None, float]:
        """Return the clipped estimates, any numbers of neighbours, and the seconds taken."""
        algo, start = self.algo, time.perf_counter()
        if _has_plain_test(algo):
            est, actual_k = algo._estimates_(
                *self.fold.queries, algo._moments_of_(self.fold.carrier)
            )
            est, has_neighbors = np.clip(est, *algo._clipping_scale_()), algo._counts_neighbors_
        else:
            est = np.array([prediction[3] for prediction in self.predictions], np.float64)
            counts = [(prediction[4] or {}).get("actual_k") for prediction in self.predictions]
            has_neighbors = isinstance(algo, SymmetricAlgo) or counts.count(None) < len(counts)
            actual_k = np.array([count or 0 for count in counts])
        return est, actual_k if has_neighbors else None, time.perf_counter() - start

    @cached_property
    def tested(self) -> Fold:
        """The fold as `estimated` sees it. An algorithm's own `test` may drop or change queries."""
        if _has_plain_test(self.algo):
            return self.fold
        queries = [prediction[:3] for prediction in self.predictions]
        return self.fold if queries == self.fold.testset else Fold(self.fold.train, queries)

    def listed(self, plan: Plan, cutoff: int | None = None) -> Listed:
        """Return the lists to judge. With a cutoff, only that much of each."""
        relevant = self.fold.relevant(plan.threshold, plan.include_seen)
        key, start = (getattr(self.algo, "k", None), plan), time.perf_counter()
        if key not in self.known_lists:
            self.known_lists[key] = self._lists(relevant, plan)
        self.test_seconds += time.perf_counter() - start
        lists, cutoff = self.known_lists[key], cutoff or plan.top_n or 0
        return Listed(lists.where(lists.places() < cutoff), cutoff, relevant, self.fold.train)

    def _lists(self, relevant: Relevant, plan: Plan) -> Rows:
        """Return the lists of the users who have a relevant item, by the quickest way there is."""
        algo, fold = self.algo, self.fold
        request = request_for(fold, fold.train, relevant, plan)
        if isinstance(algo, Reference):
            return algo.best(fold.train, request)
        method = "recommend_for" if request.histories.are_new else "recommend_all"
        if not hasattr(algo, method):
            # Such an algorithm cannot take a history, so it meets a visitor as an unknown user.
            by_id = replace(request, histories=replace(request.histories, are_new=False))
            return scorer_by_predict(algo, skip_impossible=False).best(by_id, Workers())
        if self.shared:  # a smaller k then takes a part of this graph
            neighbors, k = algo._list_neighbors_(algo._fit_)
            neighbors.graph(k, algo._workers_())
        if isinstance(algo, Recommender) and not overrides(algo, method, "fit"):
            catalogue = algo._fit_.catalogue
            lists = algo._best_(algo._fit_, request_for(fold, catalogue, relevant, plan), "sum")
            return fold.with_own_codes(lists, catalogue.items)
        return self._lists_by_public_method(request)

    def _lists_by_public_method(self, request: Request) -> Rows:
        algo, histories = self.algo, request.histories
        is_asked = request.include_seen or getattr(algo, "include_seen", False)
        options = {"include_seen": request.include_seen} if is_asked else {}
        if histories.are_new:
            lists = [
                algo.recommend_for(items, request.n, **options)["item"].tolist()
                for items in _items_in_order(histories)
            ]
            rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
            raw_items = list(chain.from_iterable(lists))
        else:
            users = histories.ratings.users.raw[histories.users].tolist()
            frame = algo.recommend_all(request.n, users, **options)
            rows = encode(frame["user"].tolist(), {user: row for row, user in enumerate(users)})
            raw_items = frame["item"].tolist()
        code_of = dict(self.fold.item_codes)
        items = encode(raw_items, code_of)
        return grouped(rows, items, np.zeros(len(items)), len(request), len(code_of))


def _items_in_order(histories: Histories) -> Iterator[list[Any]]:
    """Yield the raw items of each user's events, oldest first."""
    events = histories.ratings.history
    for user in histories.users:
        places = events.user_order[events.user_starts[user] : events.user_starts[user + 1]]
        if events.times is not None:
            places = places[np.argsort(events.times[places], kind="stable")]
        yield events.items.raw[events.inner_items[places]].tolist()


class DivergedRun(Run):
    """A fit that has diverged scores as badly as a model can, and yet with finite numbers.

    Each estimate is the end of the scale that is further from the truth, and every list is empty.
    """

    @cached_property
    def predictions(self) -> list[Any]:
        details = {"was_impossible": True, "reason": "The fit diverged."}
        pairs = zip(self.fold.testset, self._estimates_alone()[0], strict=True)
        return [Prediction(*query, est, dict(details)) for query, est in pairs]

    def _estimates_alone(self) -> tuple[np.ndarray, np.ndarray | None, float]:
        truth, (low, high) = self.fold.held.values, self.fold.train.scale
        low, high = max(low, -LARGEST_RATING), min(high, LARGEST_RATING)
        return np.where(truth - low > high - truth, low, high), None, 0

    @cached_property
    def tested(self) -> Fold:
        return self.fold

    def _lists(self, relevant: Relevant, plan: Plan) -> Rows:
        return Rows(np.zeros(len(relevant.users) + 1), [], [], len(self.fold.train.items))


def ranked_by(algo: Any) -> str:
    """Return what an algorithm's lists are ranked by, in a word for a table."""
    if isinstance(algo, Reference):
        return "rule"
    has_score = hasattr(algo, "recommend_all") and not getattr(algo, "_ranks_by_estimates_", False)
    return "score" if has_score else "estimate"


def request_for(fold: Fold, catalogue: Ratings, relevant: Relevant, plan: Plan) -> Request:
    """Return the request for the lists that are judged: from the whole catalogue."""
    histories, filters = fold.histories(relevant.users, catalogue), Filters(len(catalogue.items))
    return Request(histories, filters, plan.top_n or 0, plan.include_seen)


def _has_plain_test(algo: Any) -> bool:
    return isinstance(algo, Model) and algo._is_plain_() and not overrides(algo, "test")


def _runs(
    algo: Any, fold: Fold, variants: Sequence[Variant], seconds: float
) -> Iterator[tuple[int, Run]]:
    """Yield each variant's place and its run, in the order that shares the most work."""
    if not (len(variants) > 1 and shares_fits(type(algo)) and _has_plain_test(algo)):
        for place, variant in enumerate(variants):
            for name, value in variant.items():
                setattr(algo, name, value)
            yield place, Run(algo, fold, seconds)
        return

    models = [copy.copy(algo) for _ in variants]
    for model, variant in zip(models, variants, strict=True):
        vars(model).update(variant)
    order = sorted(range(len(models)), key=lambda place: models[place]._voting_(), reverse=True)
    known_lists: dict[Any, Rows] = {}
    for first, stop in steps(len(order), max(1, ESTIMATES_AT_ONCE // max(1, len(fold.held)))):
        batch = _Batch(algo, fold, [models[place]._voting_() for place in order[first:stop]][::-1])
        for column, place in enumerate(order[first:stop]):
            yield (
                place,
                Run(models[place], fold, seconds, partial(batch.part, -1 - column), known_lists),
            )


@dataclass(eq=False)
class _Batch:
    """The estimates under several votings, from one selection of neighbours."""

    algo: Any
    fold: Fold
    votings: list[Voting]

    @cached_property
    def _all(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each variant's estimates and actual_k, and its share of the seconds."""
        algo, start = self.algo, time.perf_counter()
        users, items = self.fold.queries
        found = algo._estimates_for_(
            Histories(algo._fit_.ratings, users), items, self.votings, algo._workers_()
        )
        est = np.clip(found.est, *algo._clipping_scale_(), out=found.est)
        return est, found.actual_k, (time.perf_counter() - start) / len(self.votings)

    def part(self, column: int) -> tuple[np.ndarray, np.ndarray, float]:
        return self._all[0][:, column], self._all[1][:, column], self._all[2]
