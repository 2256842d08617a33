"""The Schema: all that the caller has said of a source, and all that was decided about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._core import checks
from .._core.files import ANY_MODE

DUPLICATES = ["mean", "sum", "last"]
LAYOUTS = ["long", "wide", "lists"]
MAX_EXPANSION = 100
ARGUMENTS = ["columns", "weights", "scale", "duplicates", "sep", "decimal", "encoding", "layout"]
ARGUMENTS += ["missing", "sheet", "time_format", "max_expansion"]


@dataclass(frozen=True)
class Schema:
    """It starts as the loader's arguments. The loader fills in the rest, and a model keeps it."""

    kind: str | None = "ratings"  # or "events"; None leaves it to the columns
    columns: Mapping[str, Any] | None = None  # by role: a name, a position or None
    weights: Mapping[Any, float] | None = None  # the value of each kind of event
    scale: tuple[float, float] | None = None  # if it was declared
    duplicates: str | None = None  # how a pair's ratings become one; by default as Feedback says
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    layout: str = "long"
    missing: Any = None  # what stands for none, one or a list; "" says that nothing does
    sheet: str | int | None = None
    time_format: str | None = None
    max_expansion: float = MAX_EXPANSION
    # For an update: the role that each column of this name had in the fit, or None.
    earlier_roles: Mapping[str, str | None] = field(default_factory=dict)

    # These are decided from a sample.
    format: str = "frame"
    mode: int = ANY_MODE  # the source's permissions, which limit those of a saved model
    separator: str = ""
    header: list[str] = field(default_factory=list)
    places: Mapping[str, int] = field(default_factory=dict)  # the column of each role
    time_doubt: str | None = None  # the question to ask about the time column, once it is needed
    skip: int = 0  # lines of titles and header
    least: int = 0  # fields that a row must have
    width: int = 0  # fields after these must be empty,
    padded: int = 0  # unless the row has this usual length; then a note may stand there
    feedback: str | None = None  # the name of what the values mean; see feedback.py
    is_ordered_by_basket: bool = False  # a log without times, whose baskets are numbered
    split: tuple[str, float] | None = None  # of a training part: the Split that has made it
    is_scale_found: bool = False  # it is the range of the ratings, and so grows with them
    day_form: str | None = None  # such as "%d/%m/%Y"; it settles an update's unclear dates
    batches: tuple[str, ...] = ()  # the last is a digest of the latest update, or of the fit's rows
    deletions: Mapping[str, Any] | None = None  # the fields of a Deletions
    share_of_guests: float | None = None  # among the orders that were read
    n_read: int = 0  # rows of the source
    share_left_out: float | None = None  # of those, guests' aside

    def __post_init__(self) -> None:
        sep = self.sep
        if sep is not None and not (isinstance(sep, str) and sep and set(sep).isdisjoint('"\r\n')):
            raise checks.invalid("sep", sep, "the text between fields, such as ';'")
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, [".", ","])
        if self.duplicates is not None:
            checks.choice("duplicates", self.duplicates, DUPLICATES)
        checks.choice("layout", self.layout, LAYOUTS)
        if self.max_expansion != float("inf"):
            checks.number("max_expansion", self.max_expansion, 1)
        if self.time_format is not None and "%" not in str(self.time_format):
            raise checks.invalid("time_format", self.time_format, "a form such as '%d/%m/%Y %H:%M'")
        if self.columns is not None and self.layout != "long":
            raise ValueError(f"columns= is not possible with layout={self.layout!r}. Leave it out.")

    @property
    def rating_name(self) -> str:
        """The name of the rating column, if it had one."""
        return self.column_name("rating")

    @property
    def has_no_users(self) -> bool:
        """Whether the source names only orders, each of which then stands for a user."""
        return "basket" in self.places and "user" not in self.places

    def column_name(self, role: str) -> str:
        """Return the name of a role's column, or "" if it has none."""
        place = self.places.get(role, len(self.header))
        return self.header[place] if place < len(self.header) else ""

    def roles_by_name(self) -> dict[str, str | None]:
        """Return the `earlier_roles` of an update. A time in doubt or in parts is found afresh."""
        roles: dict[str, str | None] = {} if self.time_doubt else dict.fromkeys(self.header)
        for role in self.places:
            name = self.column_name(role)
            if role in ("year", "month", "day", "clock"):
                roles.pop(name, None)
            elif role not in ("time", "date"):
                roles[name] = role
            elif not self.time_doubt:
                roles[name] = "time"
        return {name: role for name, role in roles.items() if self.header.count(name) == 1}
