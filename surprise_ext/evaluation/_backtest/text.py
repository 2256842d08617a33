"""A backtest for the terminal: the answer, a line for each page, and what calls for a look."""

from __future__ import annotations

from ..._core.checks import printable
from ..._core.lazy import pd
from .._styles import as_aligned_text
from .summary import (
    Figures,
    Page,
    count,
    emails_asked_for,
    main_page,
    pages_of,
    per_hundred,
    rank_items,
    rules_not_beaten,
    write_answer,
    write_basis,
)
from .words import Words, words_of

MOSTLY = 0.3  # of the held-out pairs; with more repeats, lists should be allowed to hold them
# Each line's label, its count and how many items it names. Postage shows among the leaders.
ITEM_LINES = [("Most listed", "lists", 3), ("Most often first", "first", 5)]


def write_text(figures: Figures) -> str:
    """Return the answer, every page that could be measured, and what was held out."""
    paragraphs, words = [], words_of(figures)
    if main := main_page(figures):
        basis = " ".join(write_basis(figures))
        paragraphs.append(write_answer(figures) + ([basis] if basis else []))
    if pages := pages_of(figures):
        paragraphs.append(_write_table(pages, words))
    if main:
        paragraphs.append([_write_gain(main, words), *_write_most_listed(main.table)])
    if "held_out" in figures:
        paragraphs.append(_write_extent(figures))
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)


def _write_table(pages: list[Page], words: Words) -> list[str]:
    rows = [
        {
            "Page": page.heading,
            "Judged on": count(page.table["judged"], page.unit.removesuffix("s")),
            "Had a hit": f"{per_hundred(page.own['top_hit'])}%",
            "Best rule by hits": (
                f"{per_hundred(page.best_rule['top_hit'])}% {words.name_rule(page.lead['over'])}"
            ),
        }
        for page in pages
    ]
    return as_aligned_text(pd.DataFrame(rows))


def _write_gain(page: Page, words: Words) -> str:
    lead = page.table["gains"][0]
    return (
        f"{page.heading}: {page.own['algorithm']} has a top_ndcg of {page.own['top_ndcg']:.4f}, "
        f"{lead['gain']:+.4f} (from {lead['low']:+.4f} to {lead['high']:+.4f}) over the best rule "
        f"by NDCG, {words.name_rule(lead['over'])}"
    )


def _write_most_listed(table: Figures) -> list[str]:
    lines = []
    for label, by, n_items in ITEM_LINES:
        if items := rank_items(table, by, n_items):
            named = (f"{_name_item(item)} ({item[by]:,})" for item in items)
            lines.append(f"{label}: {'; '.join(named)}")
    return lines


def _name_item(item: Figures) -> str:
    """Return the title, with the id that --exclude takes."""
    return f"{item['title']} [{item['item']}]" if item["title"] else item["item"]


def _write_extent(figures: Figures) -> list[str]:
    words = words_of(figures)
    lines = [f"Backtest, with {figures['split']} held out"]
    for label, key in (("Trained on", "trained_on"), ("Held out", "held_out")):
        extent = figures[key]
        dates = f", from {extent['first']} to {extent['last']}" if extent["first"] else ""
        guests = f" and {extent['rows_of_guests']:,} of guests" if extent["rows_of_guests"] else ""
        lines.append(f"{label}: {count(extent['rows'], 'row')}{guests}{dates}")
    n_known, n_new = figures["known_users"], figures["new_users"]
    if not figures["read"]["has_users"] or not n_known + n_new:
        return lines
    users = f"{words.user.capitalize()}s there: {n_known:,} known"
    if not n_new:
        return [*lines, users]
    users += f", and {n_new:,} new ({n_new / (n_known + n_new):.0%})"
    if figures["judged_as"] == "visitors":
        return [*lines, f"{users}, whose last event is sought from their earlier ones"]
    return [*lines, f"{users}, who get no {words.email}"]


def write_remarks(figures: Figures) -> list[str]:
    """Return what calls for a look at the data, or at the settings."""
    remarks, words = [], words_of(figures)
    if figures["problem"]:
        held = figures.get("held_out", {})
        dates = f" Held out is {held['first']} to {held['last']}." if held.get("first") else ""
        remarks.append(f"The held-out quality cannot be measured. {figures['problem']}{dates}")
    emails = emails_asked_for(figures)
    if emails and emails["problem"] and figures["read"]["has_users"]:
        remarks.append(f"The quality of {words.email}s cannot be measured. {emails['problem']}")
    if (page := main_page(figures)) and (verdict := _write_verdict(page.table)):
        remarks.append(f"{page.heading}: {verdict}")
    if figures.get("repeated_share", 0) >= MOSTLY and not figures["include_seen"]:
        remarks.append(
            f"{figures['repeated_share']:.0%} of the held-out pairs are repeats. If a list may "
            f"hold what the {words.user} has had before, train a KNNRidge with --include-seen."
        )
    return remarks


def _write_verdict(table: Figures) -> str | None:
    over_best, label = table["gains"][0], table["rows"][0]["algorithm"]
    if over_best["gain"] < 0:
        verdict = f"a simple rule wins. {label} has a lower top_ndcg than {over_best['over']}"
        return f"{verdict}." if over_best["high"] < 0 else f"{verdict}, which may be chance."
    if close := rules_not_beaten(table):
        return f"{label} is no better than {' and '.join(close)} beyond chance, by top_ndcg."
    return None
