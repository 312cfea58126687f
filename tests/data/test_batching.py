from itertools import count, islice
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.audit import Audit
from emotion.data.background import parallel_map, read_ahead
from emotion.data.batching import batch_seconds, stream_batches
from emotion.data.reading import Clip
from emotion.frontends import Acoustic


@given(st.lists(st.integers(1, 150)), st.integers(1, 400))
def test_every_item_is_batched_once_within_the_budget(lengths, budget):
    batches = list(stream_batches(range(len(lengths)), lengths.__getitem__, budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget


@pytest.mark.parametrize(("threads", "each"), [(2, 1), (12, 2)])
def test_batches_side_by_side_keep_their_order_and_give_the_threads_back(threads, each):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        seen = parallel_map(lambda item: (item, torch.get_num_threads(), torch.is_grad_enabled()), range(5))
        assert list(seen) == [(item, each, False) for item in range(5)]
        assert [*read_ahead(lambda _: torch.get_num_threads(), [0]), torch.get_num_threads()] == [threads] * 2
    finally:
        torch.set_num_threads(before)


def test_reading_keeps_order_and_stays_near_its_consumer():
    items = count()
    assert list(islice(read_ahead(str, items, depth=3), 5)) == list("01234")
    assert next(items) == 8


def test_a_wide_front_end_gets_smaller_batches():
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    whisper = SimpleNamespace(width=4608, working_width=10_000, hop=0.02)
    widest = SimpleNamespace(width=16_384, working_width=16_384, hop=0.001)
    assert round(batch_seconds(gpu, Acoustic(), SimpleNamespace(working_width=49_900))) == 100
    assert [round(batch_seconds(gpu, frontend)) for frontend in (Acoustic(), whisper, widest)] == [2000, 217, 15]
    assert [batch_seconds(cpu, frontend) for frontend in (Acoustic(), whisper, widest)] == [60, 15, 15]


@pytest.mark.parametrize(("seconds", "ahead"), [(300, 8), (10, 100), (0.01, 2000)])
def test_fewer_long_utterances_are_read_ahead(monkeypatch, seconds, ahead):
    monkeypatch.setattr("emotion.data.audit.read_utterance", lambda *_: (None, Clip(seconds, "")))
    indices = count()
    audit = Audit(SimpleNamespace(utterances=range(9000), unlabelled=()))
    reading = audit.read(indices, None, seconds_ahead=1000)
    assert [index for index, _ in islice(reading, 5)] == [0, 1, 2, 3, 4]
    assert next(indices) == 5 + ahead
