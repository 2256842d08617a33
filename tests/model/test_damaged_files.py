"""A model file that was edited, with checksums that fit, is refused or gives what it gave."""

import copy
import io
import json
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surprise_ext as ext
from helpers import all_pairs, as_rows, fit, random_features, random_frame, random_log

FRAME = random_frame(14, 9, 0.5)
LOG = random_log(220, 12, 10)
LOG = LOG.assign(order=LOG.user + LOG.date.dt.month.astype(str), quantity=1 + LOG.index % 3)
RIDGE = {"reg": 5, "reg_scale": 1, "activity": 0.5, "popularity": 0.1, "rank": 2, "broad": 1}
RIDGE |= {"half_life": 9, "trend": 0.5, "again": 1, "bestsellers": 1, "order": 1, "content": 1}
CURVES = dict.fromkeys(("together 4", "next 5", "two_steps 5", "flow 5"), (1.0, 1.0, 0.5, 0.1))


def fit_ridge():
    features = random_features([*LOG.item.unique(), "new"])
    return ext.KNNRidge(5, **RIDGE, curves=CURVES, features=features, verbose=False).fit(LOG)


def fit_to_embeddings():
    items = FRAME.item.unique()
    vectors = np.random.default_rng(0).normal(size=(len(items), 3))
    features = pd.DataFrame({"vector": vectors.tolist()}, items)
    return fit(FRAME, "features", features=features, user_based=False)


def fit_with_assigned_sim():
    model = fit(FRAME)
    model.sim = fit(FRAME, "pearson_baseline", storage="on_demand").sim
    return model


MODELS = {
    "KNNRidge": fit_ridge,
    "KNNBasic": lambda: fit(FRAME, "cosine", user_based=False),
    "KNNWithMeans": lambda: fit(FRAME, cls=ext.KNNWithMeans),
    "KNNWithZScore": lambda: fit(FRAME, cls=ext.KNNWithZScore),
    "KNNBaseline": lambda: fit(FRAME, "pearson_baseline", ext.KNNBaseline),
    "KNNAuto": lambda: ext.KNNAuto(0, verbose=False).fit(FRAME),
    "KNNBlend": lambda: ext.KNNBlend(0, parts={"svd": ext.SVD(2)}, times=True, verbose=False).fit(
        random_frame(30, 18, 0.4)
    ),
    "SVD": lambda: ext.SVD(2, random_state=0).fit(FRAME),
    "SVDpp": lambda: ext.SVDpp(2, random_state=0).fit(FRAME),
    "NMF": lambda: ext.NMF(2, random_state=0).fit(FRAME),
    "BaselineOnly": lambda: ext.BaselineOnly(verbose=False).fit(FRAME),
    "SlopeOne": lambda: ext.SlopeOne().fit(FRAME),
    "CoClustering": lambda: ext.CoClustering(2, 2, random_state=0).fit(FRAME),
    "embeddings": fit_to_embeddings,
    "assigned sim": fit_with_assigned_sim,
}
each_model = pytest.mark.parametrize("name", MODELS)

# In their place any large number makes another sound model, which no check can tell from damage.
FREE_NUMBERS = {"params", "options", "scale", "rating_scale", "on_demand", "baselines"}
FREE_NUMBERS |= {"bsl_options", "user_mean"}


def results(model):
    return model.test(all_pairs(model.trainset)), as_rows(model.recommend_all(3, fill=True))


class Saved:
    """A model's file, which can be written again with changes."""

    def __init__(self, model, path):
        self.path, self.expected = path, results(model)  # this also builds the graphs
        model.save(path)
        with zipfile.ZipFile(path) as archive:
            self.parts = {name: archive.read(name) for name in archive.namelist()}
        del self.parts["checksums.json"]
        self.state = json.loads(self.parts["model.json"])

    def write(self, changes):
        parts = self.parts | changes
        sums = {name: zlib.crc32(data) for name, data in parts.items()}
        with zipfile.ZipFile(self.path, "w") as archive:
            for name, data in (parts | {"checksums.json": json.dumps(sums)}).items():
                archive.writestr(name, data)

    def with_entry(self, way, value):
        """Return the change that puts a value at this place in the state."""
        holder = state = copy.deepcopy(self.state)
        for step in way[:-1]:
            holder = holder[step]
        holder[way[-1]] = value
        return {"model.json": json.dumps(state).encode()}

    def is_harmless(self, changes):
        """Return whether the changed file is refused on opening, or gives the same results."""
        self.write(changes)
        try:
            opened = ext.load_model(self.path)
        except ValueError as error:
            return "is damaged" in str(error)
        try:
            return results(opened) == self.expected
        except Exception:
            return False


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.model"


def walk(value, way=(), names=()):
    """Yield each value of the state, the way to it, and the keys of the dicts on that way."""
    yield value, way, names
    if isinstance(value, dict) and "dict" in value:
        for place, (key, inner) in enumerate(value["dict"]):
            yield from walk(inner, (*way, "dict", place, 1), (*names, str(key)))
    elif isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from walk(value[step], (*way, step), names)


def entries(state, form):
    return [entry for entry in walk(state) if isinstance(entry[0], dict) and form in entry[0]]


def as_npy(array):
    np.save(data := io.BytesIO(), array)
    return data.getvalue()


def damage(array, dtype, names, rng):
    """Yield arrays that no fit gives in this one's place, each with a word for it."""
    yield "short", array[:-1]
    yield "long", np.concatenate([array, array[:1]])
    yield "another axis", array[..., None]
    if array.ndim == 2:
        yield "flat", array.ravel()
    if not array.size:
        return
    values = []
    if dtype.kind == "f":
        values = [np.nan, np.inf]
    elif dtype.kind == "M":
        values = [np.array("NaT", dtype)]
    elif dtype.kind == "i" and "times" not in names:
        values = [-7] if "freq" in names else [-7, 10**9]
    for value in values:
        changed = array.astype(dtype)
        changed.flat[rng.integers(array.size)] = value
        yield value, changed


@each_model
def test_each_damaged_array_is_refused_or_changes_nothing(path, name):
    saved, rng = Saved(MODELS[name](), path), np.random.default_rng(0)
    arrays, harmful = entries(saved.state, "array"), []
    assert len(arrays) == len(saved.parts) - 1
    assert saved.is_harmless({})
    for entry, _, names in arrays:
        array = np.load(io.BytesIO(saved.parts[entry["array"]]))
        for word, changed in damage(array, np.dtype(entry["dtype"]), names, rng):
            if not saved.is_harmless({entry["array"]: as_npy(changed)}):
                harmful.append((names, word))
    assert harmful == []


@each_model
def test_each_damaged_number_of_a_fit_is_refused_or_changes_nothing(path, name):
    saved, harmful = Saved(MODELS[name](), path), []
    for number, way, names in walk(saved.state):
        is_setting_of_part = "parts" in names and names.count("_fit_") == 1
        if type(number) not in (int, float) or "_fit_" not in names or is_setting_of_part:
            continue
        values = [{"float": "nan"}]
        if FREE_NUMBERS.isdisjoint(names):
            values += [-7, 10**9]
        for value in values:
            if not saved.is_harmless(saved.with_entry(way, value)):
                harmful.append((names, number, value))
    assert harmful == []


@each_model
def test_an_id_that_is_cut_out_repeated_or_added_is_refused(path, name):
    saved = Saved(MODELS[name](), path)
    lists = [one for one in entries(saved.state, "numbered") if one[2][-1] in ("users", "items")]
    assert len(lists) == 2
    for entry, way, _ in lists:
        ids = entry["numbered"]
        for changed in (ids[1:], ids[:-1], [ids[1], *ids[1:]], ["stranger", *ids]):
            saved.write(saved.with_entry(way, {"numbered": changed}))
            with pytest.raises(ValueError, match="damaged"):
                ext.load_model(path)


def test_no_memory_is_taken_by_a_declared_size(path):
    saved = Saved(fit_ridge(), path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**9,)}
    )
    changes = [{"0.npy": header.getvalue()}]
    for value, way, _ in walk(saved.state):
        if type(value) is int:
            changes.append(saved.with_entry(way, 10**9))
        elif way[-1:] == ("dtype",):
            changes.append(saved.with_entry(way, "<U1000000"))
    tracemalloc.start()
    try:
        for change in changes:
            saved.write(change)
            try:
                ext.load_model(path)
            except ValueError as error:
                assert "MemoryError" not in str(error)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10**7


def test_a_file_of_format_4_with_an_id_cut_out_is_refused(path):
    saved = Saved(fit(FRAME), path)
    with zipfile.ZipFile(Path(__file__).parents[1] / "saved" / "format-4.model") as archive:
        saved.parts = {name: archive.read(name) for name in archive.namelist()}
    del saved.parts["checksums.json"]
    saved.state = json.loads(saved.parts["model.json"])
    entry, way, _ = next(one for one in entries(saved.state, "numbered") if one[2][-1] == "users")
    saved.write(saved.with_entry(way, {"numbered": entry["numbered"][1:]}))
    with pytest.raises(ValueError, match="damaged"):
        ext.load_model(path)
