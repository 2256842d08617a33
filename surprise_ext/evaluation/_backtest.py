"""The backtest of a nightly job: one model beside the simple rules, on data that it never saw.

Its result is a report of plain values, which is printed, written as JSON and kept with the model.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.entries import Entries
from .._data.ids import id_as_text
from .._data.times import moment_as_text
from .._judging.fold import Fold, NothingRelevantError
from .._judging.metrics import LIST_METRICS, Listed
from .._judging.plan import Plan
from .._judging.references import references_for
from .._judging.runs import Job, Run
from .._judging.tuning import paired_gain

STANDARD_ERRORS = 2  # on either side of a gain; about 95% of the time, the truth lies within
METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]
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


def backtest(label: str, algo: Any, fold: Fold, plan: Plan) -> list[Report]:
    """Fit a copy to the fold, and judge its lists of new items and, where pairs repeat, of all."""

    def judged(run: Run, include_seen: bool) -> Report:
        references = references_for(fold.train, include_seen)
        runs = {label: run} | {name: Run(reference, fold) for name, reference in references.items()}
        asked = replace(plan.resolved(fold), include_seen=include_seen)
        report = {"include_seen": include_seen, "n": plan.top_n, "problem": None}
        try:
            listed = {name: runs[name].listed(asked) for name in runs}
        except NothingRelevantError as error:
            return report | {"problem": str(error)}
        return report | compared(listed) | {"most_listed": _most_listed(listed[label], fold)}

    sides = [False, True] if plan.include_seen or fold.are_seen.any() else [False]
    return Job(algo, fold, on_a_copy=True).run(lambda run: [judged(run, side) for side in sides])[0]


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
