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

from .._core import checks, files
from .._data.dataset import ArrayDataset, ratings_of, rows_of
from .._data.deletions import Deletions
from .._data.feedback import AUTO
from .._data.titles import titles_of
from .._judging.plan import Plan
from .._model.file import check_savable, form_of, write_model
from .._nightly.job import Target, admit_for_training, copy_settings
from ..datasets._load import read_more
from ..datasets._side_files import title_reader
from ..evaluation._backtest import Backtest, backtest
from ..model_selection._folds import folds_of
from ..model_selection.split import StrayDateError
from ..ridge import KNNRidge
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, say, stage, write_safely


def train(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))
    check_destination(args.report, args.output, args.settings_from, *inputs.input_files(args))
    target = Target.at(args.output, args.force)
    algo, data = _read_for_training(args, target)
    report = _backtest(args, algo, data)
    try:
        if args.require_gain and (doubt := report._doubt()):
            raise ValueError(f"No model was written, as --require-gain was given and {doubt}.")
        # Without emails to judge, the copy may have been tuned on another split.
        findings = report._findings if report._has_judged_emails else None
        model = models.fitted(algo, data, findings)
        model._take_titles_(titles_of(data))
        model.backtest_ = report.to_dict()
        _note_settings(model)
        _save(model, target)
    except BaseException as error:
        _deliver(args, report, failure=str(error) or type(error).__name__)
        raise
    _deliver(args, report)


def _read_for_training(args: Namespace, target: Target) -> tuple[Any, Any]:
    """Return the unfitted model, and the data once it has passed the gate."""
    earlier = inputs.read_model(args.settings_from, args) if args.settings_from else None
    algo, old = _model(args, earlier), target.read_rows(args.allow_code)
    earlier_ratings = None
    if earlier is not None:
        earlier_ratings = earlier._fit_.ratings
        algo._file_mode_ = earlier._most_open_mode_()  # its features and settings may be private
    data = inputs.read_data(args, earlier_ratings)
    remembered = earlier_ratings if old is None else old
    deletions = Deletions() if remembered is None else Deletions.of(remembered)
    titles = titles_of(data)
    if args.items or args.data is None:
        items = rows_of(data).items
        titles |= {
            items.match(item): text for item, text in inputs.read_titles(args, items).items()
        }
    data = admit_for_training(data, target, old, deletions, _excluded(args, data))
    data._read_titles = titles.copy
    check_savable(algo, ratings_of(data))
    return algo, data


def _excluded(args: Namespace, data: Any) -> list[Any]:
    items = rows_of(data).items
    excluded = inputs.read_ids(args.exclude, args, items, "leaving out")
    if excluded and (items.find(excluded) < 0).all() and not args.features:
        raise ValueError(
            f"{args.exclude} names no item of the data, whose ids are like "
            f"{checks.shown(items.raw[0])}. Give one such id on each line."
        )
    return excluded


def _note_settings(model: Any) -> None:
    if hasattr(model, "best_params_"):
        best = model.best_params_
        best = best | {"curves": True} if best.get("curves") else best
        note("Settings: " + ", ".join(f"{key}={best[key]}" for key in best if key != "features"))


def _deliver(args: Namespace, report: Backtest, failure: str | None = None) -> None:
    """Print the backtest, and write it with the cause if no model was written."""
    try:
        if args.report:
            _write_report(args, report._after_failure(failure) if failure else report)
    finally:
        if printed := str(report):
            say(printed)
        sys.stdout.flush()
        for remark in report.remarks:
            note(remark)


def _write_report(args: Namespace, report: Backtest) -> None:
    """Write the page or the JSON, for no more readers than the model has."""
    is_page = Path(args.report).suffix.lower() in (".html", ".htm")
    text = report.to_html() if is_page else report.to_json()
    mode = report._file_mode & files.mode_of(args.data, args.features, args.output)
    write_safely(args.report, lambda draft: Path(draft).write_text(text, "utf-8"), mode)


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
    with stage("the backtest"):
        result = backtest(algo, data, cv, args.n, threshold=args.threshold, random_state=args.seed)
    if not result._has_judged_emails and isinstance(algo, KNNRidge) and args.period:
        algo.cv = None  # nor can it be tuned on that period
    return result


def update(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))  # it may be MODEL itself
    target = Target.at(args.output, args.force)
    earlier, features = inputs.read_model(args.earlier, args), inputs.read_features(args)
    is_in_place = os.path.realpath(args.earlier) == os.path.realpath(args.output)
    if not is_in_place:
        target.read_rows(args.allow_code)  # a file that is no model is kept
    is_pickle = form_of(args.earlier) != "zip"  # then writing it anew is worth while
    if not (args.data or args.features or args.forget_users or args.forget_items or is_pickle):
        raise ValueError("There is nothing to do. Give DATA, --features or a file to forget.")
    model = _with_new_data(args, target, earlier, features)
    users = inputs.read_ids(args.forget_users, args, model._fit_.ratings.users, "forgetting")
    items = inputs.read_ids(args.forget_items, args, model._fit_.catalogue.items, "forgetting")
    if users or items:
        model = model.without(users, items)
    if is_in_place and model._fitted_ is earlier._fitted_ and not is_pickle:
        note(f"{args.output} is unchanged.")
    else:
        _save(model, target)


def _with_new_data(args: Namespace, target: Target, earlier: Any, features: Any) -> Any:
    if args.data is None:
        return earlier.updated(None, features)
    before = earlier._fit_.ratings
    more = read_more(args.data, before, **inputs.reading_flags(args, before.schema.kind))
    if more is not None:
        target.admit(before.rows, more, is_whole=False)
    model = earlier.updated(None if more is None else ArrayDataset(more), features)
    read_titles = None if more is None else title_reader(args.data, more.schema)
    if read_titles is not None:
        model._take_titles_(read_titles())
    after, n_rows = model._fit_.ratings, len(more or ())
    n_users, n_items = np.subtract(after.shape, before.shape)
    note(f"{args.data}: {n_rows:,} rows. {n_users:,} users and {n_items:,} items are new.")
    n_skipped = n_rows - (len(after.rows) - len(before.rows))
    if n_skipped and (after.feedback.adds_up or after is before):
        note(f"Skipped {n_skipped:,} rows that the model has already, or has deleted.")
    return model


def _save(model: Any, target: Target) -> None:
    model.verbose = False
    write_safely(target.path, partial(write_model, model), model._most_open_mode_(), target.version)
    note(f"Wrote the model to {target.path}.")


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
    features = inputs.read_features(args)
    own = earlier.best_params_ if isinstance(earlier, KNNRidge) else earlier.sim_options
    if features is not None and "features" not in own:
        raise ValueError(
            f"{args.settings_from} was fitted without features. Leave out --features or "
            "--settings-from."
        )
    if (model := copy_settings(earlier, features, settings)) is None:
        raise ValueError(
            f"{args.settings_from} holds a {type(earlier).__name__}, which has no search to reuse. "
            "Leave out --settings-from, or renew that model with surprise-ext update."
        )
    return model
