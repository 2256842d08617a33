"""The command line's grammar."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__, knns
from . import _commands as commands

EXAMPLES = {
    "compare": [
        "compare",
        "compare ratings.csv --measures jaccard,ratio_sparse --output scores.csv",
        "compare ml-100k --item-based --measures all --top-n 10",
    ],
    "sparsity": ["sparsity ml-100k --plot sweep.png", "sparsity --sparsities 0.99,0.995 --seeds 3"],
    "recommend": [
        "recommend --user 1 --explain",
        "recommend ratings.csv --items movies.csv --all --output lists.csv",
    ],
    "similar": ['similar --item "Toy Story"', "similar ratings.csv --item 318 -n 20"],
    "measures": ["measures"],
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**kwargs, allow_abbrev=False, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"surprise-ext: error: {message} (see {self.prog} --help)\n")


def build_parser() -> Parser:
    parser = Parser(
        prog="surprise-ext",
        description="Fast, exact k-NN recommenders with similarity measures for sparse data.",
        epilog=_examples([lines[0] for lines in EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"surprise-ext {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> Parser:
        sub = subparsers.add_parser(
            name, help=summary, description=summary, epilog=_examples(EXAMPLES[name])
        )
        sub.set_defaults(run=getattr(commands, name))
        sub.add_argument("--output", metavar="FILE", help="write the table to a CSV file")
        return sub

    sub = command("compare", "Cross-validate measures on the same folds.")
    _add_experiment(sub, "KNNWithMeans", commands.COMPARED, "40")
    sub.add_argument("--folds", type=_count(2), default=5, help="default: 5")
    sub.add_argument("--seed", type=_count(0), default=0, help="of the folds (default: 0)")
    sub.add_argument(
        "--top-n", type=_count(1), metavar="N", help="also score top-N lists, and most-popular"
    )
    sub.add_argument(
        "--threshold",
        type=float,
        metavar="RATING",
        help="from which an item is relevant (default on five stars: 3.5; 4 for --top-n)",
    )

    sub = command("sparsity", "Score measures on ever sparser copies of the data.")
    _add_experiment(sub, "KNNBasic", list(commands.PAPER_KS), "the paper's for each measure")
    sub.add_argument("--plot", metavar="FILE", help="save the curves, such as to sweep.png")
    sub.add_argument("--metric", choices=["mae", "rmse", "coverage"], default="mae")
    sub.add_argument("--seeds", type=_count(1), default=1, help="how many (default: 1)")
    sub.add_argument(
        "--sparsities",
        type=_listed(float),
        metavar="S,...",
        help="shares of empty cells (default: 0.97 to 0.999)",
    )

    sub = command("recommend", "List the best unseen items for a user.")
    who = sub.add_mutually_exclusive_group(required=True)
    who.add_argument("--user", metavar="ID")
    who.add_argument("--all", action="store_true", help="a list for every user")
    _add_lookup(sub)
    _add_model(sub, "KNNWithMeans", "40")
    side = sub.add_mutually_exclusive_group()
    side.add_argument("--item-based", action="store_true", default=True, help="the default")
    side.add_argument("--user-based", dest="item_based", action="store_false")
    sub.add_argument("--score", choices=["sum", "rating"], default="sum", help="default: sum")
    sub.add_argument("--explain", action="store_true", help="show the ratings behind each item")

    sub = command("similar", "List the items most similar to one.")
    sub.add_argument("--item", metavar="ID_OR_TITLE", required=True)
    _add_lookup(sub)
    sub.set_defaults(algo="KNNBasic", k=None)

    command("measures", "List every similarity measure.")
    return parser


def _add_data(sub: Parser) -> None:
    sub.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help="a ratings file, or a Surprise built-in name such as ml-100k, which is downloaded if "
        "need be (default: MovieLens demo ratings by GroupLens)",
    )
    group = sub.add_argument_group("reading DATA, where its layout is unclear")
    group.add_argument(
        "--columns",
        type=_listed(lambda text: int(text) if text.isdecimal() else text),
        metavar="USER,ITEM[,RATING]",
        help="names, or positions from 0",
    )
    group.add_argument(
        "--sep", type=lambda text: "\t" if text in (r"\t", "tab") else text, help="such as ; or tab"
    )
    group.add_argument("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"))
    group.add_argument("--decimal", metavar="MARK", help="a point or a comma")
    group.add_argument("--encoding", default="utf-8", help="also of --items (default: utf-8)")


def _add_model(sub: Parser, algo: str, default_k: str) -> None:
    sub.add_argument("--algo", choices=knns.__all__, default=algo, help=f"default: {algo}")
    sub.add_argument("-k", "--k", type=_count(1), help=f"neighbours (default: {default_k})")


def _add_experiment(sub: Parser, algo: str, measures: list[str], default_k: str) -> None:
    _add_data(sub)
    sub.add_argument(
        "--measures",
        type=_listed(str.lower),
        default=measures,
        metavar="NAME,...",
        help=f"names, or all (default: {', '.join(measures)})",
    )
    _add_model(sub, algo, default_k)
    sub.add_argument("--item-based", action="store_true", help="compare items (default: users)")
    sub.add_argument("--jobs", type=int, default=1, help="processes; -1 for one on each core")


def _add_lookup(sub: Parser) -> None:
    _add_data(sub)
    sub.add_argument("--items", metavar="FILE", help="item ids and their titles")
    sub.add_argument("--measure", metavar="NAME", default="jaccard", help="default: jaccard")
    sub.add_argument("-n", "--n", type=_count(1), default=10, help="list length (default: 10)")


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
        return [convert(part.strip()) for part in text.split(",")]

    return comma_separated
