"""A backtest's figures as a person reads them. The text and the report both start from here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .words import Words, words_of

Figures = dict[str, Any]

FEWEST_TO_TELL = 20  # judged lists; fewer get no verdict
FEWEST_FOR_SHARES = 100  # with fewer, "of 100" would claim more than was judged
# For each table that is judged on baskets, its key in the figures.
BASKET_PAGES = {"carts": "carts", "product pages": "product_pages", "home page": "home_page"}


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
        """Whether the model is "ahead" of that rule or "behind" it beyond chance, or "level".

        It is "unknown" if too few lists were judged.
        """
        if self.table["judged"] < FEWEST_TO_TELL:
            return "unknown"
        if self.lead["low"] > 0:
            return "ahead"
        return "behind" if self.lead["high"] < 0 else "level"


def name_basket_page(name: str, words: Words) -> str:
    return {"carts": "Cart", "product pages": words.product_page, "home page": "Home page"}[name]


def tables_of(figures: Figures) -> dict[str, Figures]:
    """Return each table by its name, whether or not it could be measured."""
    tables = {_name_emails(table["include_seen"]): table for table in figures["lists"]}
    return tables | {name: figures[key] for name, key in BASKET_PAGES.items() if figures[key]}


def _name_emails(include_seen: bool) -> str:
    return "all items" if include_seen else "new items"


def emails_asked_for(figures: Figures) -> Figures | None:
    """Return the table of the lists that the model will give: with repeats, or without."""
    return tables_of(figures).get(_name_emails(figures["include_seen"]))


def pages_of(figures: Figures) -> list[Page]:
    """Return the tables that could be measured. Emails that were not asked for come last."""
    pages, words = [], words_of(figures)
    for name, table in tables_of(figures).items():
        if table["problem"]:
            continue
        if name in BASKET_PAGES:
            pages.append(Page(name, name_basket_page(name, words), f"{words.basket}s", table))
            continue
        heading, unit = words.name_emails(table["include_seen"]), f"{words.user}s"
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


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def write_answer(figures: Figures) -> list[str]:
    """Return the result in three plain sentences; none if nothing could be measured."""
    if (page := main_page(figures)) is None:
        return []
    n_judged, rule = page.table["judged"], page.best_rule
    if n_judged < FEWEST_FOR_SHARES:
        own, of_rule = (str(round(row["top_hit"] * n_judged)) for row in (page.own, rule))
        out_of = n_judged
    else:
        own, of_rule = (per_hundred(row["top_hit"]) for row in (page.own, rule))
        out_of = 100
    rule_name = words_of(figures).name_rule(rule["algorithm"])
    sentences = [
        f"{own} of {out_of} {_write_outcome(figures, page)}.",
        f"With the best simple rule ({rule_name}) it was {of_rule}.",
    ]
    if page.standing == "unknown":
        return ["This is too little data to tell how good the model is.", *sentences]
    return [*sentences, _write_conclusion(page)]


def _write_outcome(figures: Figures, page: Page) -> str:
    """Return who was judged, and what counted as a hit."""
    words, n = words_of(figures), page.table["n"]
    suggestions = "suggestion" if n == 1 else f"{n:,} suggestions"
    one_of = "" if n == 1 else "one of "
    if not page.is_email:
        return f"{page.unit} held {one_of}the {page.heading.lower()}'s {suggestions}"
    listed = f"{one_of}their {suggestions}"
    if figures["judged_as"] == "visitors":
        return f"visitors {words.past} {listed} as their next step"
    if not figures["is_held_out_later"]:
        return f"{page.unit} {words.past} {listed}, going by the {words.row}s that were hidden"
    who = f"returning {page.unit}"
    if page.table["judged"] < figures["known_users"] and not page.table["include_seen"]:
        who += f" who {words.past} something new"
    return f"{who} went on to {words.verb} {listed}"


def write_basis(figures: Figures) -> list[str]:
    """Return whom the answer is out of, unless that is everybody, and what a hit takes."""
    if (page := main_page(figures)) is None:
        return []
    words, sentences = words_of(figures), []
    if who := _write_who_was_judged(figures, page):
        sentences.append(who)
    if (threshold := figures["threshold"]) is not None:
        value = "rating" if words.row == "rating" else "value"
        sentences.append(f"To {words.verb} means a {value} of {threshold:g} or more.")
    return sentences


def _write_who_was_judged(figures: Figures, page: Page) -> str | None:
    words, n_judged = words_of(figures), page.table["judged"]
    if page.name == "home page":
        return None
    if not page.is_email:
        return f"The figures are out of {n_judged:,} {page.unit} with something left to find."
    something = "something" if page.table["include_seen"] else "something new"
    if figures["judged_as"] == "visitors":
        n_visitors = figures["known_users"] + figures["new_users"]
        return (
            f"The figures are out of the {count(n_judged, 'new visitor')} who went from a "
            f"known {words.item} to {something}, of {n_visitors:,} who were held out."
        )
    n_known = figures["known_users"]
    if n_judged == n_known:
        return None
    were_there = "returned" if figures["is_held_out_later"] else f"had {words.row}s hidden"
    return (
        f"The figures are out of the {count(n_judged, words.user)} who {words.past} "
        f"{something}, of {n_known:,} who {were_there}. No list could have a hit for the other "
        f"{n_known - n_judged:,}."
    )


def _write_conclusion(page: Page) -> str:
    if page.standing == "ahead":
        return "The model's lead is too large to be chance."
    if page.standing == "behind":
        return "The rule's lead is too large to be chance."
    if rules_not_beaten(page.table):
        return "By this count, the two cannot be told apart."
    return "That is too close to call, but the model's lists have more hits or put them higher."
