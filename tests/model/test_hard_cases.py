"""Input on which Surprise fails. docs/differences.md lists the right results."""

import math

import numpy as np
import pytest

from helpers import all_pairs, assert_same_bits, dataset, each_class, each_storage, fit, parse
from surprise_ext import KNNAuto, KNNBaseline, KNNBasic, KNNWithZScore
from surprise_ext._measures.built_in import MEASURES

SMALL = "a:p=5,q=3,r=1 b:p=4,q=1,r=2,s=5 c:p=2,q=4,s=3"


@each_storage
@pytest.mark.parametrize(
    ("ratings", "scale", "options", "expected"),
    [
        ("a:p=0,q=4 b:p=3,r=2", (0, 5), {"name": "cosine"}, 0),
        ("a:p=1.3,q=1.3,r=1.3 b:p=1,q=2,r=3", (1, 5), {"name": "pearson"}, 0),
        ("a:p=2.4,q=2.4,r=2.4 b:p=2.8,q=2.8,r=2.8", (1, 5), {"name": "pearson"}, 0),
        ("a:p=3,q=3 b:p=3,q=3", (1, 5), {"name": "pearson_baseline"}, 0),
        ("a:p=1 b:q=2", (1, 5), {"name": "msd", "min_support": 0}, 0),
        ("a:p=1 b:q=2", (1, 5), {"name": "cosine", "min_support": 0}, 0),
        (
            "a:p=5,q=1 b:p=4,q=3,r=2",
            (1, 5),
            {"name": "adjusted_cosine", "user_based": False},
            -2 / math.sqrt(5),
        ),
        ("a:p=0 b:q=0,r=3", (0, 5), {"name": "ratio_sparse"}, 0.3125),
        ("a:p=-10 b:q=10", (-10, 10), {"name": "ratio_sparse"}, 1 / 42),
        ("a:p=1,q=2 b:p=2,q=4", (1, 5), {"name": "cosine", "shrinkage": 3}, 1 / 4),
        ("a:p=1,q=2 b:p=1,q=2", (1, 5), {"name": "msd", "shrinkage": 3}, 1 / 4),
        ("a:p=1,q=2 b:p=2,q=4", (1, 5), {"name": "pearson", "shrinkage": 3}, 1 / 4),
        ("a:p=0 b:p=0", (0, 5), {"name": "tmj"}, 0),
        ("a:p=.1,q=.7 b:p=-.3,q=-2.1", (-5, 5), {"name": "tmj"}, 0),
        ("a:p=3.1,q=3.2,r=2.7 b:p=3.3,q=3.3,r=3.3", (1, 5), {"name": "constrained_pearson"}, 0),
        ("a:p=1.1 b:p=1.2 c:p=1.3", (1, 5), {"name": "adjusted_cosine"}, 0),
    ],
)
def test_numbers(ratings, scale, options, expected, storage):
    sim = fit(parse(ratings, scale), storage=storage, **options).sim
    assert sim[0, 1] == pytest.approx(expected, rel=1e-12, abs=0)


@each_class
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("rating", [0, 0.1, 2.8, 1e-50, 1e50])
def test_all_ratings_equal(cls, name, rating):
    rows = [(u, i, rating) for u in range(7) for i in range(6) if u != i]
    trainset = dataset(rows, (0, max(rating, 5))).build_full_trainset()
    algo = fit(trainset, name, cls)
    assert np.isfinite(algo.sim).all()
    if MEASURES[name].centred:
        assert_same_bits(algo.sim + 0.0, np.eye(7))
    assert algo.predict(0, 0, clip=False).est == pytest.approx(rating, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", MEASURES)
def test_one_rating_and_extreme_ratings(name):
    assert fit(parse("a:p=3"), name).predict("a", "p").est == 3
    trainset = parse("a:p=1e50,q=-1e50,r=1e-50 b:p=1e50,q=-1e50,r=0 c:r=1e-50", (-1e50, 1e50))
    assert np.isfinite(fit(trainset, name).sim).all()


@each_class
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("tiny", [1e-60, 1e-155, 1e-200, 5e-324])
def test_a_rating_that_has_decayed_to_almost_nothing_is_taken(cls, name, tiny):
    trainset = parse(f"a:p={tiny},q=1,r={3 * tiny} b:p={2 * tiny},r={tiny},s=3 c:p=2,q=4", (0, 5))
    algo = fit(trainset, name, cls)
    assert np.isfinite(algo.sim).all()
    assert np.isfinite([algo.predict(*pair, clip=False).est for pair in all_pairs(trainset)]).all()


def test_zeros_below_the_scale_may_stand_for_no_rating():
    with pytest.raises(ValueError, match=r"rating_scale=\(0, 9\).*drop those rows"):
        fit(parse("a:p=0 b:p=2,q=9", (1, 10)), "msd")


def test_min_k_zero_without_neighbours_is_impossible():
    algo = fit(parse("a:p=1 b:q=2"), "msd", args={"min_k": 0})
    details = {"was_impossible": True, "reason": "Not enough neighbors."}
    assert algo.test([("a", "q", 1)]) == [("a", "q", 1, 1.5, details)]
    assert [algo.predict("a", "q", 1)] == [("a", "q", 1, 1.5, details)]


@pytest.mark.parametrize("ratings", ["a:p=3,q=3 b:p=3,q=3,r=3", "a:p=1,q=5 b:p=2.8,q=2.8,r=2.8"])
def test_z_score_without_spread(ratings):
    assert fit(parse(ratings), "msd", KNNWithZScore).predict("a", "r").est == 3


@pytest.mark.parametrize("cls", [KNNBasic, KNNBaseline, KNNAuto])
@pytest.mark.parametrize("bad", ["nan", "inf", "-inf", "1e51", "-1e51"])
def test_an_unusable_rating_is_refused_and_the_last_fit_stays(cls, bad):
    algo = cls(verbose=False).fit(parse(SMALL))
    before = algo.predict("a", "s")
    with pytest.raises(ValueError, match="user 'b', item 'q'"):
        algo.fit(parse(f"a:p=1 b:p=2,q={bad}"))
    assert algo.predict("a", "s") == before


@each_class
def test_repeated_pairs_are_merged_in_a_copy(cls):
    trainset = parse("a:p=4 b:p=4,q=1,p=2 c:q=5,p=1,p=1")
    with pytest.warns(UserWarning, match="2 rating") as caught:
        algo = fit(trainset, "msd", cls, min_support=2)
    clean = fit(parse("a:p=4 b:p=3,q=1 c:q=5,p=1"), "msd", cls, min_support=2)
    assert len(caught) == 1
    assert trainset.n_ratings == 7
    assert len(trainset.ur[1]) == 3
    assert vars(algo.trainset) == vars(clean.trainset)
    assert algo.sim[0, 1] == 0
    assert algo.test(all_pairs(trainset)) == clean.test(all_pairs(trainset))


def test_a_few_ratings_off_the_scale_warn_and_many_are_refused():
    others = " ".join(f"u{n}:r=3" for n in range(7))
    with pytest.warns(UserWarning, match=r"from 2 to 9, and 10.0% lie outside") as caught:
        algo = fit(parse(f"a:p=2 b:p=2,q=9 {others}"), "msd")
    assert len(caught) == 1
    assert caught[0].filename.endswith("helpers.py")
    assert algo.predict("a", "q").est == 5
    with pytest.raises(ValueError, match=r"Reader\(rating_scale=\(2, 9\)\)"):
        fit(parse("a:p=2 b:p=2,q=9"), "msd")


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"sim_options": {"min_suport": 9}}, "'min_support'"),
        ({"sim_options": {"min_k": 9}}, "Give it to the model itself"),
        ({"sim_options": {"user-based": False}}, "'user_based'"),
        ({"bsl_options": {"regu": 9}}, "'reg_u'"),
        ({"bsl_options": {"shrinkage": 9}}, "Give it to sim_options"),
        ({"K": 1}, "Did you mean 'k'"),
        ({"sim_option": {}}, "Did you mean 'sim_options'"),
        ({"user_based": False}, "Give it to sim_options"),
        ({"n_epochs": 5}, "an argument of another model, SVD, so leave it out"),
        ({"k": 40, "sim_options": {"k": 9}}, "Give it to the model itself"),
        ({"userbased": False}, "'user_based', for sim_options"),
    ],
)
def test_a_near_miss_or_a_misplaced_key_is_refused(arguments, hint):
    with pytest.raises(ValueError, match=hint):
        KNNBasic(verbose=False, **arguments).fit(parse(SMALL))


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"random_state": 0}, "'random_state', so it is ignored"),
        ({"n_jobs": 2}, "ignored"),
        ({"reg_bu": 2}, "ignored. It is an argument of another model, SVD"),
        ({"n_cltr_u": 2}, "another model, CoClustering"),
        ({"sim_options": {"n_factors": 9}}, "ignored"),
        ({"sim_options": {"name": "ratio_sparse", "shrinkage": 5}}, "undoes"),
        ({"sim_options": {"name": "bcf", "significance": 5}}, "undoes"),
    ],
)
def test_likely_mistakes_warn_once(arguments, hint):
    with pytest.warns(UserWarning, match=hint) as caught:
        KNNBasic(verbose=False, **arguments).fit(parse(SMALL)).predict("a", "s")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("where", "key", "value"),
    [
        ("sim_options", "user_based", "False"),
        ("sim_options", "shrinkage", -1),
        ("sim_options", "shrinkage", math.nan),
        ("sim_options", "significance", "5"),
        ("sim_options", "overlap_weight", 2),
        ("sim_options", "min_support", 1.5),
        ("sim_options", "means", "whole"),
        ("sim_options", "common_ratings_only", "no"),
        ("sim_options", "storage", "ondemand"),
        ("bsl_options", "method", "gd"),
        ("bsl_options", "reg_u", -1),
        (None, "k", -1),
        (None, "k", True),
        (None, "min_k", -1),
        (None, "damping", -0.5),
        (None, "damping", math.inf),
        (None, "n_threads", 0),
    ],
)
def test_a_bad_value_is_named_with_its_rule(where, key, value):
    arguments = {where: {key: value}} if where else {key: value}
    with pytest.raises(ValueError, match=f"{key}={value!r} is not valid.*[Gg]ive"):
        KNNBasic(**arguments).fit(parse(SMALL))


def test_a_misspelt_measure_suggests_the_nearest():
    algo = KNNBasic(sim_options={"name": "jacard"})
    with pytest.raises(NameError, match=r"Wrong sim name 'jacard'\. Did you mean 'jaccard'"):
        algo.fit(parse(SMALL))


@pytest.mark.parametrize("options", [None, {"name": None, "user_based": None, "min_support": None}])
def test_none_means_the_default(options):
    algo = KNNBasic(sim_options=options, verbose=False).fit(parse(SMALL))
    assert algo.test(all_pairs(algo.trainset)) == fit(parse(SMALL), "msd").test(
        all_pairs(algo.trainset)
    )


@pytest.mark.parametrize("cls", [KNNBasic, KNNAuto])
@pytest.mark.parametrize(
    ("method", "args"),
    [("predict", "ap"), ("test", [[]]), ("recommend", "a"), ("similar", "a"), ("explain", "ap")],
)
def test_use_before_fit_says_to_call_fit(cls, method, args):
    with pytest.raises(AttributeError, match="Call fit"):
        getattr(cls(), method)(*args)


@pytest.mark.parametrize(
    ("known", "given", "hint"), [(str, int, '"1" is known'), (int, str, " 1 is known")]
)
def test_ids_of_the_wrong_type_are_refused(known, given, hint):
    algo = fit(dataset([(known(1), known(8), 4), (known(2), known(8), 2)]).build_full_trainset())
    for call in (algo.predict, lambda *ids: algo.test([(*ids, None)])):
        with pytest.raises(KeyError, match=hint):
            call(given(1), given(8))
    assert algo.predict(given(3), known(8)).details["was_impossible"]


def test_str_is_as_in_surprise_and_repr_has_the_settings():
    algo = KNNBasic(sim_options={"name": "jaccard"})
    assert str(algo).split(" ")[0].split(".")[-1] == "KNNBasic"
    assert "jaccard" in repr(algo)


def test_what_is_no_trainset_is_refused():
    with pytest.raises(TypeError, match="load_ratings reads a file"):
        KNNBasic().fit("ratings.csv")
    with pytest.raises(ValueError, match="no ratings"):
        KNNBasic().fit(dataset([]).build_full_trainset())
    trainset = parse(SMALL)
    trainset.ir[0].append((99, 3.0))
    with pytest.raises(ValueError, match="99 is out of range"):
        KNNBasic().fit(trainset)


def test_a_trainset_whose_defaultdict_was_read_by_mistake():
    trainset = parse(SMALL)
    assert trainset.ur[99] == []
    algo = fit(trainset)
    assert algo.predict("a", "s") == fit(parse(SMALL)).predict("a", "s")
    with pytest.raises(IndexError):
        algo.estimate(99, 0)


def test_diverging_baselines_are_refused():
    algo = KNNBaseline(bsl_options={"method": "sgd", "learning_rate": 1e9}, verbose=False)
    with pytest.raises(ValueError, match="diverged"):
        algo.fit(parse(SMALL))


@pytest.mark.parametrize("name", ["ratio_sparse", "jmsd", "pip", "nhsm", "constrained_pearson"])
def test_measures_that_use_the_scale_refuse_an_endless_one(name):
    with pytest.raises(ValueError, match="finite"):
        fit(parse(SMALL, (-math.inf, math.inf)), name)
