"""Features, rules and updates on the command line give what the methods give."""

from pathlib import Path

import pandas as pd
import pytest

from helpers import as_rows, fit, random_features, random_log
from surprise_ext import KNNRidge, load_events, load_model

LOG = random_log().sort_values("date").assign(kind=["view", "view", "buy"] * 300)
FEATURES = random_features([*LOG.item.unique(), "new"])
FLAGS = "--features f.csv --feature-columns brand,tags --feature-sep |"


@pytest.fixture
def model():
    LOG[:800].to_csv("log.csv", index=False)
    LOG[800:].to_csv("today.csv", index=False)
    FEATURES.assign(tags=FEATURES.tags.str.join("|"), note=FEATURES.index).to_csv(
        "f.csv", index_label="sku"
    )
    fixed = {"reg": 5, "reg_scale": 1, "activity": 0, "popularity": 0, "rank": 0, "again": 1}
    model = KNNRidge(**fixed, content=1, features=FEATURES, include_seen=True)
    model.fit(load_events("log.csv", weights={"view": 1, "buy": 5})).save("m")
    return model


def written(run, line, columns=("item",)):
    status, _, errors = run(f"{line} --output out.csv")
    assert status == 0, errors
    return as_rows(pd.read_csv("out.csv")[list(columns)])


def test_train_takes_features_and_repeats_and_reuses_them(run, model):
    flags = f"log.csv --events --weights view=1,buy=5 {FLAGS}"
    assert run(f"train {flags} --include-seen --output tuned")[0] == 0
    assert run(f"train {flags} --settings-from tuned --output same")[0] == 0
    tuned, same = load_model("tuned"), load_model("same")
    assert tuned.include_seen
    assert tuned.trials_.again.nunique() > 1
    assert tuned.best_params_["content"]
    assert same.trials_.empty
    assert same.recommend_all().equals(tuned.recommend_all())
    assert len(tuned.similar("new"))


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", {}),
        ("--no-include-seen", {"include_seen": False}),
        ("--recent new,i3", {"recent": ["new", "i3"]}),
        ("--groups g.csv --max-per-group 1", {"groups": FEATURES.brand, "max_per_group": 1}),
    ],
)
def test_one_list(run, model, flags, arguments):
    FEATURES.brand.to_csv("g.csv")
    expected = model.recommend("u1", explain=3, **arguments)
    expected["terms"] = expected.terms.str[0]
    found = written(run, f"recommend --model m --user u1 --explain {flags}", ["item", "term"])
    assert found == as_rows(expected[["item", "terms"]])


@pytest.mark.parametrize(
    "content",
    [
        "u1,i3\nu2,new\n",
        "u1\ti3\r\nu2\tnew",
        '\ufeffproduct;why;customer\n"i3";a;"u1"\nnew;b;u2\n',
        "u1 i3\nu2 new\n",
    ],
)
@pytest.mark.parametrize("flag", ["candidates", "exclude"])
def test_a_file_of_pairs(run, model, content, flag):
    Path("pairs.txt").write_text(content, "utf-8")
    pairs = pd.DataFrame({"user": ["u1", "u2"], "item": ["i3", "new"]})
    expected = model.recommend_all(99, fill=True, **{flag: pairs})[["user", "item"]]
    line = f"recommend --model m --all -n 99 --fill --{flag} pairs.txt"
    assert written(run, line, ["user", "item"]) == as_rows(expected)


def test_similar_takes_min_support_and_the_measure_features(run, model):
    expected = model.similar("i1", min_support=8)
    assert written(run, "similar --model m --item i1 --min-support 8", ["id"]) == as_rows(
        expected[["id"]]
    )
    assert not expected.equals(model.similar("i1"))
    knn = fit(
        load_events(LOG[:800].drop(columns="kind")), "features", user_based=False, features=FEATURES
    )
    line = f"similar log.csv --events --weights view=1,buy=5 --item i1 --measure features {FLAGS}"
    assert written(run, line, ["id"]) == as_rows(knn.similar("i1")[["id"]])


def test_update_replaces_the_model_with_its_own_weights(run, model):
    Path("more.csv").write_text("sku,brand\nnewest,north\n")
    assert run("update m today.csv --features more.csv --output m")[0] == 0
    expected = model.updated(LOG[800:], pd.DataFrame({"brand": ["north"]}, ["newest"]))
    assert as_rows(load_model("m").recommend_all(99)) == as_rows(expected.recommend_all(99))


def test_update_reads_ids_as_the_model_has_them(run):
    fit(pd.DataFrame({"user": [1, 2], "item": [7, 7], "rating": [1, 2]})).save("m")
    Path("more.csv").write_text("user,item,rating\n1,7,2\n1,8,1\n")
    assert run("update m more.csv --output m")[0] == 0
    assert load_model("m").trainset.build_testset() == [(1, 7, 2), (1, 8, 1), (2, 7, 2)]


def test_compare_takes_several_data_sets(run):
    pd.read_csv("r.csv")[:400].to_csv("half.csv", index=False)
    flags = "--measures msd,jaccard --folds 2 --against msd"
    alone = [written(run, f"compare {name} {flags}", ["rmse"]) for name in ("r.csv", "half.csv")]
    both = written(run, f"compare r.csv half.csv {flags}", ["rmse", "dataset"])
    assert both == [
        [*row, name]
        for rows, name in zip(alone, ("r.csv", "half.csv"), strict=True)
        for row in rows
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("update m --output m", "nothing to do"),
        ("update m r.csv --weights a=1 --output r.csv", "already in use"),
        ("update m bad.csv --output m", "bad.csv"),
        ("train r.csv --algo KNNBasic --features f.csv --output m", "--features is for"),
        ("train r.csv --algo KNNBasic --include-seen --output m", "tunes a KNNRidge"),
        ("train r.csv --feature-sep | --output m", "Give that too"),
        ("train r.csv --features f.csv --feature-columns colour --output m", "'colour'"),
        ("compare r.csv --measures features", "Give --features"),
        ("recommend --model m --all --recent i1", "Give --user"),
        ("recommend --model m --all --groups f.csv", "Give both"),
        ("recommend --model m --all --groups f.csv --max-per-group 1", "two columns"),
        ("update m --forget-users f.csv --output m", "No column holds"),
        ("recommend --model m --history i1 --exclude log.csv", "no users to pair with"),
    ],
)
def test_a_mistake_is_named_and_costs_no_model(run, model, line, cause):
    before = Path("m").read_bytes()
    status, _, errors = run(line)
    assert status == 1
    assert cause in errors
    assert Path("m").read_bytes() == before
