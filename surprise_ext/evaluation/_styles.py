"""How text and tables are written as LaTeX, as Markdown or for a terminal."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from .._core.checks import printable
from .._core.lazy import pd

_TEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
}
_MATH = {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "±": r"\pm", "∞": r"\infty"}
_MATH |= {"\xd7": r"\times", "·": r"\cdot", "→": r"\to", "\u2212": "-", "²": "^2", "µ": r"\mu"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
# What pdflatex can set without a package: these letters, and these accents on a plain one.
_LETTERS = re.compile("[a-zA-Z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæœøłÆŒØŁ\u2013—]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # snake_case is none

_FORMULA = re.compile(r"(?<!\\)\$((?:\\.|[^$\\])+)\$")


class Part(NamedTuple):
    """A stretch of a label."""

    text: str
    is_maths: bool


def split_maths(label: str, maths: bool) -> list[Part]:
    r"""Return a label's text and formulas. With `maths`, $...$ is a formula and \$ a dollar."""
    if not maths:
        return [Part(label, False)]
    return [
        Part(text, True) if place % 2 else Part(text.replace(r"\$", "$"), False)
        for place, text in enumerate(_FORMULA.split(label))
    ]


def printed_width(label: str, maths: bool) -> int:
    """Return about how many characters wide a label is once its formulas are set."""
    width = 0
    for text, is_maths in split_maths(label, maths):
        if is_maths:
            text = re.sub(r"\\[a-zA-Z]+(?=\{)", "", text)  # such as \mathrm, which prints nothing
            text = re.sub(r"\\[a-zA-Z]+|\\.", "x", text)  # one symbol
            text = re.sub(r"[{}^_\s]", "", text)
            text = re.sub(r"[=<>+]", "xxx", text)  # a wide sign, with space on both sides
        width += len(text)
    return width


class Style(NamedTuple):
    """How one format writes text, emphasis and a table."""

    escaped: Callable[[str], str]
    # It takes the escaped header, the escaped rows, and which columns are numbers.
    table_lines: Callable[[list[str], Iterable[list[str]], list[bool]], Iterator[str]]
    best: str
    second: str
    plus_minus: str
    stars: Callable[[int], str]
    formula: Callable[[str], str]  # it takes what stands between two dollar signs

    def table(self, rows: list[list[str]], is_number: list[bool]) -> str:
        """Return a table of escaped rows, of which the first is the header."""
        return "".join(f"{line}\n" for line in self.table_lines(rows[0], rows[1:], is_number))

    def label(self, text: str, maths: bool) -> str:
        """Return a user's label, escaped. With `maths`, its formulas are kept."""
        return "".join(
            self.formula(part.text) if part.is_maths else self.escaped(part.text)
            for part in split_maths(text, maths)
        )


def _in_tex(char: str) -> str:
    """Return a character so that pdflatex compiles it. One that it lacks is given by number."""
    if char.isascii():
        return _TEX.get(char, char)
    if char in _GREEK:
        name = unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if char.isupper() else name.lower()}$"
    if char in _MATH:
        return f"${_MATH[char]}$"
    is_set = char < "\u017f" and _LETTERS.fullmatch(unicodedata.normalize("NFD", char))
    return char if is_set or _LETTERS.fullmatch(char) else f"{{[}}U+{ord(char):04X}]"


def _tex_formula(source: str) -> str:
    """Return a formula as it is, but for what would end a cell or stop pdflatex."""
    source = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", source)
    chars = (char if char.isascii() else _in_tex(char).strip("$") + " " for char in source)
    return f"${''.join(chars)}$"


def _markdown_formula(source: str) -> str:
    """Return a formula without the bars that would end a cell."""
    return "$" + source.replace(r"\|", r"\Vert{}").replace("|", r"\vert{}") + "$"


def _tabular_lines(columns: str, lines: Iterable[str]) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{columns}}}"
    yield r"\hline"
    yield from lines
    yield r"\end{tabular}"


def tabular(columns: str, lines: list[str]) -> str:
    """Return a plain `tabular`, which needs no package."""
    return "".join(f"{line}\n" for line in _tabular_lines(columns, lines))


def tex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tex_lines(
    header: list[str], rows: Iterable[list[str]], is_number: list[bool]
) -> Iterator[str]:
    columns = "".join("r" if right else "l" for right in is_number)
    lines = chain([tex_row(header), r"\hline"], map(tex_row, rows), [r"\hline"])
    return _tabular_lines(columns, lines)


def _markdown_lines(
    header: list[str], rows: Iterable[list[str]], is_number: list[bool]
) -> Iterator[str]:
    rule = ["---:" if right else "---" for right in is_number]
    return (f"| {' | '.join(row)} |" for row in chain([header, rule], rows))


STYLES = {
    "latex": Style(
        escaped=lambda text: "".join(map(_in_tex, unicodedata.normalize("NFC", text))),
        table_lines=_tex_lines,
        best=r"\textbf{%s}",
        second=r"\underline{%s}",
        plus_minus=r"$\pm$",
        stars=lambda n: f"$^{{{'*' * n}}}$",
        formula=_tex_formula,
    ),
    "markdown": Style(
        escaped=partial(_MARKUP.sub, r"\\\g<0>"),
        table_lines=_markdown_lines,
        best="**%s**",
        second="<ins>%s</ins>",
        plus_minus="±",
        stars=lambda n: r"\*" * n,
        formula=_markdown_formula,
    ),
}


def cells(frame: pd.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """Return the header and the rows as text, and which columns hold numbers."""
    values = [tuple(frame.columns), *frame.itertuples(index=False, name=None)]
    rows = [list(map(_cell, row)) for row in values]
    return rows, [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]


def _cell(value: Any) -> str:
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 5e-5 else f"{value:.1e}"
    return printable(str(value))


def as_aligned_text(frame: pd.DataFrame) -> list[str]:
    """Return the lines of a table, with text flush left and numbers flush right."""
    rows, is_number = cells(frame)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [str.rjust if right else str.ljust for right in is_number]
    return [
        "  ".join(
            align(cell, width) for cell, align, width in zip(row, aligns, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
