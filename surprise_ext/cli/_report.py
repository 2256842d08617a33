"""A backtest's report, in words and tables."""

from __future__ import annotations

import sys

from .._core.checks import printable
from .._core.lazy import pd
from ..evaluation._backtest import Report
from ._output import note, show

MOSTLY = 0.3  # of the held-out pairs; with more repeats, lists should be allowed to hold them


def say(line: str = "") -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(printable(line).encode(encoding, "replace").decode(encoding))


def print_report(report: Report) -> None:
    """Print the backtest on stdout. What calls for a look at the data also goes to stderr."""
    if "held_out" in report:
        say(f"Backtest, with {report['split']} held out")
        for label, key in (("Trained on", "trained_on"), ("Held out", "held_out")):
            rows, first, last = report[key].values()
            say(f"{label}: {rows:,} rows" + (f", from {first} to {last}" if first else ""))
        n_known, n_new = report["known_users"], report["new_users"]
        share = n_new / (n_known + n_new)
        say(f"Users there: {n_known:,} known, and {n_new:,} new ({share:.0%}), who are not judged")
    if report["problem"]:
        held = report.get("held_out", {})
        dates = f" Held out is {held['first']} to {held['last']}." if held.get("first") else ""
        note(f"The held-out quality cannot be measured. {report['problem']}{dates}")
    for table in report["lists"]:
        which = "all items" if table["include_seen"] else "new items"
        print_table(f"Lists of {table['n']}, of {which}", "users", table)
    if carts := report["carts"]:
        print_table(f"Lists of {carts['n']} for a cart of three items", "baskets", carts)
    if report.get("repeated_share", 0) >= MOSTLY and not report["include_seen"]:
        note(
            f"{report['repeated_share']:.0%} of the held-out pairs are repeats. If a list may hold "
            "what the customer has had before, train a KNNRidge with --include-seen."
        )


def print_table(heading: str, unit: str, table: Report) -> None:
    if table["problem"]:
        note(f"{heading}: the quality cannot be measured. {table['problem']}")
        return
    say()
    say(f"{heading}, judged on {table['judged']:,} {unit}")
    show(pd.DataFrame(table["rows"]))
    best, label = table["gains"][0], table["rows"][0]["algorithm"]
    say("Gain in top_ndcg over {over}: {gain:+.4f}, from {low:+.4f} to {high:+.4f}".format(**best))
    if items := table.get("most_listed"):
        named = ("{item} ({lists:,} lists, first in {first:,})".format(**item) for item in items)
        say(f"Most listed: {', '.join(named)}")
    sys.stdout.flush()
    if best["gain"] < 0:
        note(f"{heading}: A reference row wins. {label} has a lower top_ndcg than {best['over']}.")
    elif close := not_beaten(table):
        note(f"{heading}: {label} is no better than {' and '.join(close)} beyond chance.")


def not_beaten(table: Report) -> list[str]:
    """Return the rules over which the model's lead may be chance."""
    return [gain["over"] for gain in table["gains"] if not gain["low"] > 0]
