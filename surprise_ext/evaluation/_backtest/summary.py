"""A backtest's figures as a person reads them. The text and the report both start from here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

Figures = dict[str, Any]


class Words(NamedTuple):
    """What to call the people, the things and what the first do with the second."""

    user: str
    item: str
    verb: str
    past: str


WORDS = {
    "buy": Words("customer", "product", "buy", "bought"),
    "choose": Words("customer", "item", "choose", "chose"),
    "like": Words("user", "item", "like", "liked"),
}
RULES = {
    "most_popular": "all-time bestsellers",
    "lately_popular": "recent bestsellers",
    "bestsellers": "recent bestsellers",
    "bought_before": "their own favourites",
    "own_list": "their own list, without the cart",
    "shared_baskets": "a count of shared baskets",
}
# For each table that is judged on baskets, its key in the figures and its heading.
BASKET_PAGES = {
    "carts": ("carts", "Cart"),
    "product pages": ("product_pages", "Product page"),
    "home page": ("home_page", "Home page"),
}


@dataclass(frozen=True)
class Page:
    """A table that could be measured."""

    name: str  # as in `Backtest.tables`
    heading: str
    unit: str  # what was judged, in the plural
    table: Figures
    is_asked_for: bool = True  # emails are judged with repeats and without, but sent in one way

    @property
    def is_email(self) -> bool:
        return self.name not in BASKET_PAGES

    @property
    def own(self) -> Figures:
        return self.table["rows"][0]

    @property
    def lead(self) -> Figures:
        """The model's lead in hits over the rule that has the most."""
        return self.table["hit_gains"][0]

    @property
    def best_rule(self) -> Figures:
        return next(row for row in self.table["rows"][1:] if row["algorithm"] == self.lead["over"])

    @property
    def standing(self) -> str:
        """Whether the model is "ahead" of that rule or "behind" it beyond chance, or "level"."""
        if self.lead["low"] > 0:
            return "ahead"
        return "behind" if self.lead["high"] < 0 else "level"


def words_of(figures: Figures) -> Words:
    return WORDS[figures["read"]["action"] if "read" in figures else "choose"]


def tables_of(figures: Figures) -> dict[str, Figures]:
    """Return each table by its name, whether or not it could be measured."""
    tables = {_name_emails(table["include_seen"]): table for table in figures["lists"]}
    return tables | {name: figures[key] for name, (key, _) in BASKET_PAGES.items() if figures[key]}


def _name_emails(include_seen: bool) -> str:
    return "all items" if include_seen else "new items"


def emails_asked_for(figures: Figures) -> Figures | None:
    """Return the table of the lists that the model will give: with repeats, or without."""
    return tables_of(figures).get(_name_emails(figures["include_seen"]))


def pages_of(figures: Figures) -> list[Page]:
    """Return the tables that could be measured. Emails that were not asked for come last."""
    pages = []
    for name, table in tables_of(figures).items():
        if table["problem"]:
            continue
        if name in BASKET_PAGES:
            pages.append(Page(name, BASKET_PAGES[name][1], "baskets", table))
            continue
        are_visitors = figures["judged_as"] == "visitors"
        unit = "visitors" if are_visitors else f"{words_of(figures).user}s"
        heading = "Emails with repeats" if table["include_seen"] else "Emails of new items"
        is_asked_for = table is emails_asked_for(figures)
        pages.append(Page(name, heading, unit, table, is_asked_for))
    return sorted(pages, key=lambda page: not page.is_asked_for)


def main_page(figures: Figures) -> Page | None:
    """Return the page by which the model stands or falls: the emails, or without any the next."""
    return next((page for page in pages_of(figures) if page.is_asked_for), None)


def rules_not_beaten(table: Figures) -> list[str]:
    """Return the rules over which the model's lead in NDCG may be chance."""
    return [gain["over"] for gain in table["gains"] if not gain["low"] > 0]


def rank_items(table: Figures, by: str, n: int) -> list[Figures]:
    """Return the n items that stand in the most "lists", or are "first" in the most."""
    items = [item for item in table.get("most_listed", ()) if item[by]]
    return sorted(items, key=lambda item: -item[by])[:n]


def per_hundred(share: float) -> str:
    """Return a share of 100. Below 10 it has a decimal, which then makes a difference."""
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f}".removesuffix(".0")


def write_answer(figures: Figures) -> list[str]:
    """Return the result in three plain sentences; none if nothing could be measured."""
    if (page := main_page(figures)) is None:
        return []
    words, n = words_of(figures), page.table["n"]
    suggestions = "suggestion" if n == 1 else f"{n:,} suggestions"
    one_of = "" if n == 1 else "one of "
    if page.is_email:
        who = page.unit if page.unit == "visitors" else f"returning {page.unit}"
        outcome = f"{who} went on to {words.verb} {one_of}their {suggestions}"
    else:
        outcome = f"baskets went on to hold {one_of}the {page.heading.lower()}'s {suggestions}"
    rule = page.best_rule
    return [
        f"{per_hundred(page.own['top_hit'])} of 100 {outcome}.",
        f"With the best simple rule ({RULES[rule['algorithm']]}) it was "
        f"{per_hundred(rule['top_hit'])}.",
        _write_conclusion(page),
    ]


def _write_conclusion(page: Page) -> str:
    if page.standing == "ahead":
        return "The model's lead is too large to be chance."
    if page.standing == "behind":
        return "The rule's lead is too large to be chance."
    if rules_not_beaten(page.table):
        return "By this count, the two cannot be told apart."
    return "That is too close to call, but the model's lists have more hits or put them higher."
