"""The vocabulary of a backtest, which suits the kind of its data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Words:
    """What to call the people, the things and what the first do with the second."""

    verb: str
    past: str
    popular: str  # the items that are taken most
    user: str = "customer"
    item: str = "item"
    row: str = "row"
    basket: str = "basket"  # what a user takes at one time
    email: str = "email"  # a user's own list
    emails: str = "Emails"  # the heading of those lists
    new_items: str = "Emails of new items"
    product_page: str = "Product page"

    def name_emails(self, include_seen: bool) -> str:
        return f"{self.emails} with repeats" if include_seen else self.new_items

    def name_rule(self, rule: str) -> str:
        return {
            "most_popular": f"all-time {self.popular}",
            "lately_popular": f"recent {self.popular}",
            "bestsellers": f"recent {self.popular}",
            "bought_before": "their own favourites",
            "own_list": "their own list, without the cart",
            "shared_baskets": "a count of shared baskets",
        }[rule]


_OF_RATINGS = Words(
    "like",
    "liked",
    "top items",
    user="user",
    row="rating",
    basket="rating session",
    email="list",
    emails="Lists",
    new_items="Lists of new items",
    product_page="Item page",
)
WORDS = {
    "buy": Words("buy", "bought", "bestsellers", item="product"),
    "choose": Words("choose", "chose", "top items"),
    "view": Words("view", "viewed", "top items", row="view", product_page="Item page"),
    "like": _OF_RATINGS,
    "rate": replace(_OF_RATINGS, verb="rate", past="rated"),
}


def words_of(figures: dict[str, Any]) -> Words:
    if "read" not in figures:
        return WORDS["choose"]
    words = WORDS[figures["read"]["action"]]
    if words.basket == "basket" and not figures["read"]["has_baskets"]:
        words = replace(words, basket="single view" if words.verb == "view" else "single event")
    if figures["judged_as"] == "visitors":
        heading = "Next step"
        return replace(words, user="visitor", email="list", emails=heading, new_items=heading)
    return words
