"""The figures of each page: emails, the cart, the product page and the home page.

An email is judged on a user's held-out items. The others are judged on held-out baskets, of which
three items, one or none are given, and the rest are sought.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._core.lazy import cached_property, pd
from ..._core.rows import Rows, joined_rows, placed
from ..._data.feedback import AUTO, EVENTS
from ..._data.ids import id_as_text
from ..._judging.fold import Fold, NothingRelevantError
from ..._judging.metrics import LIST_METRICS, Listed
from ..._judging.plan import Plan
from ..._judging.references import references_for
from ..._judging.runs import Run
from ..._judging.tuning import paired_gain
from ..._model.lists import Recommender
from ..._neighbors.baskets import Baskets
from ..._neighbors.filling import best_in_order
from ..._neighbors.scorers import Histories, Request, best_products
from ..._neighbors.votes import Votes
from ...ridge._fit import RidgeFit
from ...ridge._held_carts import GIVEN, Carts
from .extent import all_held_out, is_cut_at_one_date
from .summary import Figures

STANDARD_ERRORS = 2  # on either side of a figure; about 95% of the time, the truth lies within
METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]
FEWEST_BASKETS, MOST_BASKETS = 20, 10_000  # by which a page is judged
MOST_LISTED = 5  # items that are named for standing in lists, and as many for leading them


class NoSuchPage(Exception):
    """The data or the model cannot have this page. The message says why."""


@dataclass(frozen=True, eq=False)
class Shop:
    """The baskets of a fold, for lists of n items."""

    fold: Fold
    n: int

    @cached_property
    def held_baskets(self) -> Baskets:
        return Baskets.of(Votes(all_held_out(self.fold), AUTO).liked)

    @property
    def has_enough_orders(self) -> bool:
        is_log = self.fold.train.feedback is EVENTS
        return is_log and len(self.held_baskets) >= FEWEST_BASKETS

    def carts_for(self, fit: Any, n_given: int) -> Carts:
        """Return the held-out baskets by a fit's inner ids, with so many items of each given."""
        users, items = fit.ratings.users, fit.catalogue.items
        carts = Carts.of(self.held_baskets, users, items, MOST_BASKETS, seed=0, n_given=n_given)
        if carts is None or len(carts.users) < FEWEST_BASKETS:
            cases = f"baskets of {n_given + 1} or more items" if n_given else "cases to judge by"
            raise NoSuchPage(f"Fewer than {FEWEST_BASKETS} {cases} were held out.")
        return carts


def judge_emails(run: Run, plan: Plan, titles: dict[Any, str]) -> list[Figures]:
    """Judge the users' lists of new items and, where users repeat, those of all items."""
    has_repeats = plan.include_seen or run.fold.are_seen.any()
    sides = [False, True] if has_repeats else [False]
    return [_judge_email(run, replace(plan, include_seen=side), titles) for side in sides]


def describe_unjudged_emails(plan: Plan, problem: str) -> Figures:
    return {"include_seen": plan.include_seen, "n": plan.top_n, "problem": problem}


def _judge_email(run: Run, plan: Plan, titles: dict[Any, str]) -> Figures:
    label, references = type(run.algo).__name__, references_for(run.fold.train, plan)
    runs = {label: run} | {name: Run(rule, run.fold) for name, rule in references.items()}
    try:
        listed = {name: runs[name].listed(plan) for name in runs}
    except NothingRelevantError as error:
        return describe_unjudged_emails(plan, str(error))
    return (
        {"include_seen": plan.include_seen, "n": plan.top_n, "problem": None}
        | _compare_lists(listed)
        | _count_listed_items(listed[label], items_by_code(run), titles)
    )


def items_by_code(run: Run) -> list[Any]:
    """Return the raw items that a run's lists are numbered by: the fold's, and the model's own."""
    own = run.algo._fit_.catalogue.items.raw.tolist() if is_fitted_recommender(run.algo) else []
    return list(dict.fromkeys([*run.fold.item_codes, *own]))


def _count_listed_items(listed: Listed, items: list[Any], titles: dict[Any, str]) -> Figures:
    """Name the items that stand in the most lists or lead the most, which shows postage."""
    lists = listed.lists.where(listed.lists.indices < len(items))
    counts = np.bincount(lists.indices, minlength=len(items))
    firsts = np.bincount(lists.indices[lists.places() == 0], minlength=len(items))
    named = [
        item
        for numbers in (counts, firsts)
        for item in np.argsort(-numbers, kind="stable")[:MOST_LISTED]
        if numbers[item]
    ]
    return {
        "listed_items": int(np.count_nonzero(listed.times_listed)),
        "catalogue": len(listed.train.items),
        "most_listed": [
            {
                "item": id_as_text(items[item]),
                "title": titles.get(items[item]),
                "lists": int(counts[item]),
                "first": int(firsts[item]),
            }
            for item in dict.fromkeys(named)
        ],
    }


def _judge_carts(model: Any, shop: Shop) -> Figures:
    """Complete each basket from three of its items."""
    fit = model._fit_
    if not has_learned_baskets(model):
        _require_baskets(model)
        if not isinstance(fit, RidgeFit):
            raise NoSuchPage("Only a KNNRidge completes carts.")
        raise NoSuchPage("The model has learned no baskets.")
    carts = shop.carts_for(fit, GIVEN)
    request, scorer = carts.request(shop.n), replace(fit.cart_scorer, users=carts.users)
    bestsellers = _rank_bestsellers(scorer.baskets)
    lists = {
        type(model).__name__: scorer.best(request, model._workers_()),
        "bestsellers": best_in_order(bestsellers, request),
    }
    known = np.flatnonzero(carts.users >= 0)
    if len(known) and not fit.ratings.schema.has_no_users:
        without_cart = replace(request.filters, excluded=carts.given.by_user)
        own_request = Request(Histories(fit.catalogue, carts.users), without_cart, shop.n, True)
        own = placed(model._best_(fit, own_request.at(known), "sum"), known, len(request))
        lists["own_list"] = _fill(own, bestsellers, request)
    return _compare_on_baskets(lists, carts, shop.n)


def _require_baskets(model: Any) -> Baskets:
    """Return the baskets of the training part, if enough of them have several items."""
    is_log = model._fit_.ratings.feedback is EVENTS
    if not is_log or not (baskets := _baskets_of(model)).have_several_items:
        raise NoSuchPage("It needs a log in which several items are taken at once.")
    return baskets


def _judge_product_pages(model: Any, shop: Shop) -> Figures:
    """Seek the rest of each basket on the page of one of its items."""
    fit, workers = model._fit_, model._workers_()
    baskets = _require_baskets(model)
    carts = shop.carts_for(fit, 1)
    request, bestsellers = carts.request(shop.n), _rank_bestsellers(baskets)
    known = np.flatnonzero(carts.given.by_user.counts)  # the others' item is new since the fit
    if not len(known):
        raise NoSuchPage("The held-out baskets have only new items.")

    # Each item's page is made once, for the first cart that is given it.
    page_of_cart, items = pd.factorize(carts.given.by_user.indices)
    first_carts = request.at(known[np.unique(page_of_cart, return_index=True)[1]])
    side = model._compared_(fit, user_based=False, by=product_pages_by(model))
    own = model._similar_(side, items, shop.n, request.filters, min_support=None, fill=True)[0]
    contents = baskets.contents
    counted = best_products(contents.transpose(), items, contents, first_carts, workers)

    lists = {
        label: _fill(placed(pages.take(page_of_cart), known, len(request)), bestsellers, request)
        for label, pages in ((type(model).__name__, own), ("shared_baskets", counted))
    }
    lists["bestsellers"] = best_in_order(bestsellers, request)
    return _compare_on_baskets(lists, carts, shop.n)


def product_pages_by(model: Any) -> str | None:
    """Return the `by` of `similar` that gives a product's page."""
    return "basket" if has_learned_baskets(model) else None


def _judge_home_page(model: Any, shop: Shop) -> Figures:
    """Seek each basket's items in the one list that everybody sees."""
    if not is_cut_at_one_date(shop.fold):
        raise NoSuchPage("It needs data that is split at one date.")
    fit, baskets = model._fit_, _baskets_of(model)
    carts = shop.carts_for(fit, 0)
    n_baskets = np.bincount(baskets.contents.indices, minlength=len(baskets.items))
    orders = {
        type(model).__name__: fit.catalogue.items.find(model.popular(shop.n)["item"].tolist()),
        "bestsellers": _rank_bestsellers(baskets),
        "most_popular": np.argsort(-n_baskets, kind="stable"),
    }
    lists = {name: best_in_order(order, carts.request(shop.n)) for name, order in orders.items()}
    return _compare_on_baskets(lists, carts, shop.n)


OTHER_PAGES: dict[str, Callable[[Any, Shop], Figures]] = {
    "carts": _judge_carts,
    "product_pages": _judge_product_pages,
    "home_page": _judge_home_page,
}


def judge_pages(run: Run, shop: Shop) -> Figures:
    """Judge the pages other than emails. `not_judged` says why any is left out."""
    figures: Figures = {"not_judged": {}}
    for key, judge in OTHER_PAGES.items():
        try:
            if not is_fitted_recommender(run.algo):
                raise NoSuchPage("The algorithm has no such page.")
            figures[key] = judge(run.algo, shop)
        except NoSuchPage as reason:
            figures["not_judged"][key] = str(reason)
    return figures


def is_fitted_recommender(algo: Any) -> bool:
    """Return whether an algorithm has our list methods. A fit that has diverged leaves none."""
    return isinstance(algo, Recommender) and algo._fitted_ is not None


def has_learned_baskets(model: Any) -> bool:
    return isinstance(model._fit_, RidgeFit) and model._fit_.links.in_baskets is not None


def _baskets_of(model: Any) -> Baskets:
    """Return the baskets of the training part, by the inner ids of the model's catalogue."""
    if has_learned_baskets(model):
        return model._fit_.cart_scorer.baskets
    return Baskets.of(Votes(model._fit_.catalogue, AUTO).liked)


def _rank_bestsellers(baskets: Baskets) -> np.ndarray:
    return np.argsort(-baskets.recent_shares, kind="stable")


def _fill(lists: Rows, order: np.ndarray, request: Request) -> Rows:
    """Bring short lists to their length, with the first items of an order."""
    return joined_rows(lists, best_in_order(order, replace(request, listed=lists)))


def _compare_on_baskets(lists: dict[str, Rows], carts: Carts, n: int) -> Figures:
    listed = {name: carts.judged(rows, n) for name, rows in lists.items()}
    return {"n": n, "problem": None} | _compare_lists(listed)


def _compare_lists(listed: dict[str, Listed]) -> Figures:
    """Return the figures of some lists, and the lead of the first over each other."""
    rows = []
    for label, lists in listed.items():
        metrics = {f"top_{name}": float(LIST_METRICS[name].overall(lists)) for name in METRICS}
        low, high = _wilson_interval(metrics["top_hit"], len(lists.relevant.users))
        rows.append({"algorithm": label} | metrics | {"hit_low": low, "hit_high": high})
    own = next(iter(listed.values()))
    return {
        "judged": len(own.relevant.users),
        "rows": rows,
        "gains": _measure_gains(listed, Listed.ndcg),
        "hit_gains": _measure_gains(listed, Listed.hit),
    }


def _measure_gains(
    listed: dict[str, Listed], metric: Callable[[Listed], np.ndarray]
) -> list[Figures]:
    """Return the lead of the first lists over each rule's, the best rule first."""
    (_, own), *rules = listed.items()
    gains: list[Figures] = []
    for name, lists in rules:
        gain, error = paired_gain(metric(own), metric(lists))
        margin = min(STANDARD_ERRORS * error, 2)  # no gain lies beyond 1 either way
        gains.append({"over": name, "gain": gain, "low": gain - margin, "high": gain + margin})
    return sorted(gains, key=lambda one: one["gain"])


def _wilson_interval(share: float, n_cases: int) -> tuple[float, float]:
    """Return the interval of a share. It stays within 0 and 1, and is never empty."""
    prior = STANDARD_ERRORS**2 / n_cases
    middle = (share + prior / 2) / (1 + prior)
    margin = math.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return max(0.0, middle - margin), min(1.0, middle + margin)
