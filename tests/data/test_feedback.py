"""What the values mean is decided once, and a stray value or row does not change it."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

from surprise_ext import (
    Dataset,
    KNNAuto,
    KNNBasic,
    KNNBlend,
    KNNRidge,
    Reader,
    load_events,
    load_model,
    load_ratings,
)
from surprise_ext._data.dataset import ratings_of
from surprise_ext.cli import main
from surprise_ext.evaluation import compare, precision_recall_at_k
from surprise_ext.model_selection import KFold

pytestmark = pytest.mark.filterwarnings("ignore:.*repeated an earlier")

N_ROWS = 900
DRAWS = {
    "stars": lambda rng: rng.choice([1, 2, 3, 4, 5], N_ROWS, p=[0.05, 0.1, 0.25, 0.35, 0.25]),
    "jokes": lambda rng: rng.normal(1, 4, N_ROWS).clip(-10, 10).round(2),
    "strengths": lambda rng: rng.choice([1, 3, 5], N_ROWS, p=[0.8, 0.15, 0.05]),
    "logarithms": lambda rng: np.log1p(rng.geometric(0.3, N_ROWS)),
    "read or rated": lambda rng: rng.choice([0, 5, 7, 8, 10], N_ROWS, p=[0.6, 0.1, 0.1, 0.1, 0.1]),
    "labels": lambda rng: rng.choice([0, 1], N_ROWS, p=[0.3, 0.7]),
    "thumbs": lambda rng: rng.choice([-1, 1], N_ROWS, p=[0.3, 0.7]),
    "clicks": lambda rng: np.ones(N_ROWS),
    "plays": lambda rng: np.ceil(rng.lognormal(1, 1.2, N_ROWS)),
}
FEEDBACK = dict.fromkeys(DRAWS, "stars") | {"plays": "counts"}
FEEDBACK |= dict.fromkeys(["labels", "thumbs", "clicks"], "likes")


def frame_of(shape, seed=0):
    rng = np.random.default_rng(seed)
    users, items = np.divmod(rng.choice(60 * 50, N_ROWS, replace=False), 50)
    values = DRAWS[shape](rng).astype(float)
    return pd.DataFrame({"user": users, "item": items, "rating": values})


def jaccard(user_based=False, **settings):
    options = {"name": "jaccard", "user_based": user_based}
    return KNNBasic(sim_options=options, verbose=False, **settings)


def ridge(**settings):
    fixed = {"reg": 10, "reg_scale": 0, "activity": 0, "popularity": 0, "rank": 0, "broad": 0}
    return KNNRidge(**fixed | settings, verbose=False)


def feedback_of(data):
    return ratings_of(data).feedback.name


def values_of(model):
    trainset = model.trainset
    return {
        (trainset.to_raw_uid(user), trainset.to_raw_iid(item)): value
        for user, item, value in trainset.all_ratings()
    }


@pytest.mark.parametrize("shape", DRAWS)
@pytest.mark.parametrize("stray", [-99, -1, 0, 0.5, 2, 10, 99, 5000])
@pytest.mark.parametrize("is_new_row", [False, True])
def test_one_stray_changes_neither_the_feedback_nor_who_gets_a_list(shape, stray, is_new_row):
    frame = frame_of(shape, seed=abs(int(stray)))
    assert feedback_of(load_ratings(frame)) == FEEDBACK[shape]
    if is_new_row:
        frame = pd.concat([frame, pd.DataFrame({"user": [999], "item": [999], "rating": [stray]})])
    else:
        frame.loc[17, "rating"] = stray
    data = load_ratings(frame)
    assert feedback_of(data) == FEEDBACK[shape]
    for model in (jaccard(), ridge()):
        assert model.fit(data).recommend_all().user.nunique() >= 0.9 * 60


@pytest.mark.parametrize(("shape", "stray"), [("labels", 2), ("thumbs", 0)])
def test_labels_stay_likes_beside_a_few_other_values(shape, stray):
    frame = frame_of(shape)
    frame.loc[:8, "rating"] = stray
    assert feedback_of(load_ratings(frame)) == "likes"


@pytest.mark.parametrize("stray", [-99, 10, 50])
def test_a_stray_rating_does_not_move_the_limit_of_a_dislike(stray):
    frame = frame_of("stars")
    frame.loc[0, "rating"] = stray
    assert ridge().fit(frame).best_params_["threshold"] == 3


@pytest.mark.parametrize("shape", [name for name in DRAWS if FEEDBACK[name] == "stars"])
def test_at_most_a_third_are_dislikes_and_at_least_half_are_hits(shape):
    ratings = ratings_of(load_ratings(frame_of(shape)))
    assert np.mean(ratings.values < ratings.feedback.like_threshold(ratings)) <= 1 / 3
    assert np.mean(ratings.values >= ratings.feedback.hit_threshold(ratings)) >= 1 / 2


def test_values_with_a_given_scale_are_never_counts():
    low = frame_of("plays").assign(rating=lambda frame: frame.rating.clip(1, 27) // 3 + 1)
    assert feedback_of(load_ratings(low)) == "counts"
    assert feedback_of(load_ratings(low, rating_scale=(1, 10))) == "stars"
    assert feedback_of(Dataset.load_from_df(low, Reader(rating_scale=(1, 10)))) == "stars"


def test_every_part_of_a_split_and_a_saved_model_keep_the_feedback(tmp_path):
    data = load_ratings(frame_of("stars").rename(columns={"rating": "plays"}))
    model = jaccard().fit(next(KFold(random_state=0).split(data))[0])
    model.save(tmp_path / "m")
    assert load_model(tmp_path / "m")._fit_.ratings.feedback.name == "counts"


@pytest.mark.parametrize(
    ("shape", "value", "weight"),
    [
        ("stars", 2, 0),
        ("stars", 4, 4),
        ("plays", 20, math.log(21)),
        ("plays", 10**6, math.log1p(10**6)),
        ("labels", 0, 0),
        ("thumbs", -1, 0),
        ("thumbs", 1, 1),
    ],
)
def test_what_a_value_weighs(shape, value, weight):
    model = jaccard(k=50).fit(frame_of(shape))
    unit = 3 if shape == "stars" else math.log(2) if shape == "plays" else 1
    plain = model.recommend_for({7: 3 if shape == "stars" else 1}, 3)
    found = model.recommend_for({7: value}, 3)
    assert found.score.tolist() == pytest.approx(
        list(plain.score * weight / unit) if weight else []
    )


def test_a_like_of_zero_or_less_still_weighs_something_and_less_than_a_better_one():
    model = jaccard().fit(frame_of("jokes"))
    scores = [model.recommend_for({7: rating}, 1).score[0] for rating in (-0.3, 0, 9)]
    assert 0 < scores[0] < scores[1] < scores[2]
    assert model.recommend_for({7: -9}).empty


def two_tastes():
    rows = [
        (f"{genre} fan {fan}", f"{genre} {film}", 5)
        for genre in ("horror", "comedy")
        for fan in range(15)
        for film in range(9)
        if (fan + film) % 4
    ]
    rows += [("me", f"horror {film}", 1) for film in range(6)] + [("me", "comedy 0", 3)]
    return pd.DataFrame(rows, columns=["user", "item", "rating"])


@pytest.mark.parametrize("make", [jaccard, KNNBlend])
def test_dislikes_lead_to_nothing_unless_the_plain_sum_is_asked_for(make):
    assert make().fit(two_tastes()).recommend("me", 3).item.str.startswith("comedy").all()
    plain = make(threshold=None).fit(two_tastes())
    assert plain.recommend("me", 3).item.str.startswith("horror").all()


@pytest.mark.parametrize("make", [jaccard, KNNAuto, KNNBlend])
def test_an_explanation_adds_up_and_shows_the_ratings_as_they_were_given(make):
    model = make().fit(frame := frame_of("jokes"))
    item, score = model.recommend(3, 1).iloc[0]
    terms = model.explain(3, int(item))
    assert terms.contribution.sum() == pytest.approx(score)
    assert set(terms.rating) <= set(frame.rating)


def test_train_passes_its_threshold_to_a_knn(tmp_path):
    two_tastes().to_csv(tmp_path / "r.csv", index=False)
    line = f"train {tmp_path}/r.csv --algo KNNBasic --threshold None --output {tmp_path}/m"
    assert main(line.split()) == 0
    assert load_model(tmp_path / "m").recommend("me", 1).item[0].startswith("horror")


def test_a_bad_threshold_is_refused_at_the_fit():
    with pytest.raises(ValueError, match="threshold='high'"):
        jaccard(threshold="high").fit(two_tastes())


def with_banner():
    frame = frame_of("labels")
    shown = pd.DataFrame({"user": range(5, 60), "item": 999, "rating": 0.0})
    return pd.concat([frame, shown], ignore_index=True)


@pytest.mark.parametrize("make", [jaccard, lambda: jaccard(user_based=True), ridge, KNNBlend])
def test_an_item_that_is_often_shown_and_never_liked_is_not_listed(make):
    model = make().fit(with_banner())
    assert 999 not in model.recommend_all(10, users=range(5), fill=True).item.tolist()
    assert 999 not in model.recommend("stranger", 10, fill=True).item.tolist()


def test_most_popular_counts_likes():
    rows = [(user, "banner", 0) for user in range(9)] + [(user, "tea", 1) for user in range(5)]
    train = pd.DataFrame([*rows, (20, "jam", 1)], columns=["user", "item", "rating"])
    folds = [(load_ratings(train).build_full_trainset(), [(20, "tea", 1)])]
    table = compare({"knn": jaccard()}, train, folds, top_n=1).set_index("algorithm")
    assert table.top_ndcg["most_popular"] == 1


def test_a_recent_item_is_a_usual_count():
    model = jaccard().fit(frame := frame_of("plays"))
    item = next(item for item in range(50) if item not in set(frame.item[frame.user == 3]))
    usual = model.recommend(3, recent={item: frame.rating.median()})
    pd.testing.assert_frame_equal(model.recommend(3, recent=[item]), usual)


def rows_with_repeats(column, draw, seed):
    rng = np.random.default_rng(seed)
    ids = {"user": rng.integers(8, size=200), "item": rng.integers(9, size=200)}
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.permutation(200), "D")
    return pd.DataFrame({**ids, column: draw(rng)[:200], "date": dates})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("duplicates", [None, "sum", "mean", "last"])
@pytest.mark.parametrize(
    ("column", "shape", "usual"),
    [("rating", "stars", "last"), ("plays", "plays", "sum"), ("rating", "labels", "last")],
)
def test_a_fit_and_an_update_read_the_same_rows_alike(column, shape, usual, duplicates, seed):
    rows = rows_with_repeats(column, DRAWS[shape], seed)
    by_pair = rows.sort_values("date").groupby(["user", "item"])[column]
    expected = pytest.approx(by_pair.agg(duplicates or usual).to_dict())
    assert values_of(jaccard().fit(load_ratings(rows, duplicates=duplicates))) == expected
    first = jaccard().fit(load_ratings(rows[:150], duplicates=duplicates))
    assert values_of(first.updated(rows[150:])) == expected


def test_without_times_a_repeated_rating_is_the_mean_in_a_fit_and_within_an_update():
    rows = pd.DataFrame({"user": "ann", "item": "tea", "rating": [5, 1]})
    stars = frame_of("stars").astype({"user": str, "item": str})
    assert values_of(jaccard().fit(pd.concat([stars, rows])))["ann", "tea"] == 3
    assert values_of(jaccard().fit(stars).updated(rows))["ann", "tea"] == 3


@pytest.mark.parametrize("as_given", [lambda predictions: predictions, list])
@pytest.mark.parametrize("load", [load_ratings, load_events])
def test_precision_of_estimates_is_refused_on_clicks(load, as_given):
    trainset, testset = next(
        KFold(random_state=0).split(load(frame_of("clicks")[["user", "item"]]))
    )
    with pytest.raises(ValueError, match="evaluate_ranking"):
        precision_recall_at_k(as_given(jaccard().fit(trainset).test(testset)))


def test_precision_of_estimates_is_that_of_compare():
    data = load_ratings(frame_of("stars").eval("rating = rating + 5"), rating_scale=(1, 10))
    fold = next(KFold(random_state=0).split(data))
    predictions = jaccard().fit(fold[0]).test(fold[1])
    row = compare({"knn": jaccard()}, data, [fold]).iloc[0]
    assert precision_recall_at_k(predictions) == pytest.approx((row.precision, row.recall))
    saved = pickle.loads(pickle.dumps(predictions))
    assert type(saved) is list
    with pytest.raises(ValueError, match="Give threshold="):
        precision_recall_at_k(saved)
