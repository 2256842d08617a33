"""Names are matched by whole words."""

import pytest

from surprise_ext._data import names


@pytest.mark.parametrize("name", ["store_id", "StoreID", "storeid", "itemIDs", "Order No", "id"])
def test_an_id(name):
    assert names.names_an_id(name)


@pytest.mark.parametrize("name", ["price_paid", "valid", "Android", "whiskey", "casino"])
def test_no_id(name):
    assert not names.names_an_id(name)


@pytest.mark.parametrize("kind", ["removeFromCart", "partially_refunded", "SKIP", "order:cancel"])
def test_an_undoing(kind):
    assert names.names_an_undoing(kind)


@pytest.mark.parametrize("kind", ["Stain remover", "returning", "Noise cancelling", "Skipper"])
def test_no_undoing(kind):
    assert not names.names_an_undoing(kind)


def test_an_ending_is_a_whole_word():
    header = ["candidate", "last_update", "ShipDate", "ORDERQTY"]
    assert names.columns_named(header, names.EVENTS) == {"time": [2], "quantity": [3]}
