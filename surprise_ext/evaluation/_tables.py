"""Tables as LaTeX or Markdown, and the results table of a paper."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, NamedTuple

from .._core import checks
from .._core.checks import printable
from .._core.lazy import pd
from .._core.tuples import encode
from ._comparison import METRICS, several
from ._significance import paired_over, refuse_repeated_rows

_TEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # snake_case is none
STAR_LEVELS = (0.05, 0.01, 0.001)


class Style(NamedTuple):
    """How one format writes text, emphasis and a table."""

    escaped: Callable[[str], str]
    # It takes escaped rows, and which columns are numbers.
    table: Callable[[list[list[str]], list[bool]], str]
    best: str
    second: str
    plus_minus: str
    stars: Callable[[int], str]


def _tabular(rows: list[list[str]], is_number: list[bool]) -> str:
    """Return a plain `tabular`, which needs no package."""
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{{''.join('lr'[right] for right in is_number)}}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _pipes(rows: list[list[str]], is_number: list[bool]) -> str:
    rows = [rows[0], ["---:" if right else "---" for right in is_number], *rows[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


STYLES = {
    "latex": Style(
        lambda text: text.translate(str.maketrans(_TEX)),
        _tabular,
        r"\textbf{%s}",
        r"\underline{%s}",
        r"$\pm$",
        lambda n: f"$^{{{'*' * n}}}$",
    ),
    "markdown": Style(
        partial(_MARKUP.sub, r"\\\g<0>"), _pipes, "**%s**", "<u>%s</u>", "±", lambda n: r"\*" * n
    ),
}


def results_table(
    rows: pd.DataFrame,
    metrics: str | Iterable[str],
    against: Hashable | None = None,
    format: str = "latex",
    *,
    digits: int = 4,
) -> str:
    """Return a paper's table: a row for each algorithm, and a column for each data set and metric.

    A cell is the mean ± the standard deviation over the folds. The best of a column is bold, and
    the second is underlined.

    Args:
        rows: Those of `study` or `compare`, with `by="fold"` or `by="user"`.
        metrics: Columns of the rows, such as ["rmse", "top_ndcg"].
        against: An algorithm's label. One, two or three stars then mark a difference from it,
            either way, at p < 0.05, 0.01 or 0.001. The t-test pairs folds or users, as the rows
            are, with Holm's correction in each column.
        format: "latex", which needs no package, or "markdown". Labels are escaped.
        digits: After the point.

    Raises:
        ValueError: If the rows are averaged already, or a metric or `against` is not among them.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import results_table, study
    >>> rows = study({"k-NN": model, "baseline": BaselineOnly()}, {"films": ratings}, 3, by="fold")
    >>> print(results_table(rows, ["mae"], format="markdown", digits=1))
    | Algorithm | films: MAE |
    | --- | ---: |
    | k-NN | <u>1.2</u> ± 0.6 |
    | baseline | **1.0** ± 0.4 |
    """
    style = STYLES[checks.choice("format", format, STYLES)]
    digits = checks.whole_number("digits", digits, 0)
    if not (
        isinstance(rows, pd.DataFrame)
        and {"algorithm", "fold"} <= set(rows.columns)
        and "item" not in rows
        and len(rows)
    ):
        raise ValueError(
            "results_table needs the rows of study or compare with by='fold' or by='user'."
        )
    metrics = [
        checks.choice("metrics", name, [name for name in METRICS if name in rows])
        for name in several("metrics", metrics)
    ]
    refuse_repeated_rows(rows)
    if against is not None and against not in rows["algorithm"].tolist():
        raise ValueError(
            f"against={checks.shown(against)} is not valid: give one of "
            f"{checks.shown(rows['algorithm'].unique().tolist())}."
        )

    entrants = list(dict.fromkeys(_entrants(rows)))
    names = [f"{label}" + f" (k={k:g})" * bool(k) for label, k in entrants]
    columns = [["Algorithm", *(style.escaped(printable(name)) for name in names)]]
    for dataset, own in (
        rows.groupby("dataset", sort=False) if "dataset" in rows else [(None, rows)]
    ):
        for metric in metrics:
            title = (
                METRICS[metric].title
                if dataset is None
                else f"{dataset!s}: {METRICS[metric].title}"
            )
            cells = _cells(own, metric, against, style, digits)
            columns.append(
                [
                    style.escaped(printable(title)),
                    *(cells.get(entrant, "-") for entrant in entrants),
                ]
            )
    return style.table(
        [list(row) for row in zip(*columns, strict=True)], [False] + [True] * (len(columns) - 1)
    )


def _entrants(rows: pd.DataFrame) -> list[tuple[Any, float]]:
    """Return each row's algorithm and k; 0 for none."""
    ks = rows["k"].fillna(0).tolist() if "k" in rows else [0] * len(rows)
    return list(zip(rows["algorithm"].tolist(), ks, strict=True))


def _cells(
    rows: pd.DataFrame, metric: str, against: Hashable | None, style: Style, digits: int
) -> dict[Any, str]:
    """Return one column's text by (algorithm, k), for those that have a value."""
    rows = rows[rows[metric].notna()]
    code_of: dict[Any, int] = {}
    by_fold = (
        rows.groupby([encode(_entrants(rows), code_of), "fold"])[metric].mean().groupby(level=0)
    )
    means, spreads = by_fold.mean().round(digits).tolist(), by_fold.std(ddof=0).tolist()
    ranked = sorted(set(means), reverse=not METRICS[metric].lower_is_better)

    stars: dict[Any, int] = {}
    if (
        against is not None
        and against in rows["algorithm"].tolist()
        and rows["algorithm"].nunique() > 1
    ):
        tests = paired_over("user" if "user" in rows else "fold", rows, metric, against)
        for (label, k), p_value in zip(_entrants(tests), tests["p_value"], strict=True):
            # An algorithm without a k must differ at every k of the other.
            entrant = (label, k) if (label, k) in code_of else (label, 0)
            stars[entrant] = min(
                sum(p_value < level for level in STAR_LEVELS), stars.get(entrant, 3)
            )

    cells = {}
    for entrant, mean, spread, n_folds in zip(code_of, means, spreads, by_fold.size(), strict=True):
        text = (
            dict(zip(ranked, (style.best, style.second), strict=False)).get(mean, "%s")
            % f"{mean:.{digits}f}"
        )
        text += f" {style.plus_minus} {spread:.{digits}f}" * (n_folds > 1)
        cells[entrant] = text + (style.stars(stars[entrant]) if stars.get(entrant) else "")
    return cells
