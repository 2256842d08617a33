"""The model file runs no code, and a damaged one is an error and never another model."""

import io
import json
import os
import pickle
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

from helpers import all_pairs, as_rows, fit, random_features, random_frame, random_log
from surprise_ext import SVD, KNNBlend, KNNRidge, SVDpp, dump, load_events, load_model
from surprise_ext.model_selection import TimeSplit

FRAME, LOG = random_frame(30, 18, 0.4), random_log(300, 20, 15)
on_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
TERMS = {"rank": 2, "broad": 1, "order": 1, "again": 1, "bestsellers": 1}
MODELS = {
    "ridge": lambda: KNNRidge(5, **TERMS, features=random_features(LOG.item.unique())).fit(LOG),
    "knn": lambda: fit(FRAME, "pearson_baseline"),
    "blend": lambda: KNNBlend(0, parts={"svd": SVD(2)}, times=True).fit(FRAME),
    "svdpp": lambda: SVDpp(2).fit(FRAME),
}


def results(model):
    lists = [model.recommend_all(3, score=score, fill=True) for score in ("sum", "rating")]
    return model.test(all_pairs(model.trainset)), list(map(as_rows, lists))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.model"


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_parts(path, parts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def with_new_checksums(parts):
    sums = {name: zlib.crc32(data) for name, data in parts.items() if name != "checksums.json"}
    return parts | {"checksums.json": json.dumps(sums)}


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_runs_only_if_it_is_allowed(path, tmp_path):
    path.write_bytes(pickle.dumps(MakesFolder(str(tmp_path / "ran"))))
    with pytest.raises(ValueError, match="allow_code=True"):
        load_model(path)
    assert not (tmp_path / "ran").exists()
    dump.dump(path, algo=(model := fit(FRAME)))
    assert results(load_model(path, allow_code=True)) == results(model)


def test_a_pickle_inside_the_file_does_not_run(path, tmp_path):
    fit(FRAME).save(path)
    np.save(data := io.BytesIO(), np.array([MakesFolder(str(tmp_path / "ran"))]))
    write_parts(path, with_new_checksums(parts_of(path) | {"0.npy": data.getvalue()}))
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("ids", [str, int, float, lambda number: 2**62 + number])
def test_ids_and_settings_keep_their_types(path, ids):
    log = LOG.assign(user=[ids(int(user[1:])) for user in LOG.user])
    model = KNNRidge(cv=TimeSplit("7D"), random_state=np.random.RandomState(0)).fit(log)
    model.save(path)
    for opened in (load_model(path), dump.load(path)[1]):
        assert opened.recommend_all().equals(model.recommend_all())
        assert opened.trials_.equals(model.trials_)
        assert repr(opened.cv) == repr(model.cv)


@pytest.mark.parametrize("name", MODELS)
def test_a_changed_or_missing_part_is_an_error(path, name):
    MODELS[name]().save(path)
    parts = parts_of(path)
    for part, data in parts.items():
        changed = parts | {part: data[:-1] + bytes([data[-1] ^ 1])}
        for damaged in (changed, {key: parts[key] for key in parts if key != part}):
            write_parts(path, damaged)
            with pytest.raises(ValueError, match="damaged"):
                load_model(path)


@pytest.mark.parametrize("name", MODELS)
def test_a_cut_file_or_a_changed_byte_never_gives_other_results(path, name):
    (model := MODELS[name]()).save(path)
    whole, expected, rng = path.read_bytes(), results(model), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=60):
        changed = whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]
        for damaged in (changed, whole[:place]):
            path.write_bytes(damaged)
            try:
                opened = load_model(path)
            except ValueError as error:
                assert "shop.model" in str(error)
            else:  # a byte of the zip's own bookkeeping
                assert results(opened) == expected


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_arrays_that_were_edited_with_their_checksums_cannot_crash(path, name):
    (model := MODELS[name]()).recommend_all()
    model.save(path)
    parts, n_refused = parts_of(path), 0
    for part in (part for part in parts if part.endswith(".npy")):
        array = np.load(io.BytesIO(parts[part]))
        far = [np.full(array.shape, value) for value in (2**30, -7) if array.dtype.kind in "iu"]
        for edited in (array[: len(array) // 2], np.concatenate([array, array]), *far):
            np.save(data := io.BytesIO(), edited)
            write_parts(path, with_new_checksums(parts | {part: data.getvalue()}))
            try:
                results(load_model(path))
            except (ValueError, IndexError, TypeError):
                n_refused += 1
    assert n_refused > len(parts)


def test_a_failed_dump_keeps_the_earlier_model(path):
    dump.dump(path, algo=(model := fit(FRAME)))
    with pytest.raises((pickle.PicklingError, AttributeError)):
        dump.dump(path, predictions=lambda: None, algo=model)
    assert results(dump.load(path)[1]) == results(model)
    assert os.listdir(path.parent) == [path.name]


@on_posix
def test_a_model_is_no_more_readable_than_its_data(path, tmp_path):
    LOG.to_csv(log := tmp_path / "log.csv", index=False)
    log.chmod(0o600)
    fit(load_events(log)).save(path)
    load_model(path).updated(pd.DataFrame({"user": ["a"], "item": ["b"]})).save(tmp_path / "next")
    dump.dump(tmp_path / "pickle", algo=load_model(path))
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
    path.chmod(0o640)
    fit(load_events(log)).save(path)
    assert path.stat().st_mode & 0o777 == 0o640
