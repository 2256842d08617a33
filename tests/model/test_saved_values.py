"""Data never makes `save` write a pickle. A value comes back as it was, or is refused by name."""

import datetime as dt
import enum
import zipfile
from collections import Counter, OrderedDict, defaultdict, namedtuple
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import surprise

from helpers import as_rows, fit, random_frame, random_log
from surprise_ext import SVD, KNNBasic, KNNBlend, KNNRidge, load_events, load_model, similarities
from surprise_ext._model.adapter import read_training_data
from surprise_ext._model.file import check_savable, form_of

FRAME, LOG = random_frame(12, 10, 0.5)[["user", "item", "rating"]], random_log(150, 12, 10)
ITEMS = sorted(set(LOG.item))
BERLIN = ZoneInfo("Europe/Berlin")
VALUES = {
    "decimal": lambda n: Decimal(f"{n}.50"),
    "uuid": lambda n: UUID(int=n),
    "bytes": lambda n: bytes([255, n, 0]),
    "date": lambda n: dt.date(2024, 3, n + 1),
    "datetime": lambda n: dt.datetime(9999, 3, 1, n, 0, 0, 7),
    "datetime in a zone": lambda n: dt.datetime(2024, 10, 27, 2, n, tzinfo=BERLIN, fold=1),
    "time": lambda n: dt.time(n, 30, tzinfo=dt.timezone(dt.timedelta(hours=2))),
    "timedelta": lambda n: dt.timedelta(days=n, microseconds=1),
    "timestamp": lambda n: pd.Timestamp(10**18 + n, tz="Asia/Tokyo"),
    "duration": lambda n: pd.Timedelta(n),
    "period": lambda n: pd.Period(f"2024-01-{n + 1:02}", "D"),
    "interval": lambda n: pd.Interval(n, n + 1),
    "tuple": lambda n: ("shop", n, UUID(int=n)),
    "numpy": np.int64,
    "mixed": lambda n: [np.uint8, np.float32, str, Decimal][n % 4](n),
}


class Colour(enum.Enum):
    RED = 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.model"


def reopen(model, path):
    model.save(path)
    return load_model(path)


def cells(values):
    return pd.Series(list(values), dtype=object)


def with_ids(frame, make):
    return frame.assign(
        **{side: cells(make(int(one[1:])) for one in frame[side]) for side in ("user", "item")}
    )


def with_types(values):
    return [(type(value), value, str(value)) for value in values]


def features_with(column):
    return pd.DataFrame({"own": cells(column)}).set_axis(ITEMS)


@pytest.mark.parametrize("name", VALUES)
def test_ids_come_back_as_they_were(path, name):
    model = fit(with_ids(FRAME, VALUES[name]))
    opened = reopen(model, path)
    for side in ("_raw2inner_id_users", "_raw2inner_id_items"):
        ids, expected = (getattr(one.trainset, side) for one in (opened, model))
        assert with_types(ids) == with_types(expected)
    user = model.trainset.to_raw_uid(0)
    assert as_rows(opened.recommend(user)) == as_rows(model.recommend(user))


@pytest.mark.parametrize("name", VALUES)
def test_feature_cells_come_back_as_they_were(path, name):
    column = [*map(VALUES[name], range(len(ITEMS) - 4)), pd.NA, pd.NaT, None, float("nan")]
    model = KNNRidge(features=features_with(column), verbose=False).fit(LOG)
    opened = reopen(model, path)
    assert list(map(repr, opened.features.own)) == list(map(repr, column))
    assert as_rows(opened.recommend_all()) == as_rows(model.recommend_all())


@pytest.mark.parametrize("name", ["decimal", "uuid", "bytes", "date"])
def test_baskets_and_kinds_may_have_any_such_label(path, name):
    make = VALUES[name]
    log = LOG.assign(order=cells(make(n % 9) for n in range(len(LOG))), event="view")
    model = KNNRidge().fit(load_events(log, weights=OrderedDict(view=1)))
    opened = reopen(model, path)
    assert as_rows(opened.updated(log).recommend_all()) == as_rows(model.recommend_all())


@pytest.mark.parametrize(
    "features",
    [
        pa.table({"item": ITEMS, "price": [Decimal(f"{n}.99") for n in range(len(ITEMS))]}),
        pd.Series(list("ab" * 5), ITEMS, name="brand"),
        pd.DataFrame({"band": pd.cut(range(10), 3)}, ITEMS),
        pd.DataFrame({"stock": pd.array([1, 2] * 4 + [None] * 2, "Int64")}, ITEMS),
    ],
    ids=["arrow", "series", "bands", "nullable"],
)
def test_every_kind_of_table_is_saved(path, features):
    model = KNNRidge(features=features, verbose=False).fit(LOG)
    opened = reopen(model, path)
    assert as_rows(opened.fit(LOG).recommend_all()) == as_rows(model.recommend_all())


def count_parts(path):
    with zipfile.ZipFile(path) as archive:
        return len(archive.namelist())


@pytest.mark.parametrize("as_cell", [np.ndarray.tolist, list, tuple, np.asarray])
def test_a_column_of_embeddings_is_one_array(path, as_cell):
    vectors = np.random.default_rng(0).normal(size=(300, 16)).astype(np.float32)
    ids = [*ITEMS, *map(str, range(301 - len(ITEMS)))]
    features = pd.DataFrame({"vector": cells([None, *map(as_cell, vectors)])}).set_axis(ids)
    opened = reopen(KNNRidge(features=features, verbose=False).fit(LOG), path)
    assert list(map(repr, opened.features.vector)) == list(map(repr, features.vector))
    assert count_parts(path) < 50
    with zipfile.ZipFile(path) as archive:
        assert archive.getinfo("model.json").file_size < 20_000


@pytest.mark.parametrize("name", ["numpy", "mixed"])
def test_an_id_takes_no_part_of_its_own(path, name):
    fit(with_ids(FRAME, VALUES[name])).save(path)
    assert count_parts(path) < 12


def test_settings_and_attributes_of_ordinary_types_are_saved(path):
    model = fit(FRAME, similarities.jaccard)
    model.notes = [Counter(a=2), defaultdict(list, a=[1]), range(3), Decimal(1), dt.date.max]
    opened = reopen(model, path)
    assert opened.notes == model.notes
    assert opened.notes[1]["new"] == []
    assert opened.sim_options == model.sim_options


def test_a_named_tuple_is_the_same_id_afterwards(path):
    key = namedtuple("Key", "shop number")
    model = fit(with_ids(FRAME, lambda n: key("north", n)))
    user = key("north", 1)
    assert as_rows(reopen(model, path).recommend(user)) == as_rows(model.recommend(user))


@pytest.mark.parametrize("odd", [Fraction(1, 3), Colour.RED, 1j, len])
def test_any_other_value_is_refused_by_name_also_before_the_fit(path, odd):
    kind = type(odd).__name__
    odd_item = FRAME.assign(item=cells([odd, *FRAME.item[1:]]))
    with_odd_cell = KNNRidge(features=features_with([odd, *"abcabcabc"]), verbose=False)
    for model, data, place in (
        (SVD(2), odd_item, "the item ids"),
        (with_odd_cell, LOG, "the column 'own' of the features"),
    ):
        with pytest.raises(ValueError, match=f"type {kind} in {place}"):
            check_savable(model, read_training_data(data)[1])
        with pytest.raises(ValueError, match=f"type {kind} in {place}"):
            model.fit(data).save(path)
        assert not path.exists()


def test_a_refusal_shows_no_user(path):
    with pytest.raises(ValueError, match="Fraction in the user ids") as caught:
        fit(FRAME.assign(user=cells([Fraction(4711, 3), *FRAME.user[1:]]))).save(path)
    assert "4711" not in str(caught.value)


def test_an_attribute_that_is_no_code_is_refused_by_name(path):
    model = fit(FRAME)
    model.share = Fraction(1, 3)
    with pytest.raises(ValueError, match="Fraction in share"):
        model.save(path)


class Subclass(KNNBasic):
    pass


def same_for_all(n_x, yr, min_support):
    return np.ones((n_x, n_x))


@pytest.mark.parametrize(
    "model",
    [
        Subclass(verbose=False),
        KNNBasic(sim_options={"name": same_for_all}, verbose=False),
        KNNBlend(parts={"stock": surprise.SVD(2)}),
    ],
    ids=["subclass", "function", "part"],
)
def test_code_makes_a_pickle_which_holds_any_id(path, model):
    data = with_ids(FRAME, lambda n: Fraction(n, 7))
    check_savable(model, read_training_data(data)[1])
    model.fit(data).save(path)
    assert form_of(path) == "pickle"


def test_a_trainset_with_ids_that_have_no_name_is_saved(path):
    lists = {0: [(0, 4.0)], 1: [(0, 2.0)]}, {0: [(0, 4.0), (1, 2.0)]}
    trainset = surprise.Trainset(*lists, 3, 2, 2, (1, 5), {"ann": 0}, {"tea": 0})
    model = SVD(2).fit(trainset)
    assert reopen(model, path).predict("ann", "tea") == model.predict("ann", "tea")


def test_a_file_that_would_not_open_is_not_written(path):
    model = SVD(2).fit(FRAME)
    model.bu = model.bu[:3]
    with pytest.raises(ValueError, match=r"cannot be saved.*bu has the shape \(3,\)"):
        model.save(path)
    assert not path.exists()
