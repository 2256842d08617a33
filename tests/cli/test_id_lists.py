"""Lists of ids and files of titles as people save them, and ids as people type them."""

from pathlib import Path

import pandas as pd
import pytest

from surprise_ext import KNNBasic, load_model, load_ratings
from surprise_ext.cli import main

USERS, ITEMS = range(12), range(20)
LOG = pd.DataFrame(
    [(user, item) for user in USERS for item in ITEMS if (user + item) % 3 and user != item],
    columns=["user", "item"],
)
BANNED = pd.DataFrame({"sku": [17, 11, 999], "name": ["Red mug", "Tea pot", "Gone"]})


def fitted(log):
    log.to_csv("log.csv", index=False)
    options = {"name": "jaccard", "user_based": False}
    return KNNBasic(sim_options=options, verbose=False).fit(load_ratings("log.csv"))


@pytest.fixture(params=[int, float], ids=["17", "17.0"])
def model(request, run):
    model = fitted(LOG.astype(request.param))
    model.save("m")
    return model


def listed(run, flags):
    status, _, errors = run(f"recommend --model m --all -n 30 --fill --output o.csv {flags}")
    assert status == 0, errors
    return pd.read_csv("o.csv")


@pytest.mark.parametrize(
    "text",
    [
        "17\n11\n",
        "17.0\n11.0\n",
        BANNED.to_csv(),
        BANNED.to_csv(index=False),
        BANNED.to_csv(index=False, header=False),
        BANNED.to_csv(index=False, sep=";"),
        BANNED[["name", "sku"]].to_csv(index=False, sep="\t"),
        BANNED.sku.to_csv(),
        BANNED.sku.to_csv(index=False),
        BANNED.sku.rename(None).to_csv(),
        BANNED.sku.set_axis([3, 5, 8]).to_csv(),
        BANNED.assign(stock=[1, 2, 3]).to_csv(index=False),
        BANNED.set_axis(["Artikel", "Bezeichnung"], axis=1).to_csv(),
        BANNED.to_csv(index=False, quoting=1),
        "17,\n11,\n",
        "code,product\n17,Red mug\n11,Tea pot\n",
        "ID,SKU\n17,MUG-R\n11,POT-T\n",
    ],
)
def test_a_list_is_the_column_that_holds_the_ids(run, model, text):
    Path("list.csv").write_text(text)
    assert set(listed(run, "--candidates list.csv").item) == {11, 17}
    assert set(listed(run, "--exclude list.csv").item) == set(ITEMS) - {11, 17}


def test_a_list_may_be_parquet(run, model):
    BANNED.assign(tags=[["a"], [], ["b"]]).to_parquet("list.parquet")
    assert set(listed(run, "--candidates list.parquet").item) == {11, 17}


@pytest.mark.parametrize(
    "text", ["3,12\n6,15\n", "item,user\n12,3\n15,6\n", ",customer,sku\n0,3,12\n1,6,15\n"]
)
def test_pairs_hold_for_their_user_only(run, model, text):
    Path("list.csv").write_text(text)
    lists = listed(run, "--candidates list.csv")
    assert lists[["user", "item"]].to_numpy().tolist() == [[3, 12], [6, 15]]


@pytest.mark.parametrize(
    ("text", "cause", "header"),
    [
        ("0,17\n1,11\n", "'id,item'", "id,item\n0,17\n1,11\n"),
        ("id,sku\n17,777\n11,888\n", "Name their column 'item'", "item,sku\n17,777\n11,888\n"),
        ("sku,buyer\n17,Jo\n11,Al\n", "holds no known user", "sku\n17\n11\n"),
        ("sku,old\nA,17\nB,11\n", "Name their column 'item'", "sku,item\nA,17\nB,11\n"),
    ],
)
def test_a_doubt_is_a_question_whose_answer_works(run, model, text, cause, header):
    Path("list.csv").write_text(text)
    assert cause in run("recommend --model m --all --candidates list.csv")[2]
    Path("list.csv").write_text(header)
    assert set(listed(run, "--candidates list.csv").item) == {11, 17}


def test_row_numbers_do_not_stand_in_for_unknown_ids(run, model):
    Path("list.csv").write_text(",sku\n0,777\n1,888\n")
    assert "No column holds" in run("recommend --model m --all --exclude list.csv")[2]


def test_an_id_may_hold_a_comma_or_a_space(run):
    names = {1: "Matrix, The", 2: "Toy Story", 3: "Toy"}
    fitted(LOG.replace({"item": names})).save("m")
    Path("list.txt").write_text("Matrix, The\nToy Story\nToy Soldiers\n")
    assert set(listed(run, "--candidates list.txt").item) == {"Matrix, The", "Toy Story"}


def test_a_second_deletion_takes_nobody_by_a_tickets_number(run, model):
    Path("gone.csv").write_text("id,user\n1,7\n2,9\n")
    for _ in range(2):
        assert run("update m --forget-users gone.csv --output m")[0] == 0
    left = load_model("m").recommend_all(fill=True).user.astype(float)
    assert set(left) == set(USERS) - {7, 9}


def test_users_are_forgotten_by_their_column(run, model):
    pd.DataFrame({"customer": [7, 9], "reason": "asked"}).to_csv("gone.csv")
    assert run("update m --forget-users gone.csv --output m")[0] == 0
    left = load_model("m").recommend_all(fill=True).user.astype(float)
    assert set(left) == set(USERS) - {7, 9}


@pytest.mark.parametrize(
    "text",
    [
        "Variant SKU,Handle,Title\n,17,Red mug\n,11,Tea pot\n",
        "id,meta_title,name\n17,,Red mug\n11,,Tea pot\n",
        "17,1995,Red mug\n11,1996,Tea pot\n",
        ",Titel,Nummer\n0,Red mug,17\n1,Tea pot,11\n",
        "Red mug\t17\nTea pot\t11\n",
    ],
)
def test_titles_are_the_filled_column_with_the_most_words(run, model, text):
    Path("titles.csv").write_text(text)
    lists = listed(run, "--items titles.csv").dropna(subset="title")
    assert dict(zip(lists.item, lists.title, strict=True)) == {17: "Red mug", 11: "Tea pot"}


def test_titles_of_other_items_are_refused(run, model):
    Path("titles.csv").write_text("id,title\nx,Red mug\n")
    assert "No column holds" in run("recommend --model m --all --items titles.csv")[2]


@pytest.mark.parametrize(
    "line",
    [
        "recommend --user {} --fill",
        "recommend --history {}",
        "recommend --user 3 --recent {}",
        "similar --item {}",
    ],
)
def test_both_spellings_of_an_id_give_one_answer(run, model, line):
    whole = run(f"{line.format('7')} --model m")
    assert whole[0] == 0
    assert whole == run(f"{line.format('7.0')} --model m")


@pytest.mark.parametrize(
    "call",
    [
        lambda model, one: model.recommend(one, fill=True),
        lambda model, one: model.recommend(one, recent=["3"]),
        lambda model, one: model.recommend_all(users=[one]),
        lambda model, one: model.recommend_for([one]),
        lambda model, one: model.similar(one),
        lambda model, one: model.explain(one, one),
        lambda model, one: model.recommend_all(exclude=[one]),
        lambda model, one: model.recommend_all(candidates=pd.DataFrame({"sku": [one], "n": "a"})),
        lambda model, one: model.recommend(
            "7", candidates=pd.DataFrame({"user": [one], "item": [one]})
        ),
        lambda model, one: model.without(users=[one]).recommend_all(),
        lambda model, one: model.without(items=[one]).recommend_all(),
        lambda model, one: model.updated(
            pd.DataFrame({"user": [one], "item": [one]})
        ).recommend_all(),
    ],
)
def test_both_spellings_give_one_answer_in_python(model, call):
    whole = call(model, "7")
    assert len(whole)
    pd.testing.assert_frame_equal(whole, call(model, "7.0"))


def test_a_number_for_a_text_is_an_error_in_either_spelling(model):
    with pytest.raises(KeyError, match="is known"):
        model.without(users=[7])


def test_ids_that_differ_in_the_data_stay_apart(run):
    model = fitted(LOG.astype(str).replace({"user": {"1": "7.0", "2": "07"}}))
    assert {"7", "07"} <= set(model.without(users=["7.0"]).recommend_all().user)


def test_an_id_with_a_comma_is_given_in_quotes(capsys):
    Path("loans.csv").write_text('user,item\nann,"QA76,1"\nann,B12\nbob,B12\nbob,C3\n')
    assert main(["recommend", "loans.csv", "--history", '"QA76,1"', "--measure", "jaccard"]) == 0
    assert "B12" in capsys.readouterr().out
