"""The measure `features`, and the times, series and features that a formula can read."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from helpers import each_side, each_storage, fit, parse, random_features, random_frame
from references import feature_cosine
from surprise_ext import KNNRidge, formula
from surprise_ext.datasets._side_files import load_features

FRAME = random_frame()


def ids_of(user_based):
    return FRAME["user" if user_based else "item"].unique().tolist()


def off_diagonal(matrix):
    matrix = np.asarray(matrix, float)
    return matrix[~np.eye(len(matrix), dtype=bool)]


def item_cosines(features):
    return np.asarray(fit(FRAME, "features", user_based=False, features=features).sim)


@each_side
@each_storage
def test_features_is_the_cosine_of_weighted_categories(user_based, storage):
    ids = ids_of(user_based)
    features = random_features([*ids[1:], "not rated"])
    expected = [[feature_cosine(features, i, j) for j in ids] for i in ids]
    as_formula = formula(lambda pair: pair.measure("features", features=features))
    for options in (
        {"name": "features", "features": features},
        {"name": as_formula, "min_support": 0},
    ):
        model = fit(FRAME, **options, user_based=user_based, storage=storage)
        for same in (model, pickle.loads(pickle.dumps(model))):
            np.testing.assert_allclose(off_diagonal(same.sim), off_diagonal(expected), atol=1e-12)


def test_floats_are_vectors():
    vectors = np.random.default_rng(0).normal(size=(len(ids_of(False)), 5))
    unit = vectors / np.linalg.norm(vectors, axis=1)[:, None]
    np.testing.assert_allclose(
        item_cosines(pd.DataFrame(vectors, ids_of(False))), unit @ unit.T, atol=1e-6
    )


def test_every_form_of_the_features_gives_the_same(tmp_path):
    features = random_features(ids_of(False))
    text = features.assign(tags=features.tags.str.join("|")).rename_axis("sku").assign(note="x")
    text.to_csv(tmp_path / "f.csv", sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    forms = [
        features.explode("tags"),
        features.rename_axis("item_id").reset_index(),
        features.astype({"brand": "category"}),
        load_features(str(tmp_path / "f.csv"), ["brand", "tags"], "|"),
    ]
    for form in forms:
        np.testing.assert_allclose(item_cosines(form), item_cosines(features))
        model = pickle.loads(pickle.dumps(KNNRidge(features=form).fit(FRAME)))
        assert model.recommend_all().equals(model.fit(FRAME).recommend_all())


def test_a_feature_that_most_items_share_is_exact_too():
    items = [f"i{n}" for n in range(300)]
    features = random_features(items).assign(kind=["mug"] * 290 + ["pot"] * 10)
    frame = pd.DataFrame({"user": "a", "item": items, "rating": [1, 2] * 150})
    model = fit(frame, "features", user_based=False, features=features)
    row = np.asarray(model.sim)[0, 1:]
    assert row[:20] == pytest.approx([feature_cosine(features, "i0", item) for item in items[1:21]])
    assert model.similar("i0", 50).similarity.tolist() == pytest.approx(sorted(row)[::-1][:50])


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (pd.DataFrame({"brand": ["a", "b"]}), "set_index"),
        (
            pd.DataFrame({"v": [[1.0, 2.0]] * 12, "brand": "a"}, ids_of(False)),
            "vectors beside 'brand'",
        ),
        (random_features(["other"]), "Only 0 of"),
        ({"i1": "a"}, "Give a DataFrame"),
        (None, "features"),
    ],
)
def test_unclear_features_are_refused(features, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        item_cosines(features)


@each_side
@each_storage
def test_a_formula_reads_times_and_series(user_based, storage):
    x, y = ("user", "item") if user_based else ("item", "user")
    xs, ys = ids_of(user_based), ids_of(not user_based)
    age, price = pd.Series(range(1, len(xs)), xs[:0:-1]), pd.Series(range(len(ys)), ys) / 2
    brand = random_features(xs).brand

    @formula
    def everything(pair):
        near = pair.sum(
            lambda co: co.y.get(price) * co.j.get(age, 9) / (1 + abs(co.ti - 2 * co.tj))
        )
        return near + pair.i.get(age, 5) * (pair.i.get(brand) == pair.j.get(brand))

    def expected(i, j):
        shared = FRAME[FRAME[x] == i].merge(FRAME[FRAME[x] == j], on=y)
        gaps = 1 + abs(shared.timestamp_x - 2 * shared.timestamp_y)
        near = (shared[y].map(price).astype(float) * age.get(j, 9) / gaps).sum()
        return (near + age.get(i, 5) * (brand[i] == brand[j])) * (len(shared) > 0)

    found = fit(FRAME, everything, user_based=user_based, storage=storage).sim
    np.testing.assert_allclose(
        off_diagonal(found), off_diagonal([[expected(i, j) for j in xs] for i in xs])
    )


def test_dates_reach_a_formula_as_unix_seconds():
    frame = pd.DataFrame(
        {"user": ["a", "b"], "item": "p", "rating": [1, 2], "date": ["2024-01-01", "2024-01-02"]}
    )
    assert fit(frame, formula(lambda pair: pair.sum(lambda co: co.tj))).sim[0, 1] == 1704153600


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda pair: pair.sum(lambda co: co.ti), "times"),
        (lambda pair: pair.i.get({"u1": 1}), "Series"),
        (lambda pair: pair.i.get(pd.Series({"i1": 1})), "no value for any user"),
        (lambda pair: pair.i.get(pd.Series({"u1": "a"})) + 1, "[Cc]ategories"),
        (lambda pair: pair.sum(lambda co: co.ri - np.mean(co.ri)), "element by element.*pair.mean"),
        (lambda pair: pair.common / pair.common.max(), "element by element"),
    ],
)
@each_storage
def test_a_formula_that_cannot_work_says_why(function, cause, storage):
    with pytest.raises((ValueError, TypeError), match=cause):
        fit(FRAME.drop(columns="timestamp"), formula(function), storage=storage).sim[0, 1]


def test_a_formula_of_a_sparse_measure_asks_for_min_support():
    sparse = partial(fit, parse("a:p=4 b:q=2"), formula(lambda pair: pair.measure("ratio_sparse")))
    with pytest.raises(ValueError, match="min_support=0"):
        sparse(user_based=False)
    assert sparse(user_based=False, min_support=0).sim[0, 1] == 0.25
