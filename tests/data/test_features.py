"""Features from a catalogue as it is: its ids, and how each column is taken."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import fit
from references import feature_cosine
from surprise_ext import KNNRidge, load_model
from surprise_ext._data.ids import Ids
from surprise_ext.datasets._side_files import load_features, load_titles

N = 30
IDS = [f"p{n}" for n in range(N)]
CATALOGUE = pd.DataFrame(
    {
        "sku": IDS,
        "title": [
            f"{['Red', 'BLUE', 'green'][n % 3]} {['mug', 'Tea-pot'][n % 2]}, no{n}"
            for n in range(N)
        ],
        "price": [0.5 + 90 * n for n in range(N)],
        "brand": [[7, 8, 9, 10][n % 4] for n in range(N)],
    }
)
BY_HAND = pd.DataFrame(
    {
        "title": [
            title.lower().replace("-", " ").replace(",", "").split() for title in CATALOGUE.title
        ],
        "price": [n // 3 for n in range(N)],
        "brand": CATALOGUE.brand.tolist(),
    },
    IDS,
)


def ratings_of(ids):
    return pd.DataFrame({"user": "a", "item": ids, "rating": np.arange(len(ids)) % 2 + 1})


def model_of(features, ids=IDS):
    return fit(ratings_of(ids), "features", user_based=False, features=features)


def cosines(features, ids=IDS):
    return np.asarray(model_of(features, ids).sim)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(text):
    Path("f.csv").write_text(text, "utf-8")
    return "f.csv"


@pytest.mark.parametrize("columns", [["title"], ["price"], ["price", "brand"], list(BY_HAND)])
def test_titles_become_words_and_prices_tenths(columns):
    expected = [feature_cosine(BY_HAND[columns], "p0", other) for other in IDS]
    assert cosines(CATALOGUE[["sku", *columns]])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        CATALOGUE.to_csv(),
        CATALOGUE[["brand", "title", "price", "sku"]].to_csv(index=False),
        CATALOGUE.rename(columns={"sku": "Artikel"}).to_csv(sep=";", decimal=","),
        CATALOGUE.assign(price=CATALOGUE.price.map("£{:,.2f}".format)).to_csv(index=False),
        CATALOGUE.assign(price=(100 * CATALOGUE.price).astype(int)).to_csv(index=False),
        "Catalogue of 2024\n\n" + CATALOGUE.to_csv(index=False),
        "Our products,as of,March,this year\n" + CATALOGUE.to_csv(index=False),
        CATALOGUE.to_csv(index=False, sep="\t")
        .replace("no3\t", 'no3"\t')
        .replace("Red mug, no6", '"Red" mug, no6'),
    ],
    ids=["numbered", "last", "german", "pounds", "cents", "title", "wide title", "lone quote"],
)
def test_a_file_as_people_save_it(text):
    np.testing.assert_allclose(cosines(written(text)), cosines(CATALOGUE))


def test_a_word_among_prices_counts_as_empty():
    prices = CATALOGUE.price.astype(object).where(CATALOGUE.sku != "p3")
    found = cosines(CATALOGUE.assign(price=prices.fillna("on request")))
    np.testing.assert_allclose(found, cosines(CATALOGUE.assign(price=prices)))


def test_typed_files():
    CATALOGUE.to_parquet("plain.parquet")
    CATALOGUE.set_index("sku").rename_axis(None).to_parquet("indexed.parquet")
    for name in ("plain.parquet", "indexed.parquet"):
        np.testing.assert_allclose(cosines(name), cosines(CATALOGUE))


def test_row_numbers_are_no_ids_and_no_feature():
    found = cosines(written(",item,brand\n0,2,x\n1,1,x\n2,0,y\n"), [0, 1, 2])
    assert found[[0, 1], [1, 2]].tolist() == pytest.approx([0, 1])


@pytest.mark.parametrize("text", ["p0,red mug\np1,blue pot\n", "new,x\np1,x\n", "new,1.5\np1,2\n"])
def test_a_file_without_a_header_is_refused(text):
    with pytest.raises(ValueError, match="header"):
        cosines(written(text), IDS[:2])


@pytest.mark.parametrize("nothing", ["NA", "NULL", "n/a", " "])
def test_a_word_for_nothing_is_no_feature(nothing):
    frame = pd.DataFrame({"item": IDS[:3], "brand": [nothing, nothing, "x"]})
    assert cosines(frame, IDS[:3])[0, 1] == 0
    assert cosines(written(frame.to_csv()), IDS[:3])[0, 1] == 0


def test_whole_numbers_that_repeat_or_are_named_so_are_codes():
    tags = pd.DataFrame({"item": IDS * 2, "tag": [*range(N), *range(1, N + 1)]})
    assert np.count_nonzero(cosines(tags)[5]) == 3
    assert np.count_nonzero(cosines(pd.DataFrame({"item": IDS, "maker_id": range(N)}))[5]) == 1


def test_float_categories_stay_categories_in_a_copy_and_a_file():
    sizes = pd.DataFrame({"eu": np.arange(N) // 2 / 2, "uk": 1.5}, IDS).astype("category")
    model = model_of(sizes)
    model.save("m")
    for same in (model, copy.deepcopy(model).fit(ratings_of(IDS)), load_model("m")):
        assert same.similar("p0").id.tolist() == ["p1"]


@pytest.mark.parametrize("cls", [KNNRidge, None])
def test_an_update_from_a_file_takes_the_models_types_and_kinds(cls):
    numbered, ids = CATALOGUE.assign(sku=range(N)), list(range(N))
    model = cls(features=numbered).fit(ratings_of(ids)) if cls else model_of(numbered, ids)
    for new in (100, 101):
        text = f'sku,title,price,brand\n{new},"red mug","90,50",7.0\n'
        more = pd.DataFrame({"user": ["b"], "item": [new], "rating": [2]})
        model = model.updated(more, written(text))
    assert model.similar(101, 2).id.tolist() == [100, 0]


def test_an_update_splits_cells_as_the_fit_did():
    features = load_features(written("item,tags\np0,a|b\np1,c|d\n"), split="|")
    model = model_of(features, IDS[:2]).updated(ratings_of(["p2"]), written("item,tags\np2,b|e\n"))
    assert model.similar("p2").id.tolist() == ["p0"]


def test_numbers_as_ids_of_items_that_are_text_are_refused():
    with pytest.raises(ValueError, match=r"such as 7.*'7'"):
        cosines(pd.DataFrame({"item": [7, 8], "brand": "x"}), ["7", "8"])


def test_one_line_says_how_each_column_was_taken(capsys):
    KNNRidge(features=CATALOGUE).fit(ratings_of(IDS))
    assert (
        capsys.readouterr().err
        == "Features: title as words, price as tenths, brand as categories.\n"
    )


@pytest.mark.parametrize(
    "header", ["StockCode,Price,Description", "ProductID,Price,Text", "Artikel,Preis,Bezeichnung"]
)
def test_titles_are_found_as_features_are(header):
    path = written(f"{header}\np1,1.5,red mug\np2,2,tea pot\n")
    items = Ids("item", {"p1": 0, "p2": 1})
    assert load_titles(path, items, "utf-8") == {"p1": "red mug", "p2": "tea pot"}


def alike(features, first="p0", ids=IDS[:4]):
    return set(model_of(features, ids).similar(first).id)


@pytest.mark.parametrize("mark", ["|", "; ", ", "])
def test_a_cell_may_hold_several_categories(mark):
    genres = ["Action|Film Noir", "Film Noir|Drama", "Action", "Drama|Film Music"]
    frame = pd.DataFrame({"genres": [cell.replace("|", mark) for cell in genres]}, IDS[:4])
    assert alike(frame) == {"p1", "p2"}


def test_a_comma_in_a_name_splits_nothing():
    brands = ["Acme, Inc.", "Birch, Inc.", "Acme, Inc.", "Birch, Inc."]
    assert alike(pd.DataFrame({"brand": brands}, IDS[:4])) == {"p2"}


def test_lists_that_were_written_as_text_are_lists():
    frame = pd.DataFrame({"tags": [["a", "b"], ["b"], ["c", "a"], []]}, IDS[:4])
    assert alike(written(frame.to_csv())) == {"p1", "p2"}


def test_the_case_of_a_category_does_not_matter():
    brands = pd.DataFrame({"brand": ["Acme", "ACME", "acme ", "Birch"]}, IDS[:4])
    assert alike(brands) == {"p1", "p2"}
    assert alike(brands.astype("category")) == set()


def test_a_model_that_took_categories_as_they_stand_keeps_doing_so():
    table = pd.DataFrame({"tags": ["a|b", "a", "A|B", "a|b"]}, pd.Index(IDS[:4], name="item"))
    table.attrs = {"kinds": {"tags": "categories"}}
    assert alike(table) == {"p3"}


@pytest.mark.parametrize(
    "columns",
    [
        {"year": 1980.0 + np.arange(N) // 2, "mean": 2 + np.arange(N) / 11},
        {"price_paid": 100 * np.arange(N)},
    ],
)
def test_amounts_are_no_vector_and_no_ids(columns):
    kinds = KNNRidge(features=pd.DataFrame(columns, IDS)).fit(ratings_of(IDS)).best_params_
    assert kinds["features"].attrs["kinds"] == dict.fromkeys(columns, "tenths")


def test_a_value_belongs_to_its_property():
    text = "id,property,value\np0,available,1\np0,colour,red\np1,category,1\np2,available,1\n"
    model = model_of(written(text), IDS[:3])
    assert model.similar("p0").id.tolist() == ["p2"]
    model = model.updated(ratings_of(["p3"]), written("id,property,value\np3,category,1\n"))
    assert model.similar("p3").id.tolist() == ["p1"]


@pytest.mark.parametrize("spread", [True, False], ids=["columns", "one cell"])
def test_an_embedding_in_a_file_is_the_frames(spread):
    vectors = np.random.default_rng(0).normal(size=(N, 8))
    frame = pd.DataFrame(vectors if spread else {"vector": vectors.tolist()}, IDS)
    np.testing.assert_array_equal(cosines(written(frame.to_csv())), cosines(frame))


def test_the_ids_are_the_column_that_matches_whatever_its_name():
    shop = CATALOGUE.rename(columns={"sku": "handle"}).assign(product_id=None)
    shop = shop[["product_id", "title", "price", "handle", "brand"]]
    np.testing.assert_allclose(cosines(written(shop.to_csv(index=False))), cosines(CATALOGUE))
    np.testing.assert_allclose(cosines(shop.set_axis(range(100, 100 + N))), cosines(CATALOGUE))


def test_codes_that_are_also_ids_do_not_displace_the_index():
    frame = pd.DataFrame({"brand": [1, 2, 3, 1]}, pd.RangeIndex(1, 5))
    assert alike(frame, 1, [1, 2, 3, 4]) == {4}


def test_two_columns_that_match_alike_are_a_question():
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": [2, 1, 4, 3], "brand": ["x", "y", "x", "z"]})
    with pytest.raises(ValueError, match=r"'a'.*'b'.*'item'"):
        alike(frame, 1, [1, 2, 3, 4])
    assert alike(frame.rename(columns={"b": "item"}), 2, [1, 2, 3, 4]) == {4}
