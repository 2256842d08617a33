"""What a backtest has found, and the forms that it can take."""

from __future__ import annotations

import copy
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..._core import files
from ..._core.lazy import pd
from ...ridge._findings import Findings
from .report import write_html
from .summary import Figures, main_page, rules_not_beaten, tables_of
from .text import write_remarks, write_text


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `backtest` has found. Printing it gives the text of the command `train`.

    A notebook shows it as the report of `to_html`.

    >>> from surprise_ext.evaluation import backtest
    >>> from surprise_ext.model_selection import LeaveLastOut
    >>> backtest(model, ratings, LeaveLastOut()).gains.columns.tolist()
    ['table', 'over', 'gain', 'low', 'high']
    """

    _figures: Figures
    _file_mode: int = files.ANY_MODE  # of the data and the features, which limits that of a file
    # Only the report shows these. They hold single customers' purchases, so no model keeps them.
    _illustrations: dict[str, Any] = field(default_factory=dict)
    _failure: str | None = None  # why the job has written no model
    _findings: Findings | None = None  # of the copy's search, on which `train` builds

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that could be measured, each with a row for the model and for each rule.

        Their names are "new items" and "all items" for the emails, "carts", "product pages" and
        "home page".
        """
        tables = tables_of(self._figures).items()
        return {name: pd.DataFrame(table["rows"]) for name, table in tables if "rows" in table}

    @property
    def gains(self) -> pd.DataFrame:
        """The model's lead in NDCG over each rule of each table, with two standard errors."""
        tables = tables_of(self._figures).items()
        rows = [{"table": name} | gain for name, table in tables for gain in table.get("gains", ())]
        return pd.DataFrame(rows, columns=["table", "over", "gain", "low", "high"])

    @property
    def problem(self) -> str | None:
        """Why nothing could be measured, if so."""
        return self._failure or self._figures["problem"]

    @property
    def remarks(self) -> list[str]:
        """What calls for a look at the data or the settings, such as a rule that wins."""
        return write_remarks(self._figures)

    def to_dict(self) -> Figures:
        """Return every figure, as plain values."""
        return copy.deepcopy(self._figures) | {"problem": self.problem}

    def to_json(self, path: Any = None) -> str:
        """Return every figure as JSON. With a path, also write it there."""
        return self._write(json.dumps(self.to_dict(), indent=1) + "\n", path)

    def to_html(self, path: Any = None) -> str:
        """Return the report, a page that needs no network and no script. With a path, write it too.

        It names no customer, but shows what a few have taken. So a new file is no more readable
        than the data and the features.
        """
        text = write_html(self._figures, self._illustrations, self._failure, is_whole_page=True)
        return self._write(text, path)

    def _repr_html_(self) -> str:
        return write_html(self._figures, self._illustrations, self._failure, is_whole_page=False)

    def _write(self, text: str, path: Any) -> str:
        if path is not None:
            files.write_whole(
                path, lambda draft: Path(draft).write_text(text, "utf-8"), self._file_mode
            )
        return text

    def _after_failure(self, cause: str) -> Backtest:
        """Return the backtest of a job that has written no model, so that no monitor trusts it."""
        return replace(self, _failure=f"No model was written. {cause}")

    @property
    def _has_judged_emails(self) -> bool:
        return any(not table["problem"] for table in self._figures["lists"])

    def _doubt(self) -> str | None:
        """Return why the lists that the model will give are not clearly better than the rules'."""
        page = main_page(self._figures)
        if page is None:
            return "the backtest cannot be measured"
        if rules := rules_not_beaten(page.table):
            return f"its top_ndcg does not beat {' and '.join(rules)} by over two standard errors"
        return None

    def __str__(self) -> str:
        return write_text(self._figures)

    def __repr__(self) -> str:
        return "\n".join([str(self), *self.remarks]).strip()
