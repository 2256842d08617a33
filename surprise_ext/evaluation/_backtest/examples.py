"""What the fitted copy recommends, by title. No user's id is taken along."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.entries import Entries
from ..._data.ids import id_as_text
from ..._judging.fold import NothingRelevantError
from ..._judging.plan import Plan
from ..._judging.runs import Run
from ..._model.subclasses import overrides
from ..._neighbors.scorers import Filters, Request
from ...classic._base import Classic
from .pages import is_fitted_recommender, items_by_code, product_pages_by
from .summary import Figures

# The examples are picked by their place among all, and never by how well their lists did.
HISTORIES = {"short": 0.25, "middling": 0.5, "long": 0.75}
PRODUCTS = {"popular": 0.99, "middling": 0.5, "rare": 0.1}
MOST_SHOWN = 10  # of a list, or of a history
SHOWN_ON_A_PAGE = 5


def show_customers(run: Run, plan: Plan, titles: dict[Any, str]) -> list[Figures]:
    """Return the history and the list of a few judged users."""
    try:
        listed = run.listed(plan, min(plan.top_n or MOST_SHOWN, MOST_SHOWN))
    except NothingRelevantError:
        return []
    pasts, users = run.fold.pasts, listed.relevant.users
    raw_items = items_by_code(run)
    are_hits = listed.relevant.are_hits(listed.lists)
    customers = []
    for history, row in _pick_by_size(pasts.user_counts[users], HISTORIES).items():
        had = _latest_items(pasts.history, users[row])
        ratings = _ratings_of(pasts, users[row]) if pasts.has_opinions else {}
        reasons = _find_reasons(run, plan, users[row], titles)
        entries = range(listed.lists.indptr[row], listed.lists.indptr[row + 1])
        suggestions = []
        for entry in entries:
            # A user's own algorithm may list an item that is nowhere in the data.
            if (code := listed.lists.indices[entry]) < len(raw_items):
                item = raw_items[code]
                suggestions.append(
                    {
                        "title": _name(item, titles),
                        "is_hit": bool(are_hits[entry]),
                        "is_repeat": item in had,
                        "reasons": reasons.get(item, []),
                    }
                )
        customers.append(
            {
                "history": history,
                "n_items": len(had),
                "is_in_order": pasts.history.readable_times is not None,
                "had": [
                    {"title": _name(item, titles), "rating": ratings.get(item)}
                    for item in had[:MOST_SHOWN]
                ],
                "suggestions": suggestions,
            }
        )
    return customers


def _pick_by_size(sizes: np.ndarray, quantiles: dict[str, float]) -> dict[str, int]:
    """Return the place of the size at each quantile. None is picked twice."""
    order = np.argsort(sizes, kind="stable")
    picked: dict[str, int] = {}
    for name, quantile in quantiles.items():
        place = int(order[round(quantile * (len(order) - 1))])
        if place not in picked.values():
            picked[name] = place
    return picked


def _latest_items(history: Entries, user: int) -> list[Any]:
    """Return the raw items that a user has, the latest first."""
    places = np.flatnonzero(history.inner_users == user)
    if (times := history.readable_times) is not None:
        places = places[np.argsort(times[places], kind="stable")]
    return list(dict.fromkeys(history.items.raw[history.inner_items[places[::-1]]].tolist()))


def _ratings_of(pasts: Entries, user: int) -> dict[Any, float]:
    places = np.flatnonzero(pasts.inner_users == user)
    items = pasts.items.raw[pasts.inner_items[places]]
    return dict(zip(items.tolist(), pasts.values[places].tolist(), strict=True))


def _find_reasons(
    run: Run, plan: Plan, user: int, titles: dict[Any, str]
) -> dict[Any, list[Figures]]:
    """Return the largest terms of each listed item's score, if the model can tell it."""
    model = run.algo
    if not is_fitted_recommender(model) or isinstance(model, Classic):
        return {}
    if overrides(model, "recommend_all", "recommend_for", "fit"):
        return {}
    fit, catalogue = model._fit_, model._fit_.catalogue
    histories = run.fold.histories(np.array([user]), catalogue)
    request = Request(histories, Filters(len(catalogue.items)), MOST_SHOWN, plan.include_seen)
    columns = model._ranking_(fit, "sum").lists(request, fill=False, explain=2)[1]
    kind = model._term_labels_(fit, "sum").kind
    reasons = {}
    for place, item in enumerate(columns["item"].tolist()):
        neighbors = [neighbor for neighbor, _ in columns["because"][place]]
        terms = columns["terms"][place] if "terms" in columns else [kind] * len(neighbors)
        found = [
            # A neighbour may be a user, who is never named.
            {"term": term, "title": _name(neighbor, titles) if kind == "item" else None}
            for term, neighbor in zip(terms, neighbors, strict=True)
        ]
        # The user's own reasons are many and small, so popularity alone would often hide them.
        reasons[item] = found if terms[:1] == ["bestsellers"] else found[:1]
    return reasons


def show_products(run: Run, titles: dict[Any, str]) -> list[Figures]:
    """Return the pages of a popular, a middling and a rare product."""
    model = run.algo
    if not is_fitted_recommender(model):
        return []
    ratings, by, products = model._fit_.ratings, product_pages_by(model), []
    for popularity, item in _pick_by_size(ratings.item_counts, PRODUCTS).items():
        page = model.similar(
            ratings.items.raw[item], SHOWN_ON_A_PAGE, user_based=False, by=by, fill=True
        )
        links = zip(page["id"], page["support"], page["source"], strict=True)
        products.append(
            {
                "popularity": popularity,
                "title": _name(ratings.items.raw[item], titles),
                "n_users": int(ratings.item_counts[item]),
                "is_by_basket": by == "basket",
                "links": [
                    {"title": _name(other, titles), "support": int(support), "source": source}
                    for other, support, source in links
                ],
            }
        )
    return products


def _name(item: Any, titles: dict[Any, str]) -> str:
    return titles.get(item) or id_as_text(item)
