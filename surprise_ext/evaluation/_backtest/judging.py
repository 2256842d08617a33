"""Running a backtest: split the data, fit a copy of the model, and judge each page."""

from __future__ import annotations

import copy
from typing import Any

from ..._core import checks, files
from ..._data.feedback import AUTO
from ..._data.schema import Schema
from ..._data.titles import titles_of
from ..._judging.fold import Fold, NothingRelevantError
from ..._judging.plan import USUAL_TOP_N, Plan
from ..._judging.runs import Job, Run
from ..._model.adapter import Model
from ...datasets._load import as_dataset
from ...model_selection._folds import folds_of, splitter_for
from ...model_selection.split import StrayDateError
from ...ridge import KNNRidge
from . import examples, extent, pages
from .result import Backtest
from .summary import Figures


def backtest(
    model: Any,
    data: Any,
    cv: Any = None,
    n: int = USUAL_TOP_N,
    *,
    threshold: float | str | None = AUTO,
    random_state: int = 0,
) -> Backtest:
    """Judge a model's lists beside the simple rules, as the command `train` does.

    A copy is tuned and fitted to the earlier data, and the model itself stays as it is. It is
    judged on emails and, where the data and the model have them, on the cart, the product page and
    the home page.

    Args:
        model: Any algorithm. One with `include_seen` is judged on repeats too.
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        cv: A splitter, of which the first fold is used. By default the split suits the data, and
            goes by time wherever there are times; see docs/metrics.md.
        n: The length of the lists.
        threshold: The least rating of a hit, as in `cross_validate`.
        random_state: Decides a random split, and seeds a model that has no seed.

    Returns:
        A `Backtest`. If the data is too small to judge by, its `problem` says so.

    Raises:
        ValueError: For a bad argument, or a given `cv` that cannot split this data.

    >>> from surprise_ext.evaluation import backtest
    >>> from surprise_ext.model_selection import LeaveLastOut
    >>> result = backtest(model, ratings, LeaveLastOut(), n=2)
    >>> result.tables["new items"].algorithm.tolist()
    ['KNNBasic', 'most_popular', 'lately_popular']
    """
    checks.algorithms("model", {"model": model})
    include_seen = getattr(model, "include_seen", False)
    plan = Plan(threshold, include_seen, checks.whole_number("n", n, 1), is_for_serving=True)
    data = as_dataset(data)
    splitter = splitter_for(cv, data, random_state, plan, n_folds=1)
    figures: Figures = {
        "model": type(model).__name__,
        "problem": None,
        "split": None,
        "include_seen": include_seen,
        "lists": [],
        "carts": None,
        "product_pages": None,
        "home_page": None,
        "not_judged": {},
    }
    mode = getattr(data, "_schema", Schema()).mode & _most_open_mode(model)
    try:
        fold = folds_of(splitter, data).first
    except ValueError as error:
        if cv is not None and not isinstance(error, StrayDateError):
            raise
        return Backtest(figures | {"problem": str(error)}, mode)
    if not len(fold.train):
        return Backtest(figures | {"problem": "There are too few rows to hold some out."}, mode)

    figures["split"] = extent.name_split(splitter, fold)
    plan = plan.resolved(fold.train)
    figures["threshold"] = None if plan.threshold is None else float(plan.threshold)
    figures["read"] = extent.describe_reading(data, fold, plan.threshold)
    figures |= extent.describe(fold)
    judged = _judge(model, fold, plan, titles_of(data), random_state)
    illustrations = judged._illustrations | {"timeline": extent.count_over_time(fold)}
    mode &= judged._file_mode
    return Backtest(figures | judged._figures, mode, illustrations, _findings=judged._findings)


def _most_open_mode(algo: Any) -> int:
    return algo._most_open_mode_() if isinstance(algo, Model) else files.ANY_MODE


def _judge(algo: Any, fold: Fold, plan: Plan, titles: dict[Any, str], seed: int) -> Backtest:
    """Fit a copy to the fold, and return the part of the backtest that needs it."""
    shop = pages.Shop(fold, plan.top_n or USUAL_TOP_N)
    too_few_users = extent.explain_too_few_users(fold)
    if too_few_users and not shop.has_enough_orders:
        return Backtest({"problem": too_few_users})
    if too_few_users and isinstance(algo, KNNRidge):
        algo = copy.copy(algo)
        algo.cv = None  # its own split would find as few users to tune by

    def judge_run(run: Run) -> Backtest:
        known_titles = titles
        if pages.is_fitted_recommender(run.algo):
            run.algo._take_titles_(titles)  # as `train` does; they fill product pages
            known_titles = titles | run.algo.titles_
        figures = pages.judge_pages(run, shop)
        illustrations = {"products": examples.show_products(run, known_titles)}
        if too_few_users:
            figures["lists"] = [pages.describe_unjudged_emails(plan, too_few_users)]
        else:
            figures["lists"] = pages.judge_emails(run, plan, known_titles)
            illustrations["customers"] = examples.show_customers(run, plan, known_titles)
        problems = [table["problem"] for table in figures["lists"]]
        if all(problems) and len(figures["not_judged"]) == len(pages.OTHER_PAGES):
            figures |= {"problem": problems[-1], "lists": []}
        findings = run.algo._fit_.findings if type(run.algo) is KNNRidge else None
        return Backtest(figures, _most_open_mode(run.algo), illustrations, _findings=findings)

    try:
        return Job(algo, fold, on_a_copy=True, seed=seed).run(judge_run).scores[0]
    except NothingRelevantError as error:
        return Backtest({"problem": str(error)})
