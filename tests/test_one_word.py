"""A Surprise script runs after `surprise` is replaced by `surprise_ext` throughout."""

import importlib
import itertools
import pickle
import pkgutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import surprise

import surprise_ext
from helpers import STOCK_MEASURES, assert_stock_numbers, each_side, fit
from surprise_ext import SVD, AlgoBase, formula
from surprise_ext.prediction_algorithms.knns import SymmetricAlgo

THEIRS = [module.name for module in pkgutil.walk_packages(surprise.__path__, "surprise.")]


def python(code, given=b""):
    return subprocess.check_output([sys.executable, "-c", code], input=given).decode().split()


@pytest.mark.parametrize("name", [name for name in THEIRS if "._" not in name])
def test_a_submodule_has_all_of_surprises_names_and_our_classes(name):
    theirs, ours = map(importlib.import_module, (name, name.replace("surprise", "surprise_ext")))
    for member, value in vars(theirs).items():
        if member[0] != "_" and getattr(value, "__module__", "") == name:
            if isinstance(value, type) and member in surprise_ext.__all__:
                assert getattr(ours, member) is getattr(surprise_ext, member)
            assert hasattr(ours, member)
            assert value.__module__ == name  # Surprise's own module is as it was


def test_what_a_tutorial_imports_is_ours_and_opens_in_a_fresh_process(split):
    from surprise_ext.prediction_algorithms import knns, matrix_factorization

    assert knns.KNNBasic is surprise_ext.KNNBasic
    assert surprise_ext.KNNBasic is not surprise.prediction_algorithms.KNNBasic
    models = [knns.KNNBasic(verbose=False), matrix_factorization.SVD(2)]
    saved = pickle.dumps([model.fit(split[0]) for model in models])
    code = "import pickle, sys\nfor model in pickle.load(sys.stdin.buffer):\n"
    code += "    print(model.predict('u1', 'i1').est)"
    assert python(code, saved) == [str(model.predict("u1", "i1").est) for model in models]


def test_the_first_import_loads_no_large_library():
    loaded = python("import sys; from surprise_ext import KNNBasic, Dataset; print(*sys.modules)")
    assert {"pandas", "pyarrow", "scipy", "tqdm"}.isdisjoint(loaded)


@each_side
@pytest.mark.parametrize("name", STOCK_MEASURES)
@pytest.mark.parametrize("base", [AlgoBase, SymmetricAlgo])
def test_a_users_algorithm_gets_surprises_bits(split, base, name, user_based):
    ours, theirs = (
        cls(sim_options={"name": name, "user_based": user_based})
        for cls in (type("Mine", (base,), {}), surprise.AlgoBase)
    )
    ours.verbose = False
    ours.fit(split[0]), theirs.fit(split[0])
    assert_stock_numbers(ours.compute_similarities(), theirs.compute_similarities())
    assert_stock_numbers(*(np.concatenate(algo.compute_baselines()) for algo in (ours, theirs)))


@pytest.mark.parametrize("name", ["ratio_sparse", formula(lambda pair: pair.common)])
def test_a_users_algorithm_gets_our_measures(split, name):
    algo = AlgoBase(sim_options={"name": name}).fit(split[0])
    np.testing.assert_array_equal(algo.compute_similarities(), fit(split[0], name).sim)


def test_every_algorithm_is_an_algobase_but_not_a_users_subclass():
    mine = type("Mine", (AlgoBase,), {})
    for algo in (SVD(), surprise.KNNBasic(), surprise_ext.KNNRidge(), mine()):
        assert isinstance(algo, AlgoBase)
        assert isinstance(algo, surprise.AlgoBase)
    assert not isinstance(SVD(), mine | SymmetricAlgo)
    assert not isinstance(3, AlgoBase)
    assert isinstance(surprise_ext.KNNBasic(), SymmetricAlgo)


@pytest.mark.parametrize("fill", [None, 0])
def test_the_anti_testset_is_surprises(data, fill):
    rows = [row[:3] for row in data.raw_ratings]
    frame = pd.DataFrame(rows)
    ours, theirs = (
        module.Dataset.load_from_df(frame, module.Reader()).build_full_trainset()
        for module in (surprise_ext, surprise)
    )
    assert ours.build_anti_testset(fill) == theirs.build_anti_testset(fill)


def test_no_frame_is_a_value_error_as_in_surprise():
    with pytest.raises(ValueError, match="DataFrame"):
        surprise_ext.Dataset.load_from_df(None, None)


@pytest.mark.parametrize("name", [name for name in THEIRS if "._" not in name])
def test_a_subclass_among_surprises_names_is_one_among_ours(name):
    theirs, ours = map(importlib.import_module, (name, name.replace("surprise", "surprise_ext")))
    classes = {
        member: value
        for member, value in vars(theirs).items()
        if isinstance(value, type) and value.__module__.startswith("surprise.")
        if hasattr(ours, member)
    }
    for child, parent in itertools.product(classes, repeat=2):
        if issubclass(classes[child], classes[parent]):
            assert issubclass(getattr(ours, child), getattr(ours, parent)), (child, parent)


def test_the_first_use_may_be_in_a_thread_that_outlives_the_main_one(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("a,p,4\na,q,2\nb,p,5\nb,r,1\n")
    code = f"""
import threading
import surprise_ext

def serve():
    threading.main_thread().join()
    data = surprise_ext.load_ratings({str(path)!r})
    surprise_ext.model_selection.cross_validate(surprise_ext.SVD(), data, cv=2)
    for model in (surprise_ext.NMF(), surprise_ext.KNNRidge()):
        print(*model.fit(data).recommend_for(["p", "q"], fill=True).item)

threading.Thread(target=serve).start()
"""
    assert python(code) == ["r", "r"]
