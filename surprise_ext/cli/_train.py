"""A nightly job's commands: train, with the backtest that says whether to trust it, and update."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import dump

from .._core.lazy import pd
from .._data.dataset import ArrayDataset, ratings_of
from .._data.ids import Ids, objects
from .._data.ratings import Ratings
from .._data.times import UnreadableTimes
from .._judging.fold import Fold
from .._judging.runs import ListRules
from .._model.knn import KNN
from ..auto import KNNAuto
from ..evaluation._backtest import Backtest, backtest
from ..knns import KNNBaseline
from ..model_selection.split import ShuffleSplit, folds_of
from ..ridge import KNNRidge
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, show, write_whole

SPLITS = {"random": "a random fifth", "time": "the latest fifth", "last": "each user's last item"}
SHOWN_METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]

Results = dict[bool, Backtest | str]  # by `include_seen`; a text says why there is none


def train(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))
    earlier = inputs.read_model(args.settings_from) if args.settings_from else None
    algo = _model(args, earlier, args.split or ("time" if args.period else None))
    data = inputs.read_data(args, merge_now=False)
    ratings = ratings_of(data)
    split = _split(args, ratings)
    results: Results = {}
    if isinstance(algo, KNNRidge) and earlier is None and split != "random":
        algo.cv = models.splitter(args, split)  # only the data has told whether it has times
    rules = ListRules(args.n, args.threshold, getattr(algo, "include_seen", False))
    fold = _fold(args, split, data) if args.period else None  # a period that cannot be is a mistake
    inputs.describe(args, data)
    _remark_on(ratings, args)

    try:
        results = backtest(type(algo).__name__, algo, fold or _fold(args, split, data), rules)
    except ValueError as error:
        note(f"The held-out quality cannot be measured. {error}")
    del fold
    try:
        if args.require_gain:
            _require_gain(results.get(rules.include_seen))
        model = models.fitted(algo, data)
        if hasattr(model, "best_params_"):
            settings = {
                key: value for key, value in model.best_params_.items() if key != "features"
            }
            note("Settings: " + ", ".join(f"{key}={value}" for key, value in settings.items()))
        save_model(model, args.output)
    finally:
        _report(results, args, f"the last {args.period}" if args.period else SPLITS[split])


def update(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))  # it may be MODEL itself
    model, features = inputs.read_model(args.earlier), inputs.read_features(args)
    before, data = model._fit.ratings, None
    if args.data is None and features is None:
        raise ValueError("There is nothing to add. Give DATA, --features, or both.")
    if features is not None:
        features.index = pd.Index(objects(inputs.typed(features.index, before.items)), name="id")
    if args.data is not None:
        if before.origin.are_events:
            args.events, args.weights = True, args.weights or before.origin.weights
        else:
            args.duplicates = args.duplicates or (None if args.events else "last")
        more = ratings_of(inputs.read_data(args))
        users, items = (
            Ids(known.kind, objects(inputs.typed(ids.raw.tolist(), known)))
            for ids, known in ((more.users, before.users), (more.items, before.items))
        )
        data = ArrayDataset(replace(more, users=users, items=items))
    model = model.updated(data, features)
    if data is not None:
        inputs.describe(args, data)
    n_users, n_items = np.subtract(model._fit.ratings.shape, before.shape)
    note(f"{n_users:,} users and {n_items:,} items are new.")
    save_model(model, args.output)


def save_model(model: Any, path: str) -> None:
    model.verbose = False
    write_whole(path, lambda draft: dump.dump(draft, algo=model))
    note(f"Wrote the model to {path}.")


def _model(args: Namespace, earlier: Any, split: str | None) -> Any:
    """Return the unfitted model that the flags ask for, or one with an earlier model's settings."""
    settings = {} if args.threshold is None else {"threshold": args.threshold}
    if earlier is None:
        model = models.list_model(args, split, include_seen=args.include_seen, **settings)
    else:
        model = _like(earlier, args, settings)
    if args.include_seen and not getattr(model, "include_seen", False):
        raise ValueError(
            "--include-seen tunes a KNNRidge for repeats. Leave out --algo and --settings-from, or "
            "give the flag to recommend."
        )
    return model


def _like(earlier: Any, args: Namespace, settings: dict[str, Any]) -> Any:
    """Return an unfitted model with an earlier one's settings, and with today's features."""
    if args.algo not in (None, type(earlier).__name__) or args.measure or args.k or args.user_based:
        raise ValueError(
            "--settings-from gives the model. Leave out --algo, --measure, --user-based and -k."
        )
    features: Any = {} if (table := inputs.read_features(args)) is None else {"features": table}
    if features and "features" not in (
        earlier.best_params_ if isinstance(earlier, KNNRidge) else earlier.sim_options
    ):
        raise ValueError(
            f"{args.settings_from} was fitted without features. Leave out --features or "
            "--settings-from."
        )
    if isinstance(earlier, KNNRidge):
        return KNNRidge(**earlier.best_params_ | settings | features, verbose=False)
    if isinstance(earlier, KNN):
        cls = KNNBaseline if isinstance(earlier, KNNAuto) else type(earlier)
        same = {name: getattr(earlier, name) for name in ("k", "min_k", "damping", "bsl_options")}
        return cls(**same, sim_options=earlier.sim_options | features, verbose=False)
    raise ValueError(
        f"{args.settings_from} holds a {type(earlier).__name__}, which has no search to reuse. "
        "Leave out --settings-from, or renew that model with surprise-ext update."
    )


def _split(args: Namespace, ratings: Ratings) -> str:
    """Return the kind of split: by time wherever there are times, unless told otherwise."""
    try:
        is_timed = args.split != "random" and (args.period or ratings.unmerged.times is not None)
    except UnreadableTimes as error:
        raise ValueError(f"{error} Or do without times, by --split random.") from None
    split = args.split or ("time" if is_timed else "random")
    if split != "random":
        ratings.unmerged.times_for("--period" if args.period else f"--split {split}")
    return split


def _fold(args: Namespace, split: str, data: Any) -> Fold:
    by_chance = ShuffleSplit(1, models.TEST_SHARE, random_state=args.seed)
    return next(folds_of(by_chance if split == "random" else models.splitter(args, split), data)[0])


def _remark_on(ratings: Ratings, args: Namespace) -> None:
    """Say what in the data may count otherwise than the user expects."""
    if not args.events and ratings.log is not None and ratings.unmerged.readable_times is not None:
        note(
            f"{len(ratings.unmerged) - len(ratings):,} rows repeat an earlier pair, and are merged "
            "with it. If they are purchases or views, --events keeps every one."
        )
    if not args.events and args.threshold is None and (count := np.sum(ratings.values <= 0)):
        note(
            f"{count:,} rating(s) are 0 or less. Dislikes and returns such as these count as "
            "likes, unless --threshold gives the least rating that does, such as --threshold 1."
        )


def _require_gain(result: Backtest | str | None) -> None:
    if not isinstance(result, Backtest):
        cause = "the backtest cannot be measured"
    elif rows := result.not_beaten():
        cause = f"its top_ndcg does not beat {' and '.join(rows)} by over two standard errors"
    else:
        return
    raise ValueError(
        f"No model was written, as --require-gain was given and {cause}. Check the data."
    )


def _report(results: Results, args: Namespace, held_out: str) -> None:
    """Print each backtest, and say in words if a reference row wins."""
    if results and args.settings_from:
        note("The settings come from an earlier search, which may have seen what is held out here.")
    for include_seen, result in results.items():
        which = ", of all items" if include_seen else ", of new items" * (len(results) > 1)
        if isinstance(result, str):
            note(
                f"The held-out quality of the lists{which and which + ','} cannot be measured. "
                f"{result}"
            )
            continue
        print(end="\n" * include_seen)
        note(f"Lists of {args.n}{which}, with {held_out} held out")
        show(result.table(SHOWN_METRICS))
        sys.stdout.flush()
        if winners := [label for label, (gain, _) in result.gains().items() if gain < 0]:
            note(
                f"A reference row wins: {result.label} has a lower top_ndcg than "
                f"{' and '.join(winners)}."
            )
        elif close := result.not_beaten():
            note(f"{result.label} is no better than {' and '.join(close)} beyond chance.")
