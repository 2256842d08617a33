"""Our splitters beside Surprise's, and the splits by time."""

import pandas as pd
import pytest
import surprise
from surprise import model_selection as stock

from helpers import random_frame
from surprise_ext import load_ratings, model_selection
from surprise_ext.model_selection import LeaveLastOut, TimeSplit
from surprise_ext.model_selection._folds import folds_of

FRAME = random_frame(20, 15, 0.35)


def log(users, times):
    return pd.DataFrame({"user": list(users), "item": range(len(times)), "timestamp": times})


def items(cv, frame):
    return [
        (
            [item for _, item, _ in sorted(train.build_testset(), key=lambda row: row[1])],
            [row[1] for row in test],
        )
        for train, test in cv.split(frame)
    ]


def test_every_name_is_here():
    assert set(stock.__all__) <= set(model_selection.__all__)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("KFold", {"n_splits": 7}),
        ("KFold", {"shuffle": False}),
        ("RepeatedKFold", {"n_splits": 3, "n_repeats": 2}),
        ("ShuffleSplit", {}),
        ("ShuffleSplit", {"test_size": 7, "train_size": 0.3}),
        ("ShuffleSplit", {"test_size": None, "train_size": 20, "shuffle": False}),
        ("LeaveOneOut", {}),
        ("LeaveOneOut", {"min_n_ratings": 5}),
    ],
)
def test_a_seed_gives_surprises_folds(name, arguments):
    def plain(pairs):
        return [(train.build_testset(), train.ir, test) for train, test in pairs]

    ours, theirs = (getattr(m, name)(random_state=3, **arguments) for m in (model_selection, stock))
    data = surprise.Dataset.load_from_df(FRAME.iloc[:, :3], surprise.Reader())
    expected = plain(theirs.split(data))
    assert isinstance(ours, type(theirs))
    assert ours.get_n_folds() == len(expected)
    assert plain(ours.split(data)) == expected
    assert plain(ours.split(FRAME)) == expected
    assert plain((fold.trainset, fold.testset) for fold in folds_of(theirs, FRAME)[0]) == expected


def test_a_datasets_own_way_to_build_a_testset_is_respected():
    data = load_ratings(FRAME)
    data.construct_testset = lambda rows: [row[:3] for row in rows[:2]]
    assert [len(test) for _, test in model_selection.KFold(2).split(data)] == [2, 2]


def test_time_split_steps_back():
    frame = log("a" * 10, [9, 8, 7, 6, 5, 4, 3, 2, 1, 0])
    assert items(TimeSplit(0.2, 2), frame) == [([*range(2, 10)], [0, 1]), ([*range(4, 10)], [2, 3])]
    assert items(TimeSplit(3), frame) == [([*range(3, 10)], [0, 1, 2])]
    assert items(TimeSplit(0.3), frame) == [([*range(3, 10)], [0, 1, 2])]


@pytest.mark.parametrize(
    ("times", "n_test"), [([1, 2, 3, 4, 4, 4], 3), ([1, 2, 2, 2, 2, 3], 1), ([1, 2, 2, 2, 2, 2], 5)]
)
def test_equal_times_never_straddle_the_cut(times, n_test):
    assert items(TimeSplit(2), log("a" * 6, times))[0][1] == [*range(6 - n_test, 6)]


@pytest.mark.parametrize(
    ("n", "held"), [(1, [0, 6]), (3, [0, 3, 4, 6]), (0.4, [0, 4]), (0.5, [0, 4, 6])]
)
def test_leave_last_out(n, held):
    frame = log("aaaaabbc", [9, 1, 2, 3, 3, 5, 5, 7])
    assert items(LeaveLastOut(n), frame) == [(sorted({*range(8)} - {*held}), held)]


@pytest.mark.parametrize("cv", [TimeSplit(), LeaveLastOut()])
@pytest.mark.parametrize("frame", [FRAME.drop(columns="timestamp"), FRAME.assign(timestamp=0)])
def test_without_times_the_error_says_how_to_give_them(cv, frame):
    with pytest.raises(ValueError, match=r"needs times.*'time'"):
        next(cv.split(frame))


@pytest.mark.parametrize(
    "make",
    [
        lambda: TimeSplit(0),
        lambda: TimeSplit(1.5),
        lambda: TimeSplit(0.5, 2),
        lambda: TimeSplit(0.1, 3),
        lambda: LeaveLastOut(-1),
        lambda: LeaveLastOut(0.1),
        lambda: model_selection.KFold(1),
        lambda: model_selection.KFold(5),
        lambda: model_selection.LeaveOneOut(min_n_ratings=9),
    ],
)
def test_an_impossible_split_is_refused(make):
    with pytest.raises(ValueError, match=r"[Gg]ive|Lower"):
        next(make().split(log("aabb", [1, 1, 2, 3])))
