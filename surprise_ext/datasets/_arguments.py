"""The arguments of `load_ratings`, checked."""

from dataclasses import dataclass
from typing import Any

from .._core import checks
from .._data.cleaning import DUPLICATES
from ._roles import Chosen

MAX_EXPANSION = 100
LAYOUTS = ["long", "wide", "lists"]


@dataclass(frozen=True)
class Arguments:
    columns: Chosen | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    layout: str = "long"
    missing: Any = None
    duplicates: str = "mean"
    time_format: str | None = None
    max_expansion: float = MAX_EXPANSION

    def __post_init__(self) -> None:
        sep = self.sep
        if sep is not None and not (isinstance(sep, str) and sep and set(sep).isdisjoint('"\r\n')):
            raise ValueError(
                f"sep={checks.shown(sep)} is not valid: give the text between fields, such as ';'."
            )
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, [".", ","])
        checks.choice("layout", self.layout, LAYOUTS)
        checks.choice("duplicates", self.duplicates, DUPLICATES)
        if self.max_expansion != float("inf"):
            checks.number("max_expansion", self.max_expansion, 1)
        if self.time_format is not None and "%" not in str(self.time_format):
            raise ValueError(
                f"time_format={checks.shown(self.time_format)} is not valid: give a form such as "
                "'%d/%m/%Y %H:%M'."
            )
        if self.missing is not None and self.layout != "wide":
            raise ValueError('missing= is for layout="wide". Give both, or neither.')
        if self.columns is not None and self.layout != "long":
            raise ValueError(f"columns= is not possible with layout={self.layout!r}. Leave it out.")
