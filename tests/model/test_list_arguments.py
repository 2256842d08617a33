"""Every shape of a list method's argument is understood or refused, and never ignored."""

import pandas as pd
import pyarrow as pa
import pytest

from helpers import as_rows, fit, parse
from surprise_ext import KNNBaseline, KNNBlend, KNNRidge, load_ratings

SHOP = "c1:tea=5,jam=3 c2:tea=4,jam=2,oat=5 c3:jam=1,oat=4,fig=2 c4:tea=2,fig=5"
MODEL = fit(parse(SHOP), user_based=False)  # lists oat, then fig, for c1
NUMBERED = fit(
    pd.DataFrame(
        {"user": [0, 1, 1, 1, 2, 2], "item": [0, 0, 4, 5, 1, 5], "rating": [4, 2, 3, 4, 5, 4]}
    ),
    user_based=False,
)


def test_a_frame_of_one_column_holds_ids():
    oat = pd.DataFrame({"item": ["oat"]})
    assert MODEL.recommend("c1", exclude=oat).item.tolist() == ["fig"]
    assert MODEL.recommend("c1", candidates=oat).item.tolist() == ["oat"]
    assert "oat" not in MODEL.similar("tea", exclude=oat).id.tolist()
    assert set(MODEL.recommend_all(users=pd.DataFrame({"user": ["c1"]}), fill=True).user) == {"c1"}


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
def test_pairs_hold_for_their_user_alone(table):
    pairs = table({"product_id": ["oat"], "customer": ["c1"]})
    assert MODEL.recommend_all(exclude=pairs).query("item == 'oat'").user.tolist() == ["c4"]
    only = MODEL.recommend_all(candidates=pairs, fill=True)
    assert as_rows(only[["user", "item"]]) == [["c1", "oat"]]


def test_an_arrow_column_is_a_list():
    column = pa.table({"item": [4]})["item"]
    assert NUMBERED.recommend(0, exclude=column).item.tolist() == [5]
    assert NUMBERED.recommend(0, candidates=column).item.tolist() == [4]
    lists = NUMBERED.recommend_all(users=pa.table({"user": [0]})["user"], fill=True)
    assert lists.source[0] == "model"


def test_a_tuple_may_be_an_id():
    rows = [("a", ("x", 1), 1), ("b", ("x", 1), 2), ("b", ("x", 2), 3), ("b", ("y", 1), 3)]
    model = fit(pd.DataFrame(rows, columns=["user", "item", "rating"]))
    assert model.recommend("a", exclude=[("x", 2)]).item.tolist() == [("y", 1)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"exclude": {"c1": ["oat"]}}, "columns user and item"),
        ({"exclude": [("c1", "oat")]}, "columns user and item"),
        ({"candidates": pd.Series([True, False])}, "list of item ids"),
        ({"exclude": pd.DataFrame({"a": ["c1"], "b": ["what"]})}, "named user and item"),
        ({"groups": {"oat": 1}}, "Give both"),
        ({"max_per_group": 1}, "Give both"),
        ({"groups": {"oat": 1}, "max_per_group": 0}, "max_per_group=0"),
        ({"groups": ["oat"], "max_per_group": 1}, "dict or a Series"),
        ({"groups": {"oat": ["a", "b"]}, "max_per_group": 1}, "one group"),
        ({"groups": {"cereal": "oat"}, "max_per_group": 1}, "no known item"),
        ({"groups": pd.Series([1, 2], ["oat", "oat"]), "max_per_group": 1}, "several groups"),
    ],
)
def test_another_shape_is_refused(arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MODEL.recommend_all(**arguments)


def test_pairs_need_lists_that_have_users():
    pairs = pd.DataFrame({"user": ["c1"], "item": ["oat"]})
    with pytest.raises(ValueError, match="no users to pair with"):
        MODEL.recommend_for(["tea"], exclude=pairs)


def test_a_column_of_items_does_not_pass_for_ratings():
    with pytest.raises(ValueError, match="tolist"):
        NUMBERED.recommend_for(pd.Series([4, 5], name="item"))
    assert NUMBERED.recommend_for(pd.Series({0: 4, 1: 5})).equals(
        NUMBERED.recommend_for({0: 4, 1: 5})
    )


def test_an_explanation_names_its_score():
    terms = MODEL.explain("c1", "oat", score="sum")
    assert terms.contribution.sum() == 3.25
    assert MODEL.recommend("c1").score[0] == 3.25
    assert (terms.attrs["score"], MODEL.explain("c1", "oat").attrs["score"]) == ("sum", "sum")


def test_options_that_change_after_the_fit_wait_for_the_next():
    model = fit(parse(SHOP), cls=KNNBaseline)
    before = model.recommend_for({"tea": 5}, score="rating")
    model.bsl_options["reg_u"] = 0
    assert model.recommend_for({"tea": 5}, score="rating").equals(before)


@pytest.mark.parametrize("cls", [KNNBlend, KNNRidge])
def test_another_trainset_changes_no_estimate_and_baselines_are_there(cls):
    model = cls().fit(parse(SHOP))
    before = model.predict("c1", "oat")
    assert [len(biases) for biases in model.compute_baselines()] == [4, 4]
    rows = [("c4", "fig", 5), ("c3", "oat", 1), ("c1", "tea", 2)]
    model.trainset = load_ratings(pd.DataFrame(rows)).build_full_trainset()
    assert model.predict("c1", "oat") == before
    assert before == model.test([("c1", "oat", None)])[0]


def test_a_list_that_has_changed_is_read_again():
    stock = ["oat", *(f"other {n}" for n in range(200))]
    for _ in range(2):
        assert MODEL.recommend("c1", candidates=stock).item.tolist() == ["oat"]
        assert MODEL.recommend("c1", exclude=pd.Index(stock)).item.tolist() == ["fig"]
    stock[0] = "fig"
    assert MODEL.recommend("c1", candidates=stock).item.tolist() == ["fig"]
