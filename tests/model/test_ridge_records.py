"""The records of KNNRidge's terms, and what its scorers keep of a batch of new histories."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from helpers import random_features, random_log
from surprise_ext import KNNRidge
from surprise_ext._core.parallel import Workers
from surprise_ext._neighbors.scorers import Filters, Histories, Request
from surprise_ext.ridge import _curves, _scorer
from surprise_ext.ridge._links import as_rows
from surprise_ext.ridge._search import CHEAP, COSTLY
from surprise_ext.ridge._settings import DECLARED, OF_REGRESSIONS
from surprise_ext.ridge._terms import CURVE_INPUTS, FIRST_STEP_TERMS

LOG = random_log(500, 30, 20)
SETTINGS = {"reg": 5, "reg_scale": 0.5, "activity": 0, "popularity": 0.1, "rank": 3, "broad": 0.2}
SETTINGS |= {"half_life": 4, "trend": 0.5, "again": 1, "bestsellers": 1, "order": 2, "content": 5}
SPARSE_TERMS = [term for term in FIRST_STEP_TERMS if not term.is_low_rank]


@cache
def fit_with_every_term():
    curves = dict.fromkeys(CURVE_INPUTS, (0.1, 0.5, 1, 0.2))
    features = random_features(LOG.item.unique().tolist())
    model = KNNRidge(**SETTINGS, curves=curves, features=features, random_state=0)
    return model.fit(LOG)._fit_


def lists_of(scorer, ratings, are_new):
    histories = Histories(ratings, np.arange(len(ratings.users)), are_new)
    lists = scorer.best(Request(histories, Filters(len(ratings.items)), 5, True), Workers())
    return lists.indices.tolist(), lists.values.tolist()


def test_the_keys_of_saved_curves_are_still_known():
    half_lives = {
        "together": "1 4 20 inf",
        "broad": "1 10",
        "order": "0.3 1.5 5",
        "next": "0.3 1.5 5",
        "two_steps": "1.5 5",
        "flow": "0.3 1.5 5",
        "again": "20 inf",
        "content": "1 10",
        "popular": "inf",
        "bestsellers": "inf",
    }
    saved = {f"{name} {one}" for name, several in half_lives.items() for one in several.split()}
    assert saved <= set(CURVE_INPUTS)


def test_the_search_walks_every_setting():
    assert sorted([*CHEAP, *COSTLY, "rank", "broad"]) == sorted(DECLARED)


@pytest.mark.parametrize("term", SPARSE_TERMS, ids=lambda term: term.name)
def test_a_term_names_the_settings_that_change_its_scores(term):
    """The search keeps a term's scores until one of those moves."""
    learned = fit_with_every_term().first_step.learned

    def sides(settings):
        history = term.in_sum.history(learned.activity, settings)
        links = as_rows(term.unweighted_links(learned._replace(settings=settings)))
        return history.values.tolist(), links.values.tolist()

    changing = {
        name
        for name, value in SETTINGS.items()
        if sides(replace(learned.settings, **{name: value + 1})) != sides(learned.settings)
    }
    assert changing == set(term.in_sum.depends_on) - set(OF_REGRESSIONS)


def test_a_batch_of_new_histories_is_read_once_for_all_its_bands(monkeypatch):
    fit = replace(fit_with_every_term())
    expected = lists_of(fit.scorer, fit.catalogue, are_new=False)
    read = []

    class CountedActivity(_scorer.Activity):
        def __init__(self, liked):
            read.append(liked)
            super().__init__(liked)

    monkeypatch.setattr(_scorer, "Activity", CountedActivity)
    monkeypatch.setattr(_curves, "USERS_AT_ONCE", 4)
    assert lists_of(fit.scorer, fit.catalogue, are_new=True) == expected
    assert len(read) == 1


def test_threads_with_different_batches_each_get_their_own_lists():
    fit = fit_with_every_term()
    batches = [fit.catalogue, fit.catalogue.at_least(2), fit.catalogue.at_least(3)]
    expected = [lists_of(replace(fit).scorer, batch, are_new=True) for batch in batches]
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda batch: lists_of(fit.scorer, batch, True), batches * 8))
    assert found == expected * 8
