"""Saved models. A file in tests/saved is never rewritten: every later release must open it."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from surprise import dump

from helpers import (
    all_pairs,
    as_rows,
    each_class,
    each_storage,
    fit,
    random_features,
    random_log,
    random_trainset,
)
from surprise_ext import KNNAuto, KNNBasic, KNNBlend, KNNRidge, _migrations, load_events, load_model

SAVED = Path(__file__).parents[1] / "saved"


@each_class
@each_storage
def test_dump_and_load(split, tmp_path, cls, storage):
    algo = fit(split[0], "pearson_baseline", cls, args={"damping": 0.1}, storage=storage)
    lists = algo.recommend_all()
    dump.dump(tmp_path / "model", algo.test(split[1]), algo)
    predictions, loaded = dump.load(tmp_path / "model")
    assert loaded.test(split[1]) == predictions
    assert type(loaded.sim) is type(algo.sim)
    assert loaded.recommend_all().equals(lists)
    assert loaded.recommend_for({"i1": 5}).equals(algo.recommend_for({"i1": 5}))


@pytest.mark.parametrize("algo", [KNNBasic(k=3, verbose=False), KNNAuto(0)])
def test_an_unfitted_model_pickles(split, algo):
    copies = pickle.loads(pickle.dumps(algo)), copy.deepcopy(algo)
    assert copies[0].fit(split[0]).test(split[1]) == copies[1].fit(split[0]).test(split[1])


def test_a_saved_model_names_no_private_module_and_no_trainset(split):
    models = [cls(random_state=0).fit(split[0]) for cls in (KNNAuto, KNNBlend, KNNRidge)]
    features = random_features([f"i{n}" for n in range(40)])
    models.append(fit(split[0], storage="on_demand"))
    models.append(fit(split[0], "features", features=features, user_based=False))
    models.append(KNNRidge(rank=0, features=features).fit(load_events(random_log())))
    for model in models:
        model.recommend_all(fill=True)
    saved = pickle.dumps(models)
    texts = {value for _, value, _ in pickletools.genops(saved) if isinstance(value, str)}
    modules = {text for text in texts if text.startswith(("surprise.", "surprise_", "pandas"))}
    assert modules == {f"surprise_ext.{name}" for name in ("auto", "blend", "ridge", "knns")}
    assert pickle.loads(saved)[0].trials_.equals(models[0].trials_)


def test_a_matrix_is_saved_only_if_the_user_may_have_edited_it():
    algo = fit(random_trainset(400, 10), "pearson")
    assert len(pickle.dumps(algo)) < 8 * 400**2 / 10
    algo.sim[0, 1] = 7
    assert pickle.loads(pickle.dumps(algo)).sim[0, 1] == 7


def test_rarer_objects_of_format_1_open():
    saved = pickle.loads((SAVED / "format-1-more.pickle").read_bytes())
    trainset = random_trainset(9, 7, 0.5)
    for label, (algo, estimates, lists) in saved["models"].items():
        again = pickle.loads(pickle.dumps(algo))
        for model in (algo, again):
            found = [p.est for p in model.test(all_pairs(trainset))]
            assert found == pytest.approx(estimates, rel=1e-12), label
            assert as_rows(model.recommend_all(2)) == [pytest.approx(row) for row in lists], label
    assert all(algo.fit(trainset).predict("u1", "i1").est > 0 for algo in saved["unfitted"])
    on_demand, dense = saved["sim"]
    np.testing.assert_allclose(np.asarray(on_demand), dense, rtol=1e-12)


@pytest.mark.parametrize("version", [*range(1, _migrations.FORMAT_VERSION + 1), "2-more"])
def test_models_of_every_released_format_open(version, tmp_path):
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
        algo.save(tmp_path / "m")
        assert load_model(tmp_path / "m", allow_code=True).recommend_all(2).item.tolist() == lists
        assert algo.updated(None).recommend_all(2).item.tolist() == lists
        if isinstance(algo, KNNRidge):  # "auto" need not find the threshold of an older release
            algo.set_params(**algo.best_params_)
        assert [p.est for p in algo.fit(algo.trainset).test(testset)] == pytest.approx(estimates)


@pytest.mark.parametrize("version", range(4, _migrations.FORMAT_VERSION + 1))
def test_a_model_file_of_every_format_opens(version):
    lists = dump.load(SAVED / f"format-{version}.pickle")[0][0][1]
    assert load_model(SAVED / f"format-{version}.model").recommend_all(2).item.tolist() == lists


@pytest.mark.parametrize("cls", [KNNBasic, KNNAuto])
def test_a_newer_format_is_refused(cls, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_migrations, "FORMAT_VERSION", 99)
        saved = pickle.dumps(cls())
    with pytest.raises(pickle.UnpicklingError, match=r"version 99.*Upgrade"):
        pickle.loads(saved)
