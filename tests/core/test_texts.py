"""The coder of texts and the numbering of pairs, beside plain dicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_ext._core.rows import pair_numbers
from surprise_ext._core.texts import TextCodes


def encoded(coder, texts):
    parts = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, parts)]).astype(np.intc)
    return coder.encode(offsets, np.frombuffer(b"".join(parts), np.uint8)).tolist()


@given(st.lists(st.lists(st.text("ab\0é", max_size=10), max_size=60), max_size=4))
def test_texts_are_numbered_in_order_of_appearance(chunks):
    coder, code_of = TextCodes(), {}
    for chunk in chunks:
        assert encoded(coder, chunk) == [code_of.setdefault(text, len(code_of)) for text in chunk]
    assert coder.texts() == list(code_of)


@pytest.mark.parametrize("offsets", [[], [0, 4], [-1, 2], [2, 1, 3]])
def test_offsets_outside_the_data_are_refused(offsets):
    with pytest.raises(ValueError, match="offsets"):
        TextCodes().encode(np.array(offsets, np.intc), np.zeros(3, np.uint8))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1))
def test_pairs_are_numbered_in_order_of_appearance(pairs):
    found, distinct = pair_numbers(*np.transpose(pairs), 4, 5), list(dict.fromkeys(pairs))
    if len(distinct) == len(pairs):
        assert found is None
    else:
        assert found[0].tolist() == list(map(distinct.index, pairs))
        assert found[1].tolist() == list(map(pairs.index, distinct))
