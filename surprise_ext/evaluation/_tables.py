"""The results table of a paper."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import groupby
from typing import Any, NamedTuple

from .._core import checks
from .._core.checks import printable
from .._core.lazy import pd
from .._core.tuples import encode
from ._comparison import METRICS, several
from ._significance import has_several_ks, paired_over, parts_of
from ._styles import STYLES, Style, printed_width, tabular, tex_row

STAR_LEVELS = (0.05, 0.01, 0.001)
CHARACTER_POINTS = 4.25  # the width of a digit in \footnotesize
PAGE_WIDTH = 107  # characters in 6.3 inches, which is the width of the figures too
GAP = 2  # characters between two columns
LABEL_WIDTH = 29  # longer labels go on in a further line, if the columns need the room


class Column(NamedTuple):
    """One metric on one data set, or at one sparsity. All text is escaped."""

    group: str
    title: str
    cells: list[str]


def results_table(
    rows: pd.DataFrame,
    metrics: str | Iterable[str],
    against: Hashable | None = None,
    format: str = "latex",
    *,
    digits: int = 4,
    maths: bool = False,
) -> str:
    """Return a paper's table: a row for each algorithm, and a column for each data set and metric.

    A cell is the mean ± the standard deviation over the folds. With rows by user, it is the mean
    over the users, and is headed "per user". The best of a column is bold, and the second is
    underlined. A LaTeX table is at most 6.3 inches wide, which holds four columns of four digits.
    Further columns go on in a block below.

    Args:
        rows: Those of `study` or `compare`, with `by="fold"` or `by="user"`; or those of `sweep`,
            which give a column for each sparsity.
        metrics: Columns of the rows, such as ["rmse", "top_ndcg"].
        against: An algorithm's label. One, two or three stars then mark a difference from it,
            either way, at p < 0.05, 0.01 or 0.001. The test is that of `paired_test`, over folds
            or users as the rows are. A key to the stars stands below the table.
        format: "latex", which needs no package, or "markdown". Labels are escaped.
        digits: After the point.
        maths: Keep $...$ in the labels of algorithms and data sets as maths. The rest of a label is
            still escaped.

    Raises:
        ValueError: If the rows are averaged already, a metric or `against` is not among them, or
            there is only one fold to test by.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import results_table, study
    >>> rows = study({"k-NN": model, "baseline": BaselineOnly()}, {"films": ratings}, 3, by="fold")
    >>> print(results_table(rows, ["mae"], format="markdown", digits=1))
    | Algorithm | films: MAE |
    | --- | ---: |
    | k-NN | <ins>1.2</ins> ± 0.6 |
    | baseline | **1.0** ± 0.4 |
    """
    style = STYLES[checks.choice("format", format, STYLES)]
    digits = checks.whole_number("digits", digits, 0)
    is_frame = isinstance(rows, pd.DataFrame) and len(rows) and "algorithm" in rows
    if not (is_frame and {"fold", "seed"} & set(rows.columns) and "item" not in rows):
        raise ValueError(
            "results_table needs the rows of sweep, or of study or compare with by='fold' or "
            "by='user'."
        )
    present = [name for name in METRICS if name in rows]
    metrics = [checks.choice("metrics", name, present) for name in several("metrics", metrics)]
    if against is not None and against not in (labels := rows["algorithm"].unique().tolist()):
        raise checks.invalid("against", against, f"one of {checks.shown(labels)}")

    entrants, columns = list(dict.fromkeys(_entrants(rows))), []
    n_ks = Counter(label for label, k in entrants if k)
    names = [
        printable(f"{label} (k={k:g})" if k and n_ks[label] > 1 else f"{label}")
        for label, k in entrants
    ]
    for keys, own in parts_of(rows):
        parts = (
            f"{100 * key:.4g}% sparse" if name == "sparsity" else str(key)
            for name, key in keys.items()
        )
        group = style.label(printable(", ".join(parts)), maths)
        for metric in metrics:
            title = METRICS[metric].title + (" per user" if "user" in rows else "")
            cells = _cells(own, metric, against, style, digits)
            columns.append(Column(group, title, [cells.get(one, "-") for one in entrants]))
    key = "" if against is None else _key_to_stars(rows, against, style, maths)
    if format == "latex":
        return _in_blocks(names, columns, key, maths, cell_width=2 * digits + 11)
    headings = [f"{group}: {title}" if group else title for group, title, _ in columns]
    labels = [style.label(name, maths) for name in names]
    body = zip(labels, *(column.cells for column in columns), strict=True)
    table = style.table(
        [["Algorithm", *headings], *map(list, body)], [False] + [True] * len(columns)
    )
    return f"{table}\n{key}\n" if key else table


def _key_to_stars(rows: pd.DataFrame, against: Hashable, style: Style, maths: bool) -> str:
    levels = (
        f"{style.stars(n)} p {style.escaped('<')} {level}" for n, level in enumerate(STAR_LEVELS, 1)
    )
    other = style.label(printable(str(against)), maths)
    if has_several_ks(rows, against):
        other += " at the same k"
        if rows["k"].isna().any():
            other += ", or at every k for an algorithm without one"
    return f"Differs from {other}: {', '.join(levels)}."


def _in_blocks(
    names: list[str], columns: list[Column], key: str, maths: bool, cell_width: int
) -> str:
    """Return one LaTeX table, with as many columns side by side as fit the page."""
    cell_width = max(cell_width, *(len(column.title) + GAP for column in columns))
    label_width = max(printed_width(name, maths) for name in names)
    most = max(1, (PAGE_WIDTH - GAP - min(label_width, LABEL_WIDTH)) // cell_width)
    blocks: list[list[Column]] = [[]]
    for _, members in groupby(columns, lambda column: column.group):
        group = list(members)
        for part in (group[first : first + most] for first in range(0, len(group), most)):
            if len(blocks[-1]) + len(part) > most:
                blocks.append([])
            blocks[-1] += part
    lines, width = [], max(map(len, blocks))
    labels, label_column = [STYLES["latex"].label(name, maths) for name in names], "l"
    room = max(LABEL_WIDTH, PAGE_WIDTH - GAP - width * cell_width)
    if label_width > room:
        labels = [rf"\raggedright {label}" for label in labels]
        label_column = f"p{{{room * CHARACTER_POINTS:.0f}pt}}"
    for block in blocks:
        if block[0].group:
            groups = groupby(column.group for column in block)
            spans = [rf"\multicolumn{{{len(list(same))}}}{{c}}{{{name}}}" for name, same in groups]
            lines.append(tex_row(["", *spans]))
        lines += [tex_row(["Algorithm", *(column.title for column in block)]), r"\hline"]
        lines += [
            tex_row(list(row)) for row in zip(labels, *(one.cells for one in block), strict=True)
        ]
        lines.append(r"\hline")
    if key:
        lines.append(tex_row([rf"\multicolumn{{{width + 1}}}{{p{{0.9\linewidth}}}}{{{key}}}"]))
    return (
        "{\\footnotesize\\setlength{\\tabcolsep}{4pt}%\n"
        + tabular(label_column + "r" * width, lines)
        + "}\n"
    )


def _entrants(rows: pd.DataFrame) -> list[tuple[Any, float]]:
    """Return each row's algorithm and k; 0 for none."""
    ks = rows["k"].fillna(0).tolist() if "k" in rows else [0] * len(rows)
    return list(zip(rows["algorithm"].tolist(), ks, strict=True))


def _cells(
    rows: pd.DataFrame, metric: str, against: Hashable | None, style: Style, digits: int
) -> dict[Any, str]:
    """Return one column's text by (algorithm, k), for those that have a value."""
    rows, unit = rows[rows[metric].notna()], "user" if "user" in rows else "fold"
    code_of: dict[Any, int] = {}
    codes = encode(_entrants(rows), code_of)
    by_fold, by_unit = (
        rows.groupby([codes, name], sort=False)[metric].mean().groupby(level=0)
        for name in ("fold", unit)
    )
    means, spreads = by_unit.mean().round(digits).tolist(), by_fold.std(ddof=0).tolist()
    ranked = sorted(set(means), reverse=not METRICS[metric].lower_is_better)
    emphasis = dict(zip(ranked, (style.best, style.second), strict=False))

    stars: dict[Any, int] = {}
    if against in (labels := rows["algorithm"].unique().tolist()) and len(labels) > 1:
        tests = paired_over(unit, rows, metric, against)
        for (label, k), p_value in zip(_entrants(tests), tests["p_value"], strict=True):
            # An algorithm without a k must differ at every k of the other.
            entrant = (label, k) if (label, k) in code_of else (label, 0)
            n_stars = sum(p_value < level for level in STAR_LEVELS)
            stars[entrant] = min(n_stars, stars.get(entrant, n_stars))

    cells = {}
    for entrant, mean, spread, n_folds in zip(code_of, means, spreads, by_fold.size(), strict=True):
        cells[entrant] = emphasis.get(mean, "%s") % f"{mean:.{digits}f}"
        if n_folds > 1:
            cells[entrant] += f" {style.plus_minus} {spread:.{digits}f}"
        if stars.get(entrant):
            cells[entrant] += style.stars(stars[entrant])
    return cells
