from itertools import count, islice

from hypothesis import given
from hypothesis import strategies as st

from emotion.data.batching import read_ahead, stream_batches


@given(st.lists(st.integers(1, 150)), st.integers(1, 400))
def test_every_item_is_batched_once_within_the_budget(lengths, budget):
    batches = list(stream_batches(range(len(lengths)), lengths.__getitem__, budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget


def test_reading_keeps_order_and_stays_near_its_consumer():
    items = count()
    assert list(islice(read_ahead(str, items, depth=3), 5)) == list("01234")
    assert next(items) == 8
