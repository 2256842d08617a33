"""The contract that every measure of the registry joins."""

import pickle

import numpy as np
import pytest
import surprise

import references
from helpers import (
    all_pairs,
    assert_same_bits,
    assert_stock_numbers,
    dataset,
    each_side,
    fit,
    parse,
    random_trainset,
)
from surprise_ext import KNNWithMeans, similarities
from surprise_ext._core import parallel
from surprise_ext._measures.built_in import MEASURES

VARIANTS = [
    *({"name": name} for name in MEASURES),
    {"name": "ratio_sparse", "overlap_weight": 0},
    {"name": "ratio_sparse", "overlap_weight": 1},
    {"name": "pearson", "means": "all"},
    {"name": "variance_weighted_pearson", "means": "all"},
    {"name": "cosine", "common_ratings_only": False},
    {"name": "pearson_baseline", "shrinkage": 0},
    {"name": "bm25", "k1": 100, "b": 0.3},
    {"name": "rp3beta", "alpha": 1, "beta": 0},
    {"name": "asymmetric_cosine", "alpha": 0.2},
    {"name": "tversky", "alpha": 0, "beta": 0.7},
]
each_variant = pytest.mark.parametrize(
    "options", VARIANTS, ids=lambda options: "-".join(map(str, options.values()))
)
each_measure = pytest.mark.parametrize("name", MEASURES)
SCALES = {
    "stars": (1, 2, 3, 4, 5),
    "tenths": (0, 0.1, 0.2, 0.3, 0.4, 0.6),
    "continuous": tuple(np.linspace(-10, 10, 2001).round(2).tolist()),
}


def assert_matches_reference(trainset, options):
    algo = fit(trainset, **options)
    expected = np.array(references.matrix(trainset, options, *algo.switch(algo.bu, algo.bi)))
    np.testing.assert_allclose(algo.sim, expected, rtol=1e-8, atol=1e-10)
    return algo.sim, expected


@each_variant
@each_side
@pytest.mark.parametrize("scale", SCALES)
def test_matches_its_reference(options, user_based, scale):
    trainset = random_trainset(levels=SCALES[scale])
    sim, expected = assert_matches_reference(trainset, {**options, "user_based": user_based})
    assert sim.dtype == np.float64
    assert np.isfinite(sim).all()
    assert (sim.diagonal() == 1).all()
    if options["name"] != "rp3beta" and "alpha" not in options:
        assert_same_bits(sim, sim.T)
    # A zero is exact. But Surprise's own numerator keeps its round-off, and nhsm, a product of
    # sigmoids with no difference in it, really is that small on a wide scale.
    if options not in ({"name": "pearson"}, {"name": "nhsm"}):
        assert not sim[np.abs(expected) < 1e-14].any()


@each_measure
@pytest.mark.filterwarnings("ignore:shrinkage and significance")
@pytest.mark.parametrize(
    "extra",
    [{"min_support": 0}, {"min_support": 3}, {"shrinkage": 5, "significance": 2.5}],
    ids=str,
)
def test_shared_options_match_the_reference(name, extra):
    trainset = random_trainset(density=0.35, seed=1)
    sim, _ = assert_matches_reference(trainset, {"name": name, **extra})
    assert_same_bits(fit(trainset, name, storage="on_demand", **extra).sim[3], sim[3])


@each_variant
@each_side
def test_storages_and_threads_change_no_bit(options, user_based, monkeypatch):
    monkeypatch.setattr(parallel, "SMALLEST_BAND", 1)
    trainset = random_trainset(70, 45, 0.07, SCALES["tenths"])
    testset = all_pairs(trainset)
    dense, *others = (
        fit(trainset, cls=KNNWithMeans, args=args, user_based=user_based, storage=how, **options)
        for how, n_threads in [("dense", 1), ("dense", 3), ("on_demand", 1), ("on_demand", 5)]
        for args in [{"k": 2, "n_threads": n_threads}]
    )
    predictions, graph = dense.test(testset), dense.neighbor_graph(5).toarray()
    for other in others:
        assert_same_bits([other.sim[x] for x in range(other.n_x)], dense.sim)
        assert other.test(testset) == predictions
        assert_same_bits(other.neighbor_graph(5).toarray(), graph)


@pytest.mark.parametrize("name", ["ratio_sparse", "cjacmd", "pip", "nhsm", "bcf"])
def test_so_many_distinct_ratings_that_no_table_is_built(name):
    rng = np.random.default_rng(0)
    ratings = rng.uniform(1, 5, (1800, 3)).round(6)
    ratings[:6, 0] = 2.5
    rows = [(u, (u + step) % 40, r) for (u, step), r in np.ndenumerate(ratings)]
    trainset = dataset(rows).build_full_trainset()
    sim, data = fit(trainset, name, storage="on_demand").sim, references.Data(trainset)
    for i, j in [(0, 1), (0, 5), (2, 41), (700, 1790)]:
        expected = references.similarity(data, data.profiles[i], data.profiles[j], {"name": name})
        assert sim[i, j] == sim[j, i]
        assert sim[j, i] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["pip", "nhsm"])
def test_so_few_distinct_ratings_that_terms_are_tabulated(name):
    assert_matches_reference(random_trainset(25, 6, 0.8), {"name": name})


EXAMPLE = "a:p=5,q=3,r=1 b:p=4,q=1,r=2,s=5 c:p=2,q=4,s=3,t=4 d:t=2,w=5 e:p=3"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("ratio_sparse", {}, [0.488542, 0.4925, 0.280556]),
        ("adjusted_cosine", {}, [-0.01899, -0.882699, 0.0]),
        ("jaccard", {}, [0.75, 0.6, 0.0]),
        ("variance_weighted_pearson", {}, [0.497043, -0.67184, 0.0]),
        ("binary_cosine", {}, [0.866025, 0.75, 0.0]),
        ("tmj", {}, [0.575014, 0.391515, 0.0]),
        ("cjacmd", {}, [2.655745, 2.142873, 1.0]),
        ("spearman", {}, [0.426401, -0.735767, 0.0]),
        ("constrained_pearson", {}, [0.57735, -0.707107, 0.0]),
        ("dice", {}, [0.857143, 0.75, 0.0]),
        ("jmsd", {}, [0.65625, 0.3875, 0.0]),
        ("pip", {}, [1299.0, 154.75, 0.0]),
        ("nhsm", {}, [0.025296, 0.006954, 0.0]),
        ("bcf", {}, [2.584944, -1.553258, 0.358719]),
        ("log_likelihood", {}, [0.792492, 0.268418, 0.0]),
        ("ratio_sparse", {"overlap_weight": 0}, [0.558333, 0.615625, 0.561111]),
        ("variance_weighted_pearson", {"means": "all"}, [0.598335, -0.741331, 0.0]),
        ("cosine", {"common_ratings_only": False}, [0.623056, 0.593442, 0.0]),
        ("pearson", {"significance": 50}, [0.039279, -0.043235, 0.0]),
        ("pearson", {"shrinkage": 100}, [0.012836, -0.014129, 0.0]),
    ],
)
def test_expected_values(name, options, expected):
    sim = fit(parse(EXAMPLE), name, **options).sim
    assert [sim[0, 1], sim[1, 2], sim[0, 3]] == pytest.approx(expected, abs=1e-6)


def table(text):
    cells = [
        (user, item, rating)
        for user, row in enumerate(text.split("/"))
        for item, rating in enumerate(row.split())
    ]
    return dataset([cell for cell in cells if cell[2] != "-"], (1, 7)).build_full_trainset()


def test_published_pearson_of_the_recommender_systems_handbook():
    sim = fit(table("5 1 - 2 2 / 1 5 2 5 5 / 2 - 3 5 4 / 4 3 5 3 -"), "pearson", means="all").sim
    published = [-0.938, -0.839, 0.659, 0.922, -0.787, -0.659]
    assert sim[np.triu_indices(4, 1)] == pytest.approx(published, abs=1e-3)


def test_published_adjusted_cosine_of_aggarwal():
    trainset = table("7 6 7 4 5 4 / 6 7 - 4 3 4 / - 3 3 1 1 - / 1 2 2 3 3 4 / 1 - 1 2 3 3")
    sim = fit(trainset, "adjusted_cosine", user_based=False).sim
    assert sim[0, 1:] == pytest.approx([0.735, 0.912, -0.848, -0.813, -0.990], abs=1e-3)


each_function = pytest.mark.parametrize("name", [n for n in MEASURES if n != "pearson_baseline"])


@each_function
def test_function_in_surprises_form(name):
    trainset, function = random_trainset(), getattr(similarities, name)
    assert_same_bits(
        function(trainset.n_users, trainset.ir, 2), fit(trainset, name, min_support=2).sim
    )
    assert pickle.loads(pickle.dumps(function)) is function


@each_function
def test_function_with_xs_that_rated_nothing(name):
    function = getattr(similarities, name)
    sim = function(4, {"p": [(2, 1.0), (0, 4.0)], "q": [], "r": [(0, 2.0)]}, 0)
    assert sim[1].tolist() == [0, 1, 0, 0]
    assert np.isfinite(sim).all()
    assert function(2, {}, 0).tolist() == [[1, 0], [0, 1]]
    assert function(0, {}, 1).shape == (0, 0)


@each_function
@pytest.mark.parametrize("x", [-1, 3, 2**32, 10**30])
def test_function_refuses_an_x_out_of_range(name, x):
    with pytest.raises(ValueError, match=f"{x} is out of range"):
        getattr(similarities, name)(3, {0: [(0, 1.0), (x, 2.0)]}, 1)


def test_function_checks_its_other_input():
    with pytest.raises(ValueError, match="x=1 for y='q' is nan"):
        similarities.jaccard(2, {"p": [], "q": [(0, 1.0), (1, np.nan)]}, 1)
    with pytest.raises(ValueError, match="n_x=-1"):
        similarities.jaccard(-1, {}, 1)
    with pytest.raises(TypeError):
        similarities.jaccard(2, {0: [(0.5, 1.0)]}, 1)
    with pytest.raises(MemoryError, match="GiB"):
        similarities.jaccard(10**7, {}, 1)
    with pytest.warns(UserWarning, match="repeated"):
        assert similarities.jaccard(2, {0: [(0, 1), (1, 1), (1, 3)]}, 1)[0, 1] == 1


def test_ratio_function_takes_a_scale_and_a_weight():
    yr = {0: [(0, 1.0)], 1: [(1, 3.0)]}
    assert similarities.ratio_sparse(2, yr, 0)[0, 1] == pytest.approx(1 / 3 / 2)
    assert similarities.ratio_sparse(2, yr, 0, (0, 5), 0)[0, 1] == pytest.approx(2 / 4)
    assert similarities.ratio_sparse(2, yr, 1)[0, 1] == 0


@pytest.mark.parametrize("name", ["cosine", "msd", "pearson"])
@pytest.mark.parametrize("levels", [(4, 5, 5, 5), (0, 9.5, 10, 10)], ids=["whole", "halves"])
def test_profiles_that_overflow_packed_sums_keep_surprises_bits(name, levels):
    trainset = random_trainset(4, 5000, 0.9, levels)
    stock = fit(trainset, name, surprise.KNNBasic).sim
    for storage in ("dense", "on_demand"):
        assert_stock_numbers(list(fit(trainset, name, storage=storage).sim), stock)


@each_variant
def test_a_function_takes_its_measures_options(options):
    trainset, own = random_trainset(), {key: options[key] for key in options if key != "name"}
    algo = fit(trainset, **options, min_support=2, significance=3 * (options["name"] == "tmj"))
    rest = (trainset.global_mean, algo.bu, algo.bi) if algo.bu is not None else ()
    matrix = getattr(similarities, options["name"])(
        algo.n_x, algo.yr, 2, *rest, **own, significance=algo.sim_options["significance"]
    )
    assert_same_bits(matrix, algo.sim)


def test_pearson_baseline_has_surprises_form():
    algo = fit(random_trainset(), "pearson_baseline")
    arguments = algo.n_x, algo.yr, 1, algo.trainset.global_mean, algo.bu, algo.bi, 20
    stock = surprise.similarities.pearson_baseline(*arguments)
    assert_stock_numbers(similarities.pearson_baseline(*arguments), stock)
    with pytest.raises(ValueError, match="y_biases"):
        similarities.pearson_baseline(*arguments[:5], algo.bi[:2])
