"""The backtest of a nightly job: one model beside the simple rules, on data that it never saw.

Its result is a report of plain values, which is printed, written as JSON and kept with the model.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.rows import joined_rows, placed
from .._data.entries import Entries
from .._data.feedback import AUTO
from .._data.ids import id_as_text
from .._data.times import moment_as_text
from .._judging.fold import Fold, NothingRelevantError
from .._judging.metrics import LIST_METRICS, Listed
from .._judging.plan import USUAL_TOP_N, Plan
from .._judging.references import references_for
from .._judging.runs import Job, Run
from .._judging.tuning import paired_gain
from .._neighbors.filling import best_in_order
from .._neighbors.scorers import Histories, Request
from .._neighbors.votes import Votes
from ..ridge._baskets import Baskets, Carts
from ..ridge._fit import RidgeFit

STANDARD_ERRORS = 2  # on either side of a gain; about 95% of the time, the truth lies within
METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]
MOST_CARTS = 10_000  # that are judged
MOST_LISTED = 3  # items that are named
FEWEST_USERS, FEWEST_SHARE = 20, 0.1  # to judge by; either is enough

Report = dict[str, Any]


def described(fold: Fold) -> Report:
    """Return what a fold holds out. `problem` says why it cannot be judged, if so."""
    if not len(fold.train):
        raise ValueError("There are too few rows to hold some out.")
    n_known, held = int(np.sum(fold.inner_users >= 0)), fold.held.rows
    report = {
        "trained_on": _extent(fold.train.rows),
        "held_out": _extent(held),
        "known_users": n_known,
        "new_users": len(held.users) - n_known,
        "repeated_share": float(fold.are_seen.sum() / max(1, np.sum(fold.queries[0] >= 0))),
        "problem": None,
    }
    if n_known < min(FEWEST_USERS, FEWEST_SHARE * len(fold.train.users)):
        report["problem"] = (
            f"Only {n_known} of {len(fold.train.users):,} known users have a held-out row, which "
            "is too few to judge by. Check the dates."
        )
    return report


def _extent(rows: Entries) -> Report:
    times = None if rows.latest_moment is None else rows.times
    places = (0, 0) if times is None else (times.argmin(), times.argmax())
    first, last = (
        None if rows.latest_moment is None else moment_as_text(rows, at) for at in places
    )
    return {"rows": len(rows), "first": first, "last": last}


def backtest(label: str, algo: Any, fold: Fold, plan: Plan) -> Report:
    """Fit a copy to the fold. Judge its lists of new items and, if they apply, the others."""

    def judged(run: Run, include_seen: bool) -> Report:
        references = references_for(fold.train, replace(plan, include_seen=include_seen))
        runs = {label: run} | {name: Run(reference, fold) for name, reference in references.items()}
        asked = replace(plan.resolved(fold), include_seen=include_seen)
        report = {"include_seen": include_seen, "n": plan.top_n, "problem": None}
        try:
            listed = {name: runs[name].listed(asked) for name in runs}
        except NothingRelevantError as error:
            return report | {"problem": str(error)}
        return report | compared(listed) | {"most_listed": _most_listed(listed[label], fold)}

    sides = [False, True] if plan.include_seen or fold.are_seen.any() else [False]

    def tables(run: Run) -> Report:
        carts = _judged_carts(label, run, plan.top_n or USUAL_TOP_N)
        return {"lists": [judged(run, side) for side in sides], "carts": carts}

    return Job(algo, fold, on_a_copy=True).run(tables).scores[0]


def _judged_carts(label: str, run: Run, n: int) -> Report | None:
    """Complete each held-out basket from three of its items, if the model has learned baskets."""
    fit, held, workers = run.algo._fit_, run.fold.held, run.algo._workers_()
    if not isinstance(fit, RidgeFit) or fit.links.in_baskets is None:
        return None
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
        label: scorer.best(request, workers),
        "bestsellers": best_in_order(bestsellers, request),
        "own_list": joined_rows(own, best_in_order(bestsellers, replace(request, listed=own))),
    }
    listed = {name: carts.judged(rows, n) for name, rows in lists.items()}
    return {"n": n, "problem": None} | compared(listed)


def compared(listed: dict[str, Listed]) -> Report:
    """Return the figures of some lists, and the lead in NDCG of the first over each other."""
    (_, own), *rules = listed.items()
    gains: list[Report] = []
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


def _most_listed(listed: Listed, fold: Fold) -> list[Report]:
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
