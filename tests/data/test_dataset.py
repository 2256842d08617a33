"""Our Dataset and its trainsets beside Surprise's."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import surprise

import surprise_ext
from helpers import all_pairs, fit, parse, random_frame
from surprise_ext import Dataset, KNNBasic, Reader, load_ratings
from surprise_ext.model_selection import KFold, PredefinedKFold, cross_validate

FRAME = random_frame()
FIELDS = ["ur", "ir", "n_users", "n_items", "n_ratings", "rating_scale", "global_mean"]


def assert_same_trainset(ours, theirs):
    assert isinstance(ours, surprise.Trainset)
    for name in FIELDS:
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.build_testset() == theirs.build_testset()
    assert ours.build_anti_testset() == theirs.build_anti_testset()


def test_surprises_names_are_here_too():
    assert set(surprise.__all__) <= set(surprise_ext.__all__)
    assert surprise_ext.Reader is surprise.Reader
    assert surprise_ext.accuracy is surprise.accuracy


def test_each_constructor_gives_surprises_ratings(tmp_path):
    path = tmp_path / "r.csv"
    FRAME.to_csv(path, index=False)
    reader = Reader(line_format="user item rating timestamp", sep=",", skip_lines=1)
    for load in (
        lambda cls: cls.load_from_file(path, reader),
        lambda cls: cls.load_from_df(FRAME.iloc[:, :3], reader),
    ):
        ours, theirs = load(Dataset), load(surprise.Dataset)
        assert isinstance(ours, Dataset)
        assert isinstance(ours, surprise.Dataset)
        assert_same_trainset(ours.build_full_trainset(), theirs.build_full_trainset())
        assert ours.raw_ratings == theirs.raw_ratings
    ours, theirs = (
        next(PredefinedKFold().split(cls.load_from_folds([(path, path)], reader)))
        for cls in (Dataset, surprise.Dataset)
    )
    assert_same_trainset(ours[0], theirs[0])
    assert ours[1] == theirs[1]


def test_our_own_work_builds_no_tuples():
    data = load_ratings(FRAME)
    model = KNNBasic(sim_options={"name": "jaccard"}, verbose=False)
    cross_validate(model, data, ["rmse", "ndcg@3"], KFold(2))
    model.fit(data).recommend_all(fill=True, explain=1)
    model.test([("u1", "i1", 3), ("u1", "?", 3)])
    loaded = pickle.loads(pickle.dumps(model))
    for holder in (data, model.trainset, loaded.trainset):
        assert not vars(holder).keys() & {"raw_ratings", "ur", "ir"}


@pytest.mark.parametrize("cls", [surprise.SVD, surprise.SlopeOne, surprise.KNNBaseline])
def test_surprises_algorithms_take_it(cls):
    scores = []
    for module in (Dataset, surprise.Dataset):
        np.random.seed(0)
        data = module.load_from_df(FRAME.iloc[:, :3], Reader())
        scores.append(surprise.model_selection.cross_validate(cls(), data, cv=2)["test_mae"])
    assert scores[0].tolist() == scores[1].tolist()


def test_edits_take_effect():
    data = load_ratings(FRAME)
    del data.raw_ratings[5:]
    assert data.build_full_trainset().n_ratings == 5
    data.raw_ratings = [("a", "p", 1.0, None), ("b", "p", 2.0, None), ("b", "q", 5.0, None)]
    trainset = data.build_full_trainset()
    trainset.ur[1][1], trainset.ir[1][0] = (1, 4.0), (1, 4.0)
    for one in (trainset, copy.deepcopy(trainset), pickle.loads(pickle.dumps(trainset))):
        assert fit(one).predict("a", "q").est == 4


@pytest.mark.parametrize("rating", [2.0, np.nan])
def test_lists_that_disagree_are_refused(rating):
    trainset = parse("a:p=5 b:p=4,q=3")
    trainset.ir[1][0] = (1, rating)
    with pytest.raises(ValueError, match="user 'b', item 'q'"):
        fit(trainset)


def test_assigning_yr_takes_effect_as_in_surprise():
    trainset = load_ratings(FRAME).build_full_trainset()
    ours, theirs = (fit(trainset, "msd", cls) for cls in (KNNBasic, surprise.KNNBasic))
    before = ours.test(all_pairs(trainset))
    ours.yr = theirs.yr = {y: pairs[:2] for y, pairs in trainset.ir.items()}
    after = ours.test(all_pairs(trainset))
    assert after != before
    assert after == theirs.test(all_pairs(trainset))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_id_names_its_row(missing):
    frame = pd.DataFrame({"user": ["a", missing], "item": [1, 2], "rating": 3}, index=[10, 20])
    for load in (fit, lambda frame: Dataset.load_from_df(frame, Reader())):
        with pytest.raises(ValueError, match="row 20, the user id is missing"):
            load(frame)


def test_a_frames_ids_keep_their_type_and_the_frame_is_not_shared():
    frame = pd.DataFrame({"who": [1, 2], "what": [(0, "a"), "b"], "n": [1.0, 2.0], "at": [7, 8]})
    data = load_ratings(frame, columns={"user": "who", "item": "what", "rating": "n", "time": "at"})
    frame.loc[0, ["n", "at"]] = 9
    assert data.raw_ratings == [(1, (0, "a"), 1, 7), (2, "b", 2, 8)]


@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array", "lil_matrix"])
def test_a_matrixs_ids_are_its_rows_and_columns(form):
    matrix = getattr(scipy.sparse, form)(np.array([[0, 0, 4], [0, 0, 0], [2, 0, 5]]))
    assert [row[:3] for row in load_ratings(matrix).raw_ratings] == [
        (0, 2, 4),
        (2, 0, 2),
        (2, 2, 5),
    ]


@pytest.mark.filterwarnings("ignore:2 rating")
@pytest.mark.parametrize(("duplicates", "rating"), [("mean", 3), ("sum", 9), ("last", 6)])
def test_a_merged_repeat_keeps_its_latest_time(duplicates, rating):
    frame = pd.DataFrame(
        {"user": "a", "item": [*"pqpp"], "rating": [1, 4, 6, 2], "time": [5, 1, 9, 7]}
    )
    data = load_ratings(frame, duplicates=duplicates)
    assert data.raw_ratings == [("a", "p", rating, 9), ("a", "q", 4, 1)]
