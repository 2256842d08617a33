"""One function for each command."""

import contextlib
import io
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from surprise import AlgoBase, Dataset

from .. import evaluation, knns
from .._core import checks
from .._core.parallel import progress_bar
from .._measures.registry import MEASURES, known_name
from ..auto import KNNAuto
from ._inputs import describe, find_item, read_data, read_titles
from ._output import check_destination, note, save, show

AUTO = "KNNAuto"
COMPARED = [
    "msd",
    "cosine",
    "pearson",
    "pearson_baseline",
    "ratio_sparse",
    "adjusted_cosine",
    "jaccard",
    "variance_weighted_pearson",
    AUTO,
]
# The ratio paper's five measures, each with the k that it found best.
PAPER_KS = {"ratio_sparse": 20, "pearson": 20, "jaccard": 10, "cjacmd": 50, "tmj": 20}
REASONS = 3  # shown for each recommendation


def compare(args: Namespace) -> None:
    algos = _algorithms(args, {})
    data = _start(args)
    threshold, top_threshold = _thresholds(data) if args.threshold is None else [args.threshold] * 2
    table = evaluation.compare(
        algos,
        data,
        args.folds,
        args.jobs,
        args.seed,
        threshold=threshold,
        top_n=args.top_n,
        top_threshold=top_threshold,
        verbose=True,
    )
    describe(args, data)
    note(f"{_setting(args)}, mean of {args.folds} folds")
    _deliver(args, table, table[[name for name in table.columns if not name.endswith("_std")]])


def sparsity(args: Namespace) -> None:
    algos = _algorithms(args, PAPER_KS)
    if args.plot:
        check_destination(args.plot, args.data, args.output)
        figure = checks.import_extra("matplotlib.figure", "plot").Figure(
            (7, 4.2), layout="constrained"
        )
        suffix = Path(args.plot).suffix.lower()
        formats = [f".{name}" for name in figure.canvas.get_supported_filetypes()]
        checks.choice("The ending of --plot", suffix, formats)
    data = _start(args)
    runs = evaluation.sweep(
        algos, data, args.sparsities, seeds=args.seeds, n_jobs=args.jobs, verbose=True
    )
    describe(args, data)
    note(f"{args.metric.upper()} of {_setting(args)}, mean of {args.seeds} seed(s)")
    if args.plot:
        evaluation.plot_sweep(runs, args.metric, figure.subplots())
        figure.savefig(args.plot, dpi=150)
    means = runs.pivot_table(args.metric, "sparsity", "algorithm", sort=False)
    _deliver(args, runs, means.rename(index=lambda level: f"{100 * level:g}%").reset_index())


def recommend(args: Namespace) -> None:
    storage = "on_demand" if args.score == "sum" else "auto"  # a sum reads each row only once
    algo = _knn(args, args.measure, 40, user_based=not args.item_based, storage=storage)
    data, titles = _start(args), read_titles(args)
    if not args.all and all(row[0] != args.user for row in data.raw_ratings):
        raise ValueError(
            f"The user {args.user!r} has no ratings in the data. Give an id as it is written "
            f"there, such as {data.raw_ratings[0][0]!r}."
        )
    describe(args, data)
    _fit(algo, data)
    lists = algo.recommend_all(args.n, None if args.all else [args.user], args.score)
    if lists.empty:
        note("There is nothing to recommend: no neighbour has rated an item that is still unseen.")
    table = _with_titles(lists, "item", titles)
    if args.explain:
        table = _with_reasons(algo, table, args, titles)
    _deliver(args, table if args.all else table.drop(columns="user"))


def similar(args: Namespace) -> None:
    algo = _knn(args, args.measure, 40, user_based=False, storage="on_demand")  # one row is read
    data, titles = _start(args), read_titles(args)
    item = find_item(args.item, {row[1] for row in data.raw_ratings}, titles)
    describe(args, data)
    note(f"Most similar to {titles.get(item, item)}")
    _deliver(args, _with_titles(_fit(algo, data).similar(item, args.n), "id", titles))


def measures(args: Namespace) -> None:
    check_destination(args.output)
    rows = [(name, m.summary, ", ".join(m.options), m.source) for name, m in MEASURES.items()]
    note("Every measure also takes user_based, min_support, shrinkage, significance and storage.")
    _deliver(args, pd.DataFrame(rows, columns=["measure", "summary", "options", "source"]))


def _start(args: Namespace) -> Dataset:
    check_destination(args.output, args.data, getattr(args, "items", None))
    return read_data(args)


def _deliver(args: Namespace, table: pd.DataFrame, summary: pd.DataFrame | None = None) -> None:
    if args.output:
        save(table, args.output)
    if not (args.output and getattr(args, "all", False)):
        show(table if summary is None else summary)


def _knn(args: Namespace, measure: str, default_k: int, **sim_options: Any) -> Any:
    sim_options["name"] = known_name(measure)
    return getattr(knns, args.algo)(args.k or default_k, sim_options=sim_options, verbose=False)


def _fit(algo: Any, data: Dataset) -> Any:
    """Fit with progress bars, but without the lines that `verbose` prints on stdout."""
    algo.verbose = True
    with contextlib.redirect_stdout(io.StringIO()):
        return algo.fit(data.build_full_trainset())


def _algorithms(args: Namespace, ks: dict[str, int]) -> dict[Any, AlgoBase]:
    names = [one for name in args.measures for one in (MEASURES if name == "all" else [name])]
    if "all" in args.measures and not ks:
        names.append(AUTO)
    algos = {}
    for name in map(str.lower, names):
        if name in (AUTO.lower(), "auto"):
            algos[AUTO] = KNNAuto(random_state=getattr(args, "seed", 0))
        else:
            algos[name] = _knn(args, name, ks.get(name, 40), user_based=not args.item_based)
    return algos


def _setting(args: Namespace) -> str:
    return f"{args.algo}, {'item' if args.item_based else 'user'}-based"


def _thresholds(data: Dataset) -> tuple[float, float]:
    """3.5 and 4 on a five-star scale, and the same places on any other."""
    low, high = data.reader.rating_scale
    low = 1 if high == 5 and 0 <= low <= 3 else low
    return low + 0.625 * (high - low), low + 0.75 * (high - low)


def _with_titles(table: pd.DataFrame, column: str, titles: dict[str, str]) -> pd.DataFrame:
    if titles:
        name = "title" if column in ("id", "item") else "rated_title"
        place = list(table.columns).index(column) + 1
        table.insert(place, name, [titles.get(item, "") for item in table[column]])
    return table


def _with_reasons(
    algo: Any, lists: pd.DataFrame, args: Namespace, titles: dict[str, str]
) -> pd.DataFrame:
    """Repeat each recommendation for the neighbours that contribute most to it."""
    if lists.empty:
        return lists
    reasons = {}
    with progress_bar("Explaining", len(lists), show=True) as bar:
        for row, (user, item) in enumerate(zip(lists["user"], lists["item"], strict=True)):
            terms = algo.explain(user, item, args.score).nlargest(REASONS, "contribution")
            reasons[row] = terms[["neighbor", "rating", "similarity", "contribution"]]
            bar.update()
    label = "because_you_rated" if args.item_based else "because_of_user"
    table = lists.join(pd.concat(reasons).droplevel(1)).rename(columns={"neighbor": label})
    return _with_titles(table, label, titles if args.item_based else {})
