"""A backtest for the browser: one page, which `report.html` sets out."""

from __future__ import annotations

from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

from ..._core.checks import printable
from . import charts, summary
from .summary import Figures
from .words import words_of

if TYPE_CHECKING:
    import jinja2

LONGEST_TITLE = 100  # characters
KEPT_END = 30  # of a longer title, since a size or a volume often stands there


def write_html(
    figures: Figures, illustrations: dict[str, Any], failure: str | None, is_whole_page: bool
) -> str:
    """Return the report as a document, or as an element for a notebook."""
    pages, timeline = summary.pages_of(figures), illustrations.get("timeline")
    main, full_share = summary.main_page(figures), charts.pick_full_share(pages)
    words = words_of(figures)
    return _load_template().render(
        is_whole_page=is_whole_page,
        figures=figures,
        failure=failure,
        words=words,
        basis=summary.write_basis(figures),
        answer=summary.write_answer(figures),
        pages=[(page, charts.lay_out_bars(page, full_share, words)) for page in pages],
        full_share=full_share,
        not_judged=_list_pages_not_judged(figures),
        timeline=charts.lay_out_timeline(timeline) if timeline else None,
        customers=illustrations.get("customers"),
        products=illustrations.get("products"),
        emails=main if main and main.is_email else None,
    )


def _list_pages_not_judged(figures: Figures) -> list[tuple[str, str]]:
    """Return the heading of each page that has no chart, and the reason."""
    emails, reasons = summary.emails_asked_for(figures), figures["not_judged"]
    words = words_of(figures)
    pages = [(words.emails, emails["problem"])] if emails and emails["problem"] else []
    return pages + [
        (summary.name_basket_page(name, words), reasons[key])
        for name, key in summary.BASKET_PAGES.items()
        if key in reasons
    ]


@cache
def _load_template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        per_hundred=summary.per_hundred,
        rank_items=summary.rank_items,
        printable=printable,
        as_date=_write_date,
        as_title=_shorten_title,
        number="{:,}".format,
        percent="{:.2f}%".format,
    )
    environment.globals.update(count=summary.count)
    return environment.get_template("report.html")


def _write_date(moment: str) -> str:
    """Return "2024-03-01 09:12:00" as "1 Mar 2024", which no line break parts."""
    day = date.fromisoformat(moment[:10])
    return f"{day.day} {day:%b %Y}".replace(" ", "\N{NO-BREAK SPACE}")


def _shorten_title(title: str) -> str:
    if len(title) > LONGEST_TITLE:
        title = f"{title[: LONGEST_TITLE - KEPT_END]}…{title[-KEPT_END:]}"
    return printable(title)
