"""The command line's grammar."""

import argparse
import csv
import re
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__
from .._core.checks import printable
from .._data.feedback import AUTO
from .._data.schema import DUPLICATES, LAYOUTS, MAX_EXPANSION
from .._judging.plan import SPLIT_KINDS
from ..evaluation._comparison import METRICS
from . import _experiments as experiments
from . import _lists as lists
from . import _train as training
from ._inputs import formula_file
from ._models import ALGOS
from ._output import WRITERS

ABOUT_DATA = (
    "a ratings file, or a Surprise built-in name such as ml-100k, which is downloaded if need be "
    "(default: MovieLens demo ratings by GroupLens)"
)
EXAMPLES = {
    "compare": [
        "compare",
        "compare ratings.csv --measures jaccard,ratio_sparse --output scores.csv",
        "compare ml-100k --item-based --measures all --top-n 10",
        "compare --measures mine.py:agreement,msd --ks 10,40 --against msd --output table.tex",
        "compare clicks.csv --split time",
        "compare films.csv books.csv --measures msd,jaccard --output table.md",
    ],
    "sparsity": ["sparsity ml-100k --plot sweep.png", "sparsity --sparsities 0.99,0.995 --seeds 3"],
    "train": [
        "train events.csv --period 28D --report backtest.json --output shop.model",
        "train log.csv --columns user=who,item=what,time=when --output shop.model",
    ],
    "update": [
        "update shop.model today.csv --output shop.model",
        "update shop.model --forget-users deleted.txt --output shop.model",
        "update shop.model --features new-products.csv --output shop.model",
    ],
    "recommend": [
        "recommend --user 1 --explain",
        "recommend ratings.csv --items movies.csv --all --output lists.csv",
        "recommend --model shop.model --all --fill --candidates stock.txt --output lists.parquet",
        "recommend --model shop.model --history 318,50",
        "recommend --model shop.model --cart 318,50 --user 7 --fill",
        "recommend --model shop.model --user 7 --recent 318 --groups brands.csv --max-per-group 2",
    ],
    "similar": ['similar --item "Toy Story"', "similar --model shop.model --all --by basket"],
    "measures": ["measures"],
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**kwargs, allow_abbrev=False, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"surprise-ext: error: {printable(message)} (see {self.prog} --help)\n")


def build_parser() -> Parser:
    parser = Parser(
        prog="surprise-ext",
        description="Fast, exact k-NN recommenders with similarity measures for sparse data.",
        epilog=_examples([lines[0] for lines in EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"surprise-ext {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[..., None], summary: str) -> Parser:
        name = run.__name__
        sub = subparsers.add_parser(
            name, help=summary, description=summary, epilog=_examples(EXAMPLES[name])
        )
        sub.set_defaults(run=run)
        if run in (training.train, training.update):
            sub.add_argument("--output", metavar="MODEL", required=True, help="where to save it")
            about = "replace the file even if the data looks broken, or if it is no model"
            sub.add_argument("--force", action="store_true", help=about)
        else:
            about = f"write the table as CSV, or by the suffix: {', '.join(WRITERS)}"
            sub.add_argument("--output", metavar="FILE", help=about)
        if run in (training.train, training.update, lists.recommend, lists.similar):
            about = "open a MODEL that is a pickle, which can run any code"
            sub.add_argument("--allow-code", action="store_true", help=about)
        return sub

    _add_compare(command(experiments.compare, "Cross-validate measures on the same folds."))
    _add_sparsity(
        command(experiments.sparsity, "Score measures on ever sparser copies of the data.")
    )
    _add_train(command(training.train, "Tune, fit and save a model for lists."))
    _add_update(command(training.update, "Add new events to a saved model, without a search."))
    _add_recommend(command(lists.recommend, "List the best unseen items for a user."))
    _add_similar(command(lists.similar, "List the items most similar to one."))
    command(experiments.measures, "List every similarity measure.")
    return parser


def _add_compare(sub: Parser) -> None:
    sub.add_argument(
        "datasets", nargs="*", metavar="DATA", help=f"one or several; each {ABOUT_DATA}"
    )
    _add_experiment(sub, "KNNWithMeans", experiments.FOR_RATINGS, "40")
    _add_split(sub)
    sub.add_argument("--include-seen", action="store_true", help="judge repeats in lists too")
    sub.add_argument("--folds", type=_count(2), help="default: 5, or 1 by time")
    sub.add_argument(
        "--top-n", type=_count(1), metavar="N", help="also score top-N lists, and most-popular"
    )
    about = "of a hit (default: 3.5 on five stars); None judges lists alone, by every item"
    sub.add_argument("--threshold", type=_threshold, default=AUTO, metavar="RATING", help=about)
    sub.add_argument("--ks", type=_listed(_count(1)), metavar="K,...", help="numbers of neighbours")
    sub.add_argument("--against", metavar="NAME", help="test each other row against this one")
    _add_plot(sub, "over --ks", "of --plot and --against (default: rmse, or top_ndcg for lists)")


def _add_sparsity(sub: Parser) -> None:
    _add_data(sub)
    _add_experiment(sub, "KNNBasic", list(experiments.PAPER_KS), "that of Feng et al. for each")
    _add_plot(sub, "over the sparsity", "default: mae, or top_ndcg for lists")
    sub.add_argument("--seeds", type=_count(1), default=1, help="how many (default: 1)")
    sub.add_argument(
        "--sparsities",
        type=_listed(float),
        metavar="S,...",
        help="shares of empty cells; 0 is the data as it is (default: 0.97 to 0.999)",
    )


def _add_train(sub: Parser) -> None:
    _add_data(sub)
    _add_reading(sub)
    _add_list_model(sub, "KNNRidge")
    _add_side(sub)
    _add_split(sub)
    flag = sub.add_argument
    about = "the least rating of a like, or None for any (default on five stars: 3; 3.5 of a hit)"
    flag("--threshold", type=_threshold, default=AUTO, metavar="RATING", help=about)
    flag(
        "--settings-from",
        metavar="MODEL",
        help="reuse the settings of this model, without a search",
    )
    about = "write no model, and exit with 1, unless the backtest clearly beats every reference row"
    flag("--report", metavar="FILE", help="write the backtest: FILE.html for people, else JSON")
    flag("--exclude", metavar="FILE", help="items to leave out of the data, one id on each line")
    flag("--items", metavar="FILE", help="item ids and their titles, if the data has none")
    flag("--require-gain", action="store_true", help=about)
    flag(
        "--include-seen", action="store_true", help="tune for lists that may repeat a user's items"
    )


def _add_update(sub: Parser) -> None:
    sub.add_argument("earlier", metavar="MODEL", help="from train")
    sub.add_argument("data", nargs="?", metavar="DATA", help="the new events or ratings")
    for kind in ("users", "items"):
        about = f"{kind} to remove from the model, one id on each line"
        sub.add_argument(f"--forget-{kind}", metavar="FILE", help=about)
    _add_reading(sub)


def _add_recommend(sub: Parser) -> None:
    who = sub.add_mutually_exclusive_group()
    who.add_argument("--user", metavar="ID")
    who.add_argument("--all", action="store_true", help="a list for every user")
    who.add_argument("--popular", action="store_true", help="what sells now, as for a home page")
    who.add_argument(
        "--history", type=_listed(str), metavar="ID,ID", help="a new user's items, oldest first"
    )
    about = "the items in a cart, with or without --user"
    sub.add_argument("--cart", type=_listed(str), metavar="ID,ID", help=about)
    _add_lookup(sub, "KNNWithMeans")
    _add_side(sub)
    sub.add_argument("--score", choices=["sum", "rating"], default="sum", help="default: sum")
    sub.add_argument("--explain", action="store_true", help="show the ratings behind each item")
    sub.add_argument("--fill", action="store_true", help="fill up with similar and popular items")
    about = "also what the user has already (default: as the model was trained)"
    sub.add_argument("--include-seen", action=argparse.BooleanOptionalAction, help=about)
    about = "the items of this visit of --user, oldest first"
    sub.add_argument("--recent", type=_listed(str), metavar="ID,ID", help=about)


def _add_similar(sub: Parser) -> None:
    which = sub.add_mutually_exclusive_group(required=True)
    which.add_argument("--item", metavar="ID_OR_TITLE")
    which.add_argument("--all", action="store_true", help="a list for every item")
    _add_lookup(sub, "KNNBasic")
    about = "the fewest shared users that a row may rest on (default: 2 on events)"
    sub.add_argument("--min-support", type=_count(0), metavar="N", help=about)
    sub.add_argument("--fill", action="store_true", help="fill up with like and popular items")
    sub.add_argument("--by", choices=["basket"], help="list what is bought together")
    sub.set_defaults(user_based=False)


def _add_data(sub: Parser) -> None:
    sub.add_argument("data", nargs="?", metavar="DATA", help=ABOUT_DATA)


def _add_reading(sub: Parser) -> None:
    flag = sub.add_argument_group(
        "item features, for KNNRidge and the measure features"
    ).add_argument
    about = "with a header: ids, and categories, tags, titles, prices or a vector"
    flag("--features", metavar="FILE", help=about)
    flag("--feature-columns", type=_listed(str), metavar="NAME,...", help="default: all")
    flag("--feature-sep", metavar="MARK", help="between the values of a cell, as in Action|Comedy")

    group = sub.add_argument_group("reading DATA, where its layout is unclear")
    flag = group.add_argument
    flag("--events", action="store_true", help="read an event log, whatever its columns")
    about = "the value of each kind of event, such as view=1,buy=5; 0 drops it"
    flag("--weights", type=_weights, metavar="KIND=VALUE,...", help=about)
    about = "names, or positions from 0; or by role, as in user=who,item=what,time=when"
    flag("--columns", type=_columns, metavar="USER,ITEM[,RATING]", help=about)
    flag(
        "--sep", type=lambda text: "\t" if text in (r"\t", "tab") else text, help="such as ; or tab"
    )
    flag("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"))
    flag("--decimal", metavar="MARK", help="a point or a comma")
    flag("--encoding", help="of every text file (default: utf-8)")
    about = "a rating on each line (default), a column for each item, or a user and their items"
    flag("--layout", choices=LAYOUTS, help=about)
    about = "stands for no rating or no customer, such as 99; repeat it for several"
    flag("--missing", action="append", metavar="FILLER", help=about)
    about = "of a repeated pair (default: sum for counts; else last, or mean without times)"
    flag("--duplicates", choices=DUPLICATES, help=about)
    flag("--sheet", metavar="NAME", help="of a workbook that has several")
    flag("--time-format", metavar="FORMAT", help="of dates, such as %%d/%%m/%%Y")
    about = f"by which a compressed file may grow (default: {MAX_EXPANSION})"
    flag("--max-expansion", type=float, metavar="FACTOR", help=about)


def _columns(text: str) -> Any:
    """Return a list, or a dict by role. A place that is left empty has no column."""

    def column(name: str) -> str | int | None:
        return int(name) if name.isdecimal() else name or None

    if re.match(r"\s*(user|item|rating|time|quantity|kind|basket|status)\s*=", text):
        return {role: column(name) for role, name in _pairs(text.split(","), str.partition).items()}
    return list(map(column, _listed(str)(text)))


def _weights(text: str) -> dict[str, float]:
    parts = re.findall(r"(.*?=[^,=]*|.+)(?:,|$)", text)  # a kind may hold a comma
    try:
        return {kind: float(value) for kind, value in _pairs(parts, str.rpartition).items()}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form view=1,buy=5") from None


def _pairs(texts: list[str], cut: Callable[[str, str], tuple[str, str, str]]) -> dict[str, str]:
    parts = [cut(part, "=") for part in texts]
    pairs = {key.strip(): value.strip() for key, _, value in parts}
    if len(pairs) < len(parts) or not all(mark for _, mark, _ in parts):
        text = ",".join(texts)
        raise argparse.ArgumentTypeError(f"{text!r} must give each name once, as in a=x,b=y")
    return pairs


def _add_model(sub: Parser, algo: str, default_k: str) -> None:
    sub.add_argument("--algo", choices=ALGOS, help=f"default: {algo}")
    sub.add_argument("-k", "--k", type=_count(1), help=f"neighbours (default: {default_k})")
    sub.set_defaults(usual_algo=algo)


def _add_experiment(sub: Parser, algo: str, measures: list[str], default_k: str) -> None:
    _add_reading(sub)
    sub.add_argument(
        "--measures",
        type=_listed(lambda name: name if formula_file(name) else name.lower()),
        metavar="NAME,...",
        help=f"names, file.py:formula, or all (default for ratings: {', '.join(measures)})",
    )
    _add_model(sub, algo, default_k)
    sub.set_defaults(algo=algo)
    sub.add_argument("--item-based", action="store_true", help="compare items (default: users)")
    sub.add_argument("--jobs", type=int, default=1, help="processes; -1 for one on each core")


def _add_split(sub: Parser) -> None:
    about = "hold out random ratings, the latest, or each user's last (default: by time for events)"
    sub.add_argument("--split", choices=SPLIT_KINDS, help=about)
    sub.add_argument("--period", help="hold out this much of the latest time, such as 28D")
    sub.add_argument("--seed", type=_count(0), default=0, help="of what is random (default: 0)")


def _add_plot(sub: Parser, axis: str, about_metric: str) -> None:
    sub.add_argument("--plot", metavar="FILE", help=f"save the curves {axis}, such as to k.png")
    sub.add_argument("--metric", choices=list(METRICS), metavar="COLUMN", help=about_metric)


def _add_list_model(sub: Parser, algo: str) -> None:
    _add_model(sub, algo, "40, or 100 in KNNRidge")
    sub.add_argument("--measure", metavar="NAME", help="or file.py:formula (default: jaccard)")
    sub.add_argument("-n", "--n", type=_count(1), default=10, help="list length (default: 10)")


def _add_side(sub: Parser) -> None:
    side = sub.add_mutually_exclusive_group()
    side.add_argument("--user-based", action="store_true")
    side.add_argument("--item-based", dest="user_based", action="store_false", help="the default")


def _add_lookup(sub: Parser, algo: str) -> None:
    _add_data(sub)
    _add_reading(sub)
    sub.add_argument("--model", help="from train, in place of DATA")
    sub.add_argument("--items", metavar="FILE", help="item ids and their titles")
    lines = "one on each line, or a user and an item on each"
    sub.add_argument("--candidates", metavar="FILE", help=f"the only items to list: {lines}")
    sub.add_argument("--exclude", metavar="FILE", help=f"items never to list: {lines}")
    sub.add_argument("--groups", metavar="FILE", help="an item and its group on each line")
    sub.add_argument("--max-per-group", type=_count(1), metavar="N", help="in one list")
    _add_list_model(sub, algo)


def _threshold(text: str) -> float | str | None:
    try:
        return {"none": None, AUTO: AUTO}[text.lower()] if text.isalpha() else float(text)
    except (KeyError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, auto or None") from None


def _examples(lines: list[str]) -> str:
    return "examples:\n" + "\n".join(f"  surprise-ext {line}" for line in lines)


def _count(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and int(text) >= least):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse


def _listed(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        parts = next(csv.reader([text], skipinitialspace=True)) or [""]
        return [convert(part.strip()) for part in parts]

    return comma_separated
