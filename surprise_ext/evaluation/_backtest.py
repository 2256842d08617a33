"""The backtest: one model beside the simple rules, on data that it never saw.

Its figures are plain values, which are printed, written as JSON and kept with the model.
"""

from __future__ import annotations

import copy
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks, files
from .._core.lazy import pd
from .._core.rows import joined_rows, placed
from .._data.entries import Entries
from .._data.feedback import AUTO
from .._data.ids import id_as_text
from .._data.schema import Schema
from .._data.times import moment_as_text
from .._judging.fold import Fold, NothingRelevantError, VisitorFold
from .._judging.metrics import LIST_METRICS, Listed
from .._judging.plan import LAST, TEST_SHARE, TIME, USUAL_TOP_N, Plan
from .._judging.references import references_for
from .._judging.runs import Job, Run
from .._judging.tuning import paired_gain
from .._neighbors.baskets import Baskets
from .._neighbors.filling import best_in_order
from .._neighbors.scorers import Histories, Request
from .._neighbors.votes import Votes
from ..datasets._load import as_dataset
from ..model_selection.split import StrayDateError, folds_of, splitter_for
from ..ridge._fit import RidgeFit
from ..ridge._held_carts import Carts
from ._backtest_text import Figures, rules_not_beaten, tables_of, write_remarks, write_text

STANDARD_ERRORS = 2  # on either side of a gain; about 95% of the time, the truth lies within
METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]
MOST_CARTS = 10_000  # that are judged
MOST_LISTED = 3  # items that are named
FEWEST_USERS, FEWEST_SHARE = 20, 0.1  # to judge by; either is enough


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `backtest` has found. Printing it gives the text of the command `train`.

    >>> from surprise_ext.evaluation import backtest
    >>> from surprise_ext.model_selection import LeaveLastOut
    >>> backtest(model, ratings, LeaveLastOut()).gains.columns.tolist()
    ['table', 'over', 'gain', 'low', 'high']
    """

    _figures: Figures
    _file_mode: int = files.ANY_MODE  # of the data, which limits that of a file

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that could be measured: "new items", "all items" and "carts".

        Each has a row for the model, and one for each simple rule.
        """
        tables = tables_of(self._figures).items()
        return {name: pd.DataFrame(table["rows"]) for name, table in tables if "rows" in table}

    @property
    def gains(self) -> pd.DataFrame:
        """The model's lead in NDCG over each rule of each table, with two standard errors."""
        tables = tables_of(self._figures).items()
        rows = [{"table": name} | gain for name, table in tables for gain in table.get("gains", ())]
        return pd.DataFrame(rows, columns=["table", "over", "gain", "low", "high"])

    @property
    def problem(self) -> str | None:
        """Why nothing could be measured, if so."""
        return self._figures["problem"]

    @property
    def remarks(self) -> list[str]:
        """What calls for a look at the data or the settings, such as a rule that wins."""
        return write_remarks(self._figures)

    def to_dict(self) -> Figures:
        """Return every figure, as plain values."""
        return copy.deepcopy(self._figures)

    def to_json(self, path: Any = None) -> str:
        """Return every figure as JSON. With a path, also write it there."""
        text = json.dumps(self._figures, indent=1) + "\n"
        if path is not None:
            files.write_whole(path, lambda draft: Path(draft).write_text(text), self._file_mode)
        return text

    def _after_failure(self, cause: str) -> Backtest:
        """Return the backtest of a job that has written no model, so that no monitor trusts it."""
        figures = self._figures | {"problem": f"No model was written. {cause}"}
        return replace(self, _figures=figures)

    def _doubt(self) -> str | None:
        """Return why the lists that the model will give are not clearly better than the rules'."""
        name = "all items" if self._figures["include_seen"] else "new items"
        table = tables_of(self._figures).get(name)
        if table is None or table["problem"]:
            return "the backtest cannot be measured"
        if rules := rules_not_beaten(table):
            return f"its top_ndcg does not beat {' and '.join(rules)} by over two standard errors"
        return None

    def __str__(self) -> str:
        return write_text(self._figures)

    def __repr__(self) -> str:
        return "\n".join([str(self), *self.remarks]).strip()


def backtest(
    model: Any,
    data: Any,
    cv: Any = None,
    n: int = USUAL_TOP_N,
    *,
    threshold: float | str | None = AUTO,
    random_state: int = 0,
) -> Backtest:
    """Judge a model's lists beside the simple rules, as the command `train` does.

    A copy is tuned and fitted to the earlier data, and the model itself stays as it is.

    Args:
        model: Any algorithm. One with `include_seen` is judged on repeats too.
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        cv: A splitter, of which the first fold is used. By default the split suits the data, and
            goes by time wherever there are times; see docs/metrics.md.
        n: The length of the lists.
        threshold: The least rating of a hit, as in `cross_validate`.
        random_state: Decides a random split, and seeds a model that has no seed.

    Returns:
        A `Backtest`. If the data is too small to judge by, its `problem` says so.

    Raises:
        ValueError: For a bad argument, or a given `cv` that cannot split this data.

    >>> from surprise_ext.evaluation import backtest
    >>> from surprise_ext.model_selection import LeaveLastOut
    >>> result = backtest(model, ratings, LeaveLastOut(), n=2)
    >>> result.tables["new items"].algorithm.tolist()
    ['KNNBasic', 'most_popular', 'lately_popular']
    """
    checks.algorithms("model", {"model": model})
    include_seen = getattr(model, "include_seen", False)
    plan = Plan(threshold, include_seen, checks.whole_number("n", n, 1), is_for_serving=True)
    data = as_dataset(data)
    splitter = splitter_for(cv, data, random_state, plan, n_folds=1)
    figures: Figures = {"split": None, "include_seen": include_seen, "lists": [], "carts": None}
    mode = getattr(data, "_schema", Schema()).mode
    try:
        fold = folds_of(splitter, data).first
    except ValueError as error:
        if cv is not None and not isinstance(error, StrayDateError):
            raise
        return Backtest(figures | {"problem": str(error)}, mode)
    if not len(fold.train):
        return Backtest(figures | {"problem": "There are too few rows to hold some out."}, mode)
    figures |= {"split": _name_of_split(splitter, fold)} | _describe(fold)
    if not figures["problem"]:
        figures |= _judge(model, fold, plan, random_state)
    return Backtest(figures, mode)


def _name_of_split(splitter: Any, fold: Fold) -> str:
    if fold.train.schema.split is None:
        return "the given testset"
    kind, size = fold.train.schema.split
    if kind == LAST:
        if size == 1:
            return "each user's last item or basket"
        return f"each user's last {_name_of_size(size)}"
    if getattr(splitter, "at", None) is not None:
        return f"everything from {splitter.at}"
    size = getattr(splitter, "test_size", None) or size
    if not isinstance(size, int | float):
        return f"the last {size}"
    return f"{'the latest' if kind == TIME else 'a random'} {_name_of_size(size)}"


def _name_of_size(size: float) -> str:
    if size >= 1:
        return f"{size:,.0f} rows"
    return "fifth" if size == TEST_SHARE else f"{size:.0%}"


def _describe(fold: Fold) -> Figures:
    """Return what a fold holds out. `problem` says why it cannot be judged, if so."""
    are_visitors = isinstance(fold, VisitorFold)
    held = (fold.after_cut if isinstance(fold, VisitorFold) else fold.held).rows
    n_known = int(np.sum(fold.train.users.find(held.users.raw) >= 0))
    figures = {
        "trained_on": _extent(fold.train.rows),
        "held_out": _extent(held),
        "known_users": n_known,
        "new_users": len(held.users) - n_known,
        "judged_as": "visitors" if are_visitors else "users",
        "repeated_share": float(fold.are_seen.sum() / max(1, np.sum(fold.queries[0] >= 0))),
        "problem": None,
    }
    n_judged = int(np.sum(fold.inner_users >= 0))
    if n_judged < min(FEWEST_USERS, FEWEST_SHARE * len(fold.train.users)):
        who = f"{n_judged} of {len(fold.train.users):,} known users have a held-out row"
        if are_visitors:
            who = f"{n_judged} held-out visitors have an earlier event"
        figures["problem"] = f"Only {who}, which is too few to judge by."
    return figures


def _extent(rows: Entries) -> Figures:
    times = None if rows.latest_moment is None else rows.times
    places = (0, 0) if times is None else (times.argmin(), times.argmax())
    first, last = (
        None if rows.latest_moment is None else moment_as_text(rows, at) for at in places
    )
    return {"rows": len(rows), "first": first, "last": last}


def _judge(algo: Any, fold: Fold, plan: Plan, seed: int) -> Figures:
    """Fit a copy to the fold. Judge its lists of new items and, if they apply, the others."""
    label, plan = type(algo).__name__, plan.resolved(fold.train)

    def judged(run: Run, include_seen: bool) -> Figures:
        asked = replace(plan, include_seen=include_seen)
        references = references_for(fold.train, asked)
        runs = {label: run} | {name: Run(reference, fold) for name, reference in references.items()}
        table = {"include_seen": include_seen, "n": plan.top_n, "problem": None}
        try:
            listed = {name: runs[name].listed(asked) for name in runs}
        except NothingRelevantError as error:
            return table | {"problem": str(error)}
        return table | _compare_lists(listed) | {"most_listed": _most_listed(listed[label], fold)}

    sides = [False, True] if plan.include_seen or fold.are_seen.any() else [False]

    def tables(run: Run) -> Figures:
        carts = _judged_carts(label, run, plan.top_n or USUAL_TOP_N)
        return {"lists": [judged(run, side) for side in sides], "carts": carts}

    try:
        return Job(algo, fold, on_a_copy=True, seed=seed).run(tables).scores[0]
    except NothingRelevantError as error:
        return {"problem": str(error)}


def _judged_carts(label: str, run: Run, n: int) -> Figures | None:
    """Complete each held-out basket from three of its items, if the model has learned baskets."""
    fit = getattr(run.algo, "_fitted_", None)
    if not isinstance(fit, RidgeFit) or fit.links.in_baskets is None:
        return None
    held = run.fold.after_cut if isinstance(run.fold, VisitorFold) else run.fold.held
    baskets = Baskets.of(Votes(held, AUTO).liked)
    carts = Carts.of(baskets, fit.ratings.users, fit.catalogue.items, MOST_CARTS, seed=0)
    if carts is None:
        return None
    request, scorer = carts.request(n), replace(fit.cart_scorer, users=carts.users)
    bestsellers = np.argsort(-scorer.baskets.recent_shares, kind="stable")
    known = np.flatnonzero(carts.users >= 0)
    without_cart = replace(request.filters, excluded=carts.given.by_user)
    own_request = Request(Histories(fit.catalogue, carts.users), without_cart, n, True).at(known)
    own = placed(run.algo._best_(fit, own_request, "sum"), known, len(request))
    lists = {
        label: scorer.best(request, run.algo._workers_()),
        "bestsellers": best_in_order(bestsellers, request),
        "own_list": joined_rows(own, best_in_order(bestsellers, replace(request, listed=own))),
    }
    listed = {name: carts.judged(rows, n) for name, rows in lists.items()}
    return {"n": n, "problem": None} | _compare_lists(listed)


def _compare_lists(listed: dict[str, Listed]) -> Figures:
    """Return the figures of some lists, and the lead in NDCG of the first over each other."""
    (_, own), *rules = listed.items()
    gains: list[Figures] = []
    for name, lists in rules:
        gain, error = paired_gain(own.ndcg(), lists.ndcg())
        margin = min(STANDARD_ERRORS * error, 2)  # no gain lies beyond 1 either way
        gains.append({"over": name, "gain": gain, "low": gain - margin, "high": gain + margin})
    rows = [
        {"algorithm": label}
        | {f"top_{name}": float(LIST_METRICS[name].overall(lists)) for name in METRICS}
        for label, lists in listed.items()
    ]
    gains.sort(key=lambda one: one["gain"])  # the best rule comes first
    return {"judged": len(own.relevant.users), "rows": rows, "gains": gains}


def _most_listed(listed: Listed, fold: Fold) -> list[Figures]:
    """Return the items that stand in the most lists, which shows postage and its like."""
    lists, counts = listed.lists, listed.times_listed
    firsts = np.bincount(lists.indices[lists.places() == 0], minlength=len(counts))[: len(counts)]
    items = [*np.argsort(-counts, kind="stable")[:MOST_LISTED], firsts.argmax()]
    return [
        {
            "item": id_as_text(fold.train.items.raw[item]),
            "lists": int(counts[item]),
            "first": int(firsts[item]),
        }
        for item in dict.fromkeys(items)
        if counts[item]
    ]
