"""A paper's results section: further metrics, nested searches, the cache and the table."""

import importlib
import itertools
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import surprise
from matplotlib.figure import Figure

from helpers import fit, parse, random_frame
from surprise_ext import BaselineOnly, KNNBasic, KNNWithMeans, formula, load_ratings
from surprise_ext._judging.runs import Job
from surprise_ext.evaluation import (
    _sources,
    compare,
    evaluate_ranking,
    paired_test,
    plot_sweep,
    results_table,
    study,
    sweep,
)
from surprise_ext.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    TimeSplit,
    cross_validate,
)

FRAME = random_frame(40, 30, 0.3)
DATASETS = {"first": FRAME, "second": random_frame(40, 30, 0.3, seed=1)}
ALGOS = {"knn": KNNBasic(), "base": BaselineOnly()}
SHOP = fit(parse("c1:tea=5,jam=3 c2:tea=4,jam=2,oat=5 c3:jam=1,oat=4,fig=2"), user_based=False)


def test_the_metrics_beyond_accuracy_follow_their_definitions():
    train, test = FRAME[:200], FRAME[200:]
    model = fit(train, user_based=False, args={"threshold": None})
    users_of = train.groupby("item").user.agg(set)
    relevant = test[test.user.isin(train.user)].groupby("user").item.agg(set)
    lists = {user: model.recommend(user, 4).item.tolist() for user in relevant.index}

    def f1(user):
        hits = len(relevant[user] & set(lists[user]))
        return statistics.harmonic_mean([hits / 4, hits / len(relevant[user])])

    def novelty(items):
        return np.mean([-math.log2(len(users_of[i]) / train.user.nunique()) for i in items])

    def diversity(items):
        pairs = itertools.combinations(users_of[items], 2)
        return 1 - np.mean([len(a & b) / math.sqrt(len(a) * len(b)) for a, b in pairs])

    counts = [sum(item in items for items in lists.values()) for item in users_of.index]
    expected = {
        "f1": np.mean(list(map(f1, lists))),
        "novelty": np.mean(list(map(novelty, lists.values()))),
        "diversity": np.mean(list(map(diversity, lists.values()))),
        "gini": sum(abs(a - b) for a in counts for b in counts) / (2 * len(counts) * sum(counts)),
    }
    found = evaluate_ranking(model, test, 4, None)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_search_knows_that_a_lower_gini_is_better():
    search = GridSearchCV(
        KNNBasic,
        {"k": [1, 30], "sim_options": {"name": ["jaccard"]}},
        ["gini@3", "f1@3"],
        KFold(2, 0),
    )
    search.fit(load_ratings(FRAME))
    assert search.best_score["gini@3"] == search.cv_results["mean_test_gini@3"].min()
    assert search.best_score["f1@3"] == search.cv_results["mean_test_f1@3"].max()


def test_rows_by_item():
    trainset, testset = next(KFold(3, 0).split(load_ratings(FRAME)))
    rows = compare({"knn": KNNBasic()}, None, [(trainset, testset)], by="item", top_n=3)
    rows = rows[rows.algorithm == "knn"].set_index("item")
    found = pd.DataFrame(KNNBasic(verbose=False).fit(trainset).test(testset))
    expected = (found.est - found.r_ui).abs().groupby(found.iid).mean()
    assert rows.mae.to_dict() == pytest.approx(expected.to_dict())
    assert rows.train_ratings["i1"] == len(trainset.ir[trainset.to_inner_iid("i1")])


@pytest.mark.parametrize("cls", [GridSearchCV, surprise.model_selection.GridSearchCV])
def test_no_test_rating_reaches_a_nested_search(cls):
    seen = set()

    class Spy(KNNBasic):
        def fit(self, trainset):
            seen.update(row[:2] for row in trainset.build_testset())
            return super().fit(trainset)

        def predict(self, uid, iid, *args, **kwargs):
            asked.append((uid, iid))
            return super().predict(uid, iid, *args, **kwargs)

    asked, grid = [], {"k": [1, 30], "verbose": [False]}
    trainset, testset = next(KFold(3, 0).split(load_ratings(FRAME)))
    search = cls(Spy, grid, ["mae", "rmse"], cv=2)
    table = compare({"tuned": search}, None, [(trainset, testset)], random_state=0)
    held = [row[:2] for row in testset]
    assert seen == {row[:2] for row in trainset.build_testset()}
    assert asked[-len(held) :] == held
    assert set(asked[: -len(held)]) == seen
    assert table.best_params[0] == [{"k": 30, "verbose": False}]
    assert not hasattr(search, "cv_results")
    same = compare({"fixed": KNNBasic(30)}, None, [(trainset, testset)])
    assert table.rmse[0] == same.rmse[0]


def test_a_study_is_compare_on_each_data_set_on_any_workers():
    algos = ALGOS | {
        "tuned": RandomizedSearchCV(KNNBasic, {"k": [1, 5, 9]}, 2, cv=2, random_state=0)
    }
    rows = study(algos, DATASETS, 2, n_jobs=2, by="fold")
    for name, data in DATASETS.items():
        alone = compare(algos, data, 2, random_state=0, by="fold")
        assert rows.rmse[rows.dataset == name].tolist() == alone.rmse.tolist()


def test_the_cache_resumes_and_notices_every_change(tmp_path, monkeypatch):
    runs, run = [], Job.run

    def counted(job, score):
        if len(runs) == stop_at:
            raise KeyboardInterrupt
        runs.append(job)
        return run(job, score)

    def n_runs(function=lambda pair: pair.common, k=5, data=FRAME, **arguments):
        runs.clear()
        algo = KNNWithMeans(k, sim_options={"name": formula(function)})
        rows = study({"mine": algo}, {"data": data}, 3, cache=tmp_path, **arguments)
        n = len(runs)
        assert rows.rmse.equals(study({"mine": algo}, {"data": data}, 3, **arguments).rmse)
        return n

    monkeypatch.setattr(Job, "run", counted)
    stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        n_runs()
    stop_at = None
    assert [n_runs(), n_runs()] == [1, 0]
    assert n_runs(lambda pair: pair.common + 1) == 3
    assert n_runs(lambda pair: pair.common + 2) == 3
    assert n_runs(cutoff=6) == 3
    assert n_runs(random_state=1) == 3
    assert n_runs(threshold=3, top_n=2) / 3 == 3
    assert n_runs(data=FRAME.assign(rating=6 - FRAME.rating)) == 3
    ages = pd.Series(1.0, FRAME.user.unique())
    for expected in (3, 0, 3):
        assert n_runs(lambda pair: pair.i.get(ages.add(1))) == expected
        ages.iloc[0] += expected == 0


def test_the_table_marks_the_best_the_second_and_what_is_significant():
    values = {"a_1 & b": [1.0, 1.2, 1.1], "worse": [2.0, 2.21, 2.1], "noisy": [0.2, 2.4, 1.0]}
    rows = pd.DataFrame(
        {"dataset": "50%", "algorithm": label, "fold": fold, "rmse": value, "top_ndcg": value}
        for label, folds in values.items()
        for fold, value in enumerate(folds)
    )
    assert 2 * scipy.stats.ttest_rel(values["worse"], values["a_1 & b"]).pvalue < 0.001
    lines = results_table(rows, ["rmse", "top_ndcg"], "a_1 & b", digits=2).splitlines()
    assert lines[3].startswith(r" & \multicolumn{2}{c}{50\%}")
    assert "Differs from" in lines[-3]
    assert lines[6:9] == [
        r"a\_1 \& b & \textbf{1.10} $\pm$ 0.08 & 1.10 $\pm$ 0.08 \\",
        r"worse & 2.10 $\pm$ 0.09$^{***}$ & \textbf{2.10} $\pm$ 0.09$^{***}$ \\",
        r"noisy & \underline{1.20} $\pm$ 0.91 & \underline{1.20} $\pm$ 0.91 \\",
    ]


def test_a_table_of_rows_by_user_pairs_the_users():
    rows = study(ALGOS, DATASETS, 2, by="user")
    tests = paired_test(rows, "mae", "base")
    cells = results_table(rows, "mae", "base", "markdown").splitlines()[2].split("|")[2:4]
    assert tests.dataset.tolist() == list(DATASETS)
    assert [cell.count("\\*") for cell in cells] == [
        sum(p < level for level in (0.05, 0.01, 0.001)) for p in tests.p_value
    ]
    with pytest.raises(ValueError, match="occurs twice"):
        paired_test(rows.drop(columns="dataset"), "mae", "base")
    with pytest.raises(ValueError, match="by='fold'"):
        results_table(study(ALGOS, DATASETS, 2), "mae")


@pytest.mark.parametrize("band", [True, False])
def test_the_spread_can_be_left_out_of_a_plot(band):
    axes = Figure().subplots()
    plot_sweep(sweep(ALGOS, FRAME, [0.75, 0.8], seeds=2), "mae", axes, band=band)
    assert bool(axes.collections) == band


@pytest.mark.parametrize("row", [(0, "12", 5), ("0", 12, 5)])
def test_a_testset_with_ids_of_another_type_is_refused(row):
    model = fit(pd.DataFrame({"user": [0, 1, 1], "item": [3, 3, 12], "rating": [1, 2, 3]}))
    with pytest.raises((KeyError, ValueError), match="int"):
        evaluate_ranking(model, [row])


def test_every_form_of_a_testset_is_judged_alike():
    expected = evaluate_ranking(SHOP, [("c1", "oat", 5)])
    frame = pd.DataFrame({"user": "c1", "item": ["oat", "tea"], "rating": [5, 4]})
    assert expected["recall"] == 1
    for testset in (frame, load_ratings(frame), [("c1", "oat", 5), ("c1", "tea", 5)]):
        assert evaluate_ranking(SHOP, testset) == expected


def test_a_sweep_fits_a_subclass_for_each_k():
    class Pruned(KNNBasic):
        def fit(self, trainset):
            super().fit(trainset)
            self.sim = self.sim * (self.sim >= np.sort(self.sim)[:, [-self.k]])
            return self

    up, down = (
        sweep({"p": Pruned()}, FRAME, [None], ks=ks).rmse.tolist() for ks in ([2, 20], [20, 2])
    )
    assert up == down[::-1]


def test_a_randomized_search_obeys_its_seed():
    grid = {"k": list(range(1, 50))}
    first, second = (RandomizedSearchCV(KNNBasic, grid, 3, random_state=0) for _ in range(2))
    assert list(first.param_combinations) == list(second.param_combinations)


def test_predictions_need_no_details():
    class Bare(surprise.BaselineOnly):
        def predict(self, *args, **kwargs):
            return super().predict(*args, **kwargs)._replace(details=None)

    found = cross_validate(Bare(verbose=False), load_ratings(FRAME), cv=KFold(2, 0))["test_rmse"]
    assert compare({"bare": Bare(), **ALGOS}, FRAME, 2, random_state=0).rmse[
        [0, 2]
    ].tolist() == pytest.approx([found.mean()] * 2)


@pytest.mark.parametrize("factor", [20, 2, 0.25])
def test_the_threshold_has_the_same_place_on_any_scale(factor):
    algos = {"jaccard": KNNBasic(sim_options={"name": "jaccard"})}
    stars, scaled = (
        compare(algos, FRAME.assign(rating=FRAME.rating * one), 2, top_n=3) for one in (1, factor)
    )
    assert scaled.top_ndcg.tolist() == pytest.approx(stars.top_ndcg.tolist())


def test_the_cells_of_rows_by_user_are_the_means_that_are_tested():
    rows = compare(ALGOS, FRAME, 3, by="user")
    head, _, *lines = results_table(rows, "rmse", format="markdown", digits=6).splitlines()
    first, second = (float(re.search(r"\d\.\d+", line.split("|")[2])[0]) for line in lines)
    assert "RMSE per user" in head
    assert "<ins>" in "".join(lines)
    assert first - second == pytest.approx(
        paired_test(rows, "rmse", "base").difference[0], abs=2e-6
    )


def test_folds_are_tested_with_nadeau_and_bengios_correction():
    gaps = np.random.default_rng(0).normal(0.6, 1, 20)
    rows = pd.DataFrame(
        {"algorithm": label, "seed": seed, "sparsity": 0.99, "rmse": 5 + factor * gap}
        for label, factor in (("a", 0), ("b", 1))
        for seed, gap in enumerate(gaps)
    )
    statistic = gaps.mean() / np.sqrt((1 / 20 + 1 / 4) * gaps.var(ddof=1))
    p_value = paired_test(rows, "rmse", "a").p_value[0]
    assert p_value == pytest.approx(2 * scipy.stats.t.sf(statistic, 19))
    assert scipy.stats.ttest_1samp(gaps, 0).pvalue < 0.05 < p_value
    assert "\\*" not in results_table(rows, "rmse", "a", "markdown").split("\n\n")[0]
    assert compare(ALGOS, FRAME, 3, by="fold").test_to_train.tolist() == pytest.approx(
        [0.5] * 6, 0.02
    )


def test_one_fold_gives_no_stars_but_an_error():
    with pytest.raises(ValueError, match="by='user'"):
        results_table(compare(ALGOS, FRAME, TimeSplit(), by="fold"), "rmse", "base")


def test_a_sweep_has_a_column_for_each_sparsity():
    rows = sweep(ALGOS, FRAME, [0.75, 0.8], seeds=2)
    assert "75% sparse: MAE | 80% sparse: MAE" in results_table(rows, "mae", "base", "markdown")
    assert paired_test(rows, "mae", "base").sparsity.tolist() == [0.75, 0.8]


def test_a_sweep_of_several_data_sets_is_the_sweep_of_each():
    rows = sweep(ALGOS, DATASETS, {"first": [0.75], "second": [0.8, 0.85]})
    alone = sweep(ALGOS, DATASETS["second"], [0.8, 0.85])
    assert rows.dataset.tolist() == ["first"] * 2 + ["second"] * 4
    assert rows.mae[2:].tolist() == alone.mae.tolist()
    assert sweep(ALGOS, DATASETS, iter([0.8])).sparsity.tolist() == [0.8] * 4
    with pytest.raises(ValueError, match="one for each data set"):
        sweep(ALGOS, DATASETS, {"first": [0.75]})


def test_paired_test_pairs_folds():
    rows = study(ALGOS, DATASETS, 3, by="fold")
    first = rows[rows.dataset == "first"]
    gaps = first.mae[:3].to_numpy() - first.mae[3:].to_numpy()
    error = np.sqrt((1 / 3 + first.test_to_train.mean()) * gaps.var(ddof=1))
    p_value = 2 * scipy.stats.t.sf(abs(gaps.mean()) / error, 2)
    assert paired_test(rows, "mae", "base").p_value[0] == pytest.approx(p_value)
    with pytest.raises(ValueError, match="by='user' or by='fold'"):
        paired_test(compare(ALGOS, FRAME, 2, by="item"), "mae", "base")


def test_a_table_names_k_only_where_it_varies():
    rows = compare(ALGOS, FRAME, 2, ks=[2, 8], by="fold")
    table = results_table(rows, "mae", "knn")
    assert "knn (k=8)" in table
    assert "from knn at the same k, or at every k for an algorithm without one:" in table
    assert "Differs from base:" in results_table(rows, "mae", "base")
    assert "k=" not in results_table(rows[rows.k != 8], "mae", "knn")


@pytest.mark.parametrize(
    ("label", "columns"),
    [
        (r"Soft ratio ($\alpha=2$, $\lambda=0.5$)", "{lrrrr}"),
        ("a label that is much too long for its column", "{p{123pt}rrrr}"),
    ],
)
def test_four_sparsities_fit_one_table(label, columns):
    rows = sweep(
        {label: KNNBasic(), "base": BaselineOnly()}, FRAME, [0.75, 0.8, 0.85, 0.9], seeds=2
    )
    table = results_table(rows, "mae", "base", maths=True)
    assert table.count("Algorithm") == 1
    assert columns in table


def test_a_wide_table_goes_on_below_and_any_label_is_set(tmp_path):
    algos = dict(zip(["λ=0.1, k≥5", "café 東京"], ALGOS.values(), strict=True))
    rows = study(algos, dict.fromkeys(["films", "books", "games"], FRAME), 2, by="fold")
    table = results_table(rows, ["rmse", "mae"], "café 東京")
    assert r"$\lambda$=0.1" in table
    assert "café {[}U+6771]" in table
    assert table.count("Algorithm & RMSE & MAE & RMSE & MAE \\\\") == 1
    assert table.count("Algorithm & RMSE & MAE \\\\") == 1
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\setlength{\textwidth}{6.3in}"
        page += rf"\begin{{document}}\noindent{table}\end{{document}}"
        (tmp_path / "t.tex").write_text(page, "utf-8")
        command = ["pdflatex", "-halt-on-error", "t.tex"]
        assert b"Overfull" not in subprocess.check_output(command, cwd=tmp_path)


STEP = 1


class Shifted(BaselineOnly):
    def fit(self, trainset):
        self.STEP = STEP
        return super().fit(trainset)

    def estimate(self, u, i):
        return self.STEP


def test_the_cache_notices_a_copied_global_and_an_edited_file(tmp_path, monkeypatch):
    (path := tmp_path / "brands.csv").write_text("item,brand\n")
    by_brand = KNNWithMeans(sim_options={"name": "features", "features": path, "user_based": False})
    algos, found = {"shifted": Shifted(), "brand": by_brand}, []
    for step in (2, 3):
        monkeypatch.setitem(globals(), "STEP", step)
        path.write_text("item,brand\n" + "".join(f"i{n},b{n % step}\n" for n in range(40)))
        found.append(study(algos, {"data": FRAME}, 2, cache=tmp_path / "cache").rmse)
        assert found[-1].equals(study(algos, {"data": FRAME}, 2).rmse)
    assert (found[0] != found[1]).all()


def test_a_library_in_the_users_own_site_packages_counts_by_name():
    assert _sources.is_installed(Path("/home/ann/.local/lib/python3.12/site-packages/helper.py"))
    assert _sources.is_installed(Path(statistics.__file__))
    assert not _sources.is_installed(Path("/home/ann/thesis/helper.py"))


@pytest.fixture
def fits(monkeypatch):
    """The jobs that have run in this process."""
    jobs, run = [], Job.run

    def counted(job, score):
        jobs.append(job)
        return run(job, score)

    monkeypatch.setattr(Job, "run", counted)
    return jobs


def assert_cached_is_fresh(algo, folder, data=FRAME):
    cached = study({"mine": algo}, {"data": data}, 2, cache=folder).rmse[0]
    assert cached == study({"mine": algo}, {"data": data}, 2).rmse[0]
    return cached


class Subclass(KNNWithMeans):
    pass


@pytest.mark.parametrize("cls", [KNNWithMeans, Subclass])
def test_the_cache_notices_the_type_of_a_feature(tmp_path, cls):
    numbers = pd.DataFrame(
        {"item": [f"i{n}" for n in range(30)], "shelf": np.arange(30) // 2 * 1.5}
    )
    found = []
    for features in (numbers, numbers.astype({"shelf": "category"})):
        algo = cls(sim_options={"name": "features", "features": features, "user_based": False})
        found.append(assert_cached_is_fresh(algo, tmp_path))
    assert found[0] != found[1]


def test_the_cache_notices_an_edit_in_a_folder_of_features(tmp_path):
    (folder := tmp_path / "brands").mkdir()
    algo = KNNWithMeans(sim_options={"name": "features", "features": folder, "user_based": False})
    found = []
    for step in (2, 3):
        lines = "".join(f"i{n},b{n % step}\n" for n in range(40))
        (folder / "part-0.csv").write_text("item,brand\n" + lines)
        found.append(assert_cached_is_fresh(algo, tmp_path / "cache"))
    assert found[0] != found[1]


def test_the_cache_notices_the_fit_of_a_model_that_an_algorithm_uses(tmp_path):
    class Borrower(BaselineOnly):
        def estimate(self, u, i):
            return teacher.predict("u1", "i1").est

    found = []
    for data in DATASETS.values():
        teacher = BaselineOnly(verbose=False).fit(load_ratings(data).build_full_trainset())
        found.append(assert_cached_is_fresh(Borrower(), tmp_path))
    assert found[0] != found[1]


def test_what_changes_no_score_is_still_a_hit(tmp_path, fits):
    path, knn = tmp_path / "ratings.csv", KNNBasic(verbose=False)
    FRAME.to_csv(path, index=False)
    for mode, n_jobs in [(0o644, 2), (0o600, 1)]:
        fits.clear()
        path.chmod(mode)
        search = GridSearchCV(KNNBasic, {"k": [1, 5]}, cv=2, n_jobs=n_jobs)
        data = load_ratings(path)
        study({"knn": knn, "tuned": search}, {"data": data}, 2, top_n=3, cache=tmp_path / "cache")
        knn.fit(data.build_full_trainset())
    assert fits == []


def test_what_cannot_be_pickled_is_run_every_time(tmp_path, fits):
    lock = threading.Lock()

    class Locked(BaselineOnly):
        def estimate(self, u, i):
            with lock:
                return 3

    for _ in range(2):
        with pytest.warns(UserWarning, match="'locked' has changed"):
            study({"locked": Locked(), "base": BaselineOnly()}, {"data": FRAME}, 2, cache=tmp_path)
    assert len(fits) == 4 + 2


def test_an_edit_that_is_loaded_only_later_is_noticed_then(tmp_path, monkeypatch):
    class Late(BaselineOnly):
        def estimate(self, u, i):
            return importlib.import_module("late_helper").GUESS

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path, folder = tmp_path / "late_helper.py", tmp_path / "cache"
    path.write_text("GUESS = 2")
    try:
        before = assert_cached_is_fresh(Late(), folder)
        path.write_text("GUESS = 3")
        assert assert_cached_is_fresh(Late(), folder) == before
        importlib.reload(sys.modules["late_helper"])
        assert assert_cached_is_fresh(Late(), folder) != before
    finally:
        sys.modules.pop("late_helper", None)


SCRIPT = """
import dataclasses, functools, sys
import numpy as np, surprise
import thesis.helper
from surprise_ext import KNNBasic, formula, load_ratings
from surprise_ext.evaluation import study

WORDS = {"tea", "jam", "oat", "fig"}

@dataclasses.dataclass
class Settings:
    step: float = 0.1

@functools.cache
def offset():
    return 0.25

@formula
def overlap(pair):
    return pair.common + np.sqrt(len(WORDS)) + ("tea" in {"tea", "rye", "nut"})

class Mine(surprise.AlgoBase):
    def estimate(self, u, i):
        from thesis import late
        return thesis.helper.guess() + late.SHIFT + offset() + Settings().step

algos = {"mine": Mine(), "knn": KNNBasic(sim_options={"name": overlap})}
data = {"data": load_ratings("ratings.csv")}
rows = study(algos, data, 2, n_jobs=int(sys.argv[1]), cache="cache")
print(rows.rmse[0], *rows.seconds)
"""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_cache_is_a_hit_in_another_process_until_code_is_edited(tmp_path, n_jobs):
    def run_script(text, hash_seed):
        """Return the first RMSE, and the seconds of both rows, which only a hit keeps."""
        if n_jobs > 1:  # joblib cannot send a script's cached function to a worker
            text = text.replace("@functools.cache", "")
        (tmp_path / "script.py").write_text(text)
        environment = os.environ | {
            "PYTHONHASHSEED": str(hash_seed),
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        command = [sys.executable, "script.py", str(n_jobs)]
        return subprocess.check_output(command, cwd=tmp_path, env=environment).split()

    (package := tmp_path / "thesis").mkdir()
    (package / "__init__.py").touch()
    (package / "helper.py").write_text("def guess(): return 2")
    (package / "late.py").write_text("SHIFT = 0")
    FRAME.to_csv(tmp_path / "ratings.csv", index=False)
    first = run_script(SCRIPT, 1)
    assert run_script("# A remark\n" + SCRIPT, 2) == first

    (package / "late.py").write_text("SHIFT = 0.1")
    second = run_script(SCRIPT, 1)
    assert second[0] != first[0]
    if n_jobs == 1:
        (package / "helper.py").write_text("def guess(): return 2.2")
        third = run_script(SCRIPT, 1)
        assert third[0] != second[0]
        fourth = run_script(SCRIPT.replace("0.25", "0.5"), 1)
        assert fourth[0] != third[0]
        assert fourth[2] == third[2]
