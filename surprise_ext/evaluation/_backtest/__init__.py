"""The backtest: one model beside the simple rules, on data that it never saw.

`judging` runs it, with `extent` for the data, `pages` for the figures and `examples` for what the
lists look like. All of them give plain values, which a `Backtest` holds. `summary` reads those as a
person would, in the `words` that suit the data, and `text` and `report` set that out for a terminal
and for a browser.
"""

from .judging import backtest
from .result import Backtest

__all__ = ["Backtest", "backtest"]
