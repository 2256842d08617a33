"""A nightly job's commands: train, with the backtest that says whether to trust it, and update."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core import files
from .._data.dataset import ArrayDataset, ratings_of
from .._data.feedback import AUTO
from .._judging.plan import Plan
from .._model.file import form_of, write_model
from .._model.knn import KNN
from ..auto import KNNAuto
from ..datasets._load import read_more
from ..evaluation._backtest import Backtest, backtest
from ..evaluation._guard import objections
from ..knns import KNNBaseline
from ..model_selection.split import StrayDateError, folds_of
from ..ridge import KNNRidge
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, say, write_safely


def train(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))
    check_destination(args.report, args.output, args.settings_from, *inputs.input_files(args))
    earlier = inputs.read_model(args.settings_from, args) if args.settings_from else None
    algo, replaced = _model(args, earlier), _replaced_model(args)
    data = inputs.read_data(args, earlier and earlier._fit_.ratings)
    if replaced and (signs := objections(replaced._fit_.ratings, ratings_of(data))):
        raise ValueError(
            f"{args.output} was not replaced, since the data looks broken: {'; '.join(signs)}. "
            "Check the export. If it is right, give --force."
        )
    del replaced, earlier
    report = _backtest(args, algo, data)
    try:
        if args.require_gain and (doubt := report._doubt()):
            raise ValueError(f"No model was written, as --require-gain was given and {doubt}.")
        model = models.fitted(algo, data)
        model.backtest_ = report.to_dict()
        if hasattr(model, "best_params_"):
            best = model.best_params_
            best = best | {"curves": True} if best.get("curves") else best
            settings = (pair for pair in best.items() if pair[0] != "features")
            note("Settings: " + ", ".join(f"{key}={value}" for key, value in settings))
        _save(model, args.output)
    finally:
        if args.report:
            text, mode = report.to_json(), files.mode_of(args.data)
            write_safely(args.report, lambda draft: Path(draft).write_text(text), mode)
        if text := str(report):
            say(text)
        sys.stdout.flush()
        for remark in report.remarks:
            note(remark)


def _replaced_model(args: Namespace) -> Any:
    """Return the model that --output would replace, if it must be looked at."""
    if args.force or files.is_stream(args.output) or not os.path.exists(args.output):
        return None
    try:
        return inputs.read_model(args.output, args) if os.path.getsize(args.output) else None
    except ValueError as error:
        raise ValueError(f"{error} To replace it unseen, give --force.") from None


def _backtest(args: Namespace, algo: Any, data: Any) -> Backtest:
    """Return the backtest by --split or --period, or else by the split that suits the data."""
    cv = models.splitter(args, data, Plan(is_for_serving=True), n_folds=1)
    if args.period:
        with suppress(StrayDateError):  # any other mistake in the period shows before the work
            folds_of(cv, data)
    inputs.describe(args, data)
    if args.settings_from:
        note("The settings come from an earlier search, which may have seen what is held out here.")
    cv = cv if models.named_split(args) else None
    result = backtest(algo, data, cv, args.n, threshold=args.threshold, random_state=args.seed)
    if result.problem and isinstance(algo, KNNRidge) and args.period:
        algo.cv = None  # nor can it be tuned on that period
    return result


def update(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))  # it may be MODEL itself
    version = None if files.is_stream(args.output) else files.version_of(args.output)
    earlier, features = inputs.read_model(args.earlier, args), inputs.read_features(args)
    is_in_place = os.path.realpath(args.earlier) == os.path.realpath(args.output)
    if not is_in_place:
        _replaced_model(args)
    is_pickle = form_of(args.earlier) != "zip"  # then writing it anew is worth while
    if not (args.data or args.features or args.forget_users or args.forget_items or is_pickle):
        raise ValueError("There is nothing to do. Give DATA, --features or a file to forget.")
    before, more = earlier._fit_.ratings, None
    if args.data is not None:
        more = read_more(args.data, before, **inputs.reading_flags(args, before.schema.kind))
    model = earlier.updated(more and ArrayDataset(more), features)
    if args.data is not None:
        after = model._fit_.ratings
        n_users, n_items = np.subtract(after.shape, before.shape)
        n_rows = len(more or ())
        note(f"{args.data}: {n_rows:,} rows. {n_users:,} users and {n_items:,} items are new.")
        n_skipped = n_rows - (len(after.rows) - len(before.rows))
        if n_skipped and (after.feedback.adds_up or after is before):
            note(f"Skipped {n_skipped:,} rows that the model has already, or that change nothing.")
    users = inputs.read_ids(args.forget_users, args, model._fit_.ratings.users)
    items = inputs.read_ids(args.forget_items, args, model._fit_.catalogue.items)
    model = model.without(users, items) if users or items else model
    if is_in_place and model._fitted_ is earlier._fitted_ and not is_pickle:
        note(f"{args.output} is unchanged.")
    else:
        _save(model, args.output, files.mode_of(args.data), version)


def _save(model: Any, path: str, mode: int = files.ANY_MODE, version: Any = None) -> None:
    model.verbose = False
    write_safely(path, partial(write_model, model), mode & model._most_open_mode_(), version)
    note(f"Wrote the model to {path}.")


def _model(args: Namespace, earlier: Any) -> Any:
    """Return the unfitted model that the flags ask for, or one with an earlier model's settings."""
    settings = {} if args.threshold == AUTO else {"threshold": args.threshold}
    if earlier is None:
        model = models.list_model(args, include_seen=args.include_seen, **settings)
    else:
        model = _with_earlier_settings(earlier, args, settings)
    if args.include_seen and not getattr(model, "include_seen", False):
        raise ValueError(
            "--include-seen tunes a KNNRidge for repeats. Leave out --algo and --settings-from, or "
            "give the flag to recommend."
        )
    return model


def _with_earlier_settings(earlier: Any, args: Namespace, settings: dict[str, Any]) -> Any:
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
    if isinstance(earlier, KNNAuto):
        kept = {"threshold": earlier.threshold}
        return KNNBaseline(**earlier.best_params_ | kept | settings, verbose=False)
    if isinstance(earlier, KNN):
        changed = {"sim_options": earlier.sim_options | features, "verbose": False}
        return type(earlier)(**earlier.get_params() | changed | settings)
    raise ValueError(
        f"{args.settings_from} holds a {type(earlier).__name__}, which has no search to reuse. "
        "Leave out --settings-from, or renew that model with surprise-ext update."
    )
