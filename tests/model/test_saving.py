"""Saved models. A file in tests/saved is never rewritten: every later release must open it."""

import copy
import pickle
import pickletools
from pathlib import Path

import pytest
from surprise import dump

from helpers import all_pairs, each_class, each_storage, fit
from surprise_ext import KNNAuto, KNNBasic
from surprise_ext._model import saving

SAVED = Path(__file__).parents[1] / "saved"


@each_class
@each_storage
def test_dump_and_load(split, tmp_path, cls, storage):
    algo = fit(split[0], "pearson_baseline", cls, args={"damping": 0.1}, storage=storage)
    lists = algo.recommend_all()
    dump.dump(tmp_path / "model", algo.test(split[1]), algo)
    predictions, loaded = dump.load(tmp_path / "model")
    assert loaded.test(split[1]) == predictions and type(loaded.sim) is type(algo.sim)
    assert loaded.recommend_all().equals(lists)
    assert loaded.recommend_for({"i1": 5}).equals(algo.recommend_for({"i1": 5}))


@pytest.mark.parametrize("algo", [KNNBasic(k=3, verbose=False), KNNAuto(0)])
def test_an_unfitted_model_pickles(split, algo):
    copies = pickle.loads(pickle.dumps(algo)), copy.deepcopy(algo)
    assert copies[0].fit(split[0]).test(split[1]) == copies[1].fit(split[0]).test(split[1])


def test_a_saved_model_names_no_private_module(split):
    auto = KNNAuto(0).fit(split[0])
    auto.recommend_all()
    saved = pickle.dumps([auto, fit(split[0], storage="on_demand")])
    texts = {value for _, value, _ in pickletools.genops(saved) if isinstance(value, str)}
    modules = {text for text in texts if text.startswith(("surprise_ext", "pandas"))}
    assert modules == {"surprise_ext.auto", "surprise_ext.knns"}
    assert pickle.loads(saved)[0].trials_.equals(auto.trials_)


@pytest.mark.parametrize("version", range(1, saving.FORMAT_VERSION + 1))
def test_models_of_every_released_format_open(version):
    """Each file holds a list of models of invented ratings, with what they gave when saved.

    They use pickle protocol 4, since NumPy 1.26 cannot read NumPy 2's arrays from protocol 5.
    """
    results, models = dump.load(SAVED / f"format-{version}.pickle")
    assert len(models) == 5
    for (estimates, lists), algo in zip(results, models, strict=True):
        testset = all_pairs(algo.trainset)
        assert [p.est for p in algo.test(testset)] == pytest.approx(estimates, rel=1e-12)
        assert algo.recommend_all(2).item.tolist() == lists
        assert not algo.recommend_for({"i1": 5, "i2": 2}).empty
        assert [p.est for p in algo.fit(algo.trainset).test(testset)] == pytest.approx(estimates)


@pytest.mark.parametrize("cls", [KNNBasic, KNNAuto])
def test_a_newer_format_is_refused(cls, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT_VERSION", 99)
        saved = pickle.dumps(cls())
    with pytest.raises(pickle.UnpicklingError, match=r"version 99.*Upgrade"):
        pickle.loads(saved)
