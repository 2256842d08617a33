"""A backtest's figures, in words and tables."""

from __future__ import annotations

from typing import Any

from .._core.checks import printable
from .._core.lazy import pd
from ._styles import as_aligned_text

MOSTLY = 0.3  # of the held-out pairs; with more repeats, lists should be allowed to hold them

Figures = dict[str, Any]


def tables_of(figures: Figures) -> dict[str, Figures]:
    """Return each table by its name: "new items", "all items" or "carts"."""
    tables = {
        "all items" if table["include_seen"] else "new items": table for table in figures["lists"]
    }
    if figures["carts"]:
        tables["carts"] = figures["carts"]
    return tables


def _heading(name: str, table: Figures) -> str:
    if name == "carts":
        return f"Lists of {table['n']} for a cart of three items"
    return f"Lists of {table['n']}, of {name}"


def write_text(figures: Figures) -> str:
    """Return what was held out, and every table that could be measured."""
    paragraphs = [_write_extent(figures)] if "held_out" in figures else []
    for name, table in tables_of(figures).items():
        if not table["problem"]:
            unit = "baskets" if name == "carts" else figures["judged_as"]
            paragraphs.append(_write_table(_heading(name, table), unit, table))
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)


def _write_extent(figures: Figures) -> list[str]:
    lines = [f"Backtest, with {figures['split']} held out"]
    for label, key in (("Trained on", "trained_on"), ("Held out", "held_out")):
        extent = figures[key]
        dates = f", from {extent['first']} to {extent['last']}" if extent["first"] else ""
        lines.append(f"{label}: {extent['rows']:,} rows{dates}")
    n_known, n_new = figures["known_users"], figures["new_users"]
    users = f"Users there: {n_known:,} known, and {n_new:,} new ({n_new / (n_known + n_new):.0%})"
    if figures["judged_as"] == "visitors":
        return [*lines, f"{users}, whose last event is sought from their earlier ones"]
    return [*lines, f"{users}, who are not judged"]


def _write_table(heading: str, unit: str, table: Figures) -> list[str]:
    lines = [f"{heading}, judged on {table['judged']:,} {unit}"]
    lines += as_aligned_text(pd.DataFrame(table["rows"]))
    gain = "Gain in top_ndcg over {over}: {gain:+.4f}, from {low:+.4f} to {high:+.4f}"
    lines.append(gain.format(**table["gains"][0]))
    if items := table.get("most_listed"):
        named = ("{item} ({lists:,} lists, first in {first:,})".format(**item) for item in items)
        lines.append(f"Most listed: {', '.join(named)}")
    return lines


def write_remarks(figures: Figures) -> list[str]:
    """Return what calls for a look at the data, or at the settings."""
    remarks = []
    if figures["problem"]:
        held = figures.get("held_out", {})
        dates = f" Held out is {held['first']} to {held['last']}." if held.get("first") else ""
        remarks.append(f"The held-out quality cannot be measured. {figures['problem']}{dates}")
    for name, table in tables_of(figures).items():
        if verdict := _write_verdict(table):
            remarks.append(f"{_heading(name, table)}: {verdict}")
    if figures.get("repeated_share", 0) >= MOSTLY and not figures["include_seen"]:
        remarks.append(
            f"{figures['repeated_share']:.0%} of the held-out pairs are repeats. If a list may "
            "hold what the customer has had before, train a KNNRidge with --include-seen."
        )
    return remarks


def _write_verdict(table: Figures) -> str | None:
    if table["problem"]:
        return f"the quality cannot be measured. {table['problem']}"
    over_best, label = table["gains"][0], table["rows"][0]["algorithm"]
    if over_best["gain"] < 0:
        verdict = f"A reference row wins. {label} has a lower top_ndcg than {over_best['over']}"
        return f"{verdict}." if over_best["high"] < 0 else f"{verdict}, which may be chance."
    if close := rules_not_beaten(table):
        return f"{label} is no better than {' and '.join(close)} beyond chance."
    return None


def rules_not_beaten(table: Figures) -> list[str]:
    """Return the rules over which the model's lead may be chance."""
    return [gain["over"] for gain in table["gains"] if not gain["low"] > 0]
