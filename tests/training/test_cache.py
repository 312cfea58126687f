from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import torch

from emotion.data import audit
from emotion.data.manifest import Utterance
from emotion.data.reading import read_utterance
from emotion.errors import InputError
from emotion.frontends import Acoustic
from emotion.training.cache import Cache, Encoded, Piece, trim
from emotion.training.examples import StoredSequences
from tests.training.runs import listing, predictions, probabilities, table


@pytest.fixture
def decoded(monkeypatch):
    """The paths that are decoded from now on."""
    paths, read = [], audit.read_utterance
    monkeypatch.setattr(audit, "read_utterance", lambda each, frontend: paths.append(each.path) or read(each, frontend))
    return paths


def by_path(run):
    return probabilities(sorted(predictions(run), key=lambda row: row["path"]))


def test_only_what_shapes_an_encoding_repeats_the_work(train, trained, decoded):
    train("model.shrinkage=0.3", "model.kernels=2", "protocol=kfold", "protocol.folds=2")
    assert not decoded
    changes = "model.leak_rates=[0.5]", "seed=77", "prepare.level=false", "augment.speeds=[0.77]", "augment.copies=5"
    for change in changes:
        train(change)
        assert len(decoded) == 36, change
        decoded.clear()


def test_features_follow_their_files_through_a_shuffle_and_an_edit(train, trained, own_voices, tmp_path, decoded):
    rows = listing(own_voices)
    shuffled = table(tmp_path / "table.csv", [rows[index] for index in np.random.default_rng(0).permutation(36)])
    np.testing.assert_allclose(by_path(train(*shuffled)), by_path(trained), atol=1e-3)
    assert not decoded

    edited = rows[0][0]
    content = edited.read_bytes()
    edited.write_bytes(content[:44] + bytes(4000) + content[4044:])
    warm = train(*shuffled)
    assert decoded == [edited]
    np.testing.assert_allclose(by_path(warm), by_path(train(*shuffled, "cache_gigabytes=0")), atol=1e-3)
    assert np.abs(by_path(warm) - by_path(trained)).max() > 1e-3


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-9],
        lambda content: content[:99] + bytes(4) + content[103:],
        lambda content: bytes(len(content)),
    ],
    ids=["cut off", "one number", "zeros"],
)
def test_damaged_entries_are_encoded_again(damage, train, trained, tmp_path, decoded):
    train(f"cache_dir={tmp_path}")
    for entry in tmp_path.glob("encoded/*/*[0-9a-f]"):
        entry.write_bytes(damage(entry.read_bytes()))
    decoded.clear()
    assert predictions(train(f"cache_dir={tmp_path}")) == predictions(trained)
    assert len(decoded) == 36


def test_a_run_without_a_cache_leaves_no_entry_and_evicts_none(train, tmp_path):
    train(f"cache_dir={tmp_path}")
    before = sorted(tmp_path.glob("encoded/*/*"))
    train(f"cache_dir={tmp_path}", "cache_gigabytes=0", "seed=1")
    assert sorted(tmp_path.glob("encoded/*/*")) == before
    assert len(before) == 36


NAME = "0123456789abcdef"


def put(cache, utterance, value):
    clip = read_utterance(utterance, Acoustic())[1]
    return cache.put(utterance, Encoded([Piece(0, 1.0, [25])], torch.full((25, 100), float(value)), False), clip)


def test_the_entries_used_longest_ago_go_when_the_limit_is_passed(voices, tmp_path):
    utterances = [Utterance(path) for path, _, _ in listing(voices)[:4]]
    for number, utterance in enumerate(utterances):
        with closing(Cache(tmp_path, NAME)) as cache:
            size = put(cache, utterance, number).path.stat().st_size
            cache.get(utterances[0])
        trim(tmp_path, 3.5 * size / 1e9)
    assert [cache.get(utterance) is not None for utterance in utterances] == [True, False, True, True]


def test_a_lower_limit_evicts_entries_that_are_not_in_use_and_nobody_else_s_files(voices, tmp_path):
    utterance, own = Utterance(listing(voices)[0][0]), tmp_path / "encoded" / "opus" / "mine.opus"
    own.parent.mkdir(parents=True)
    own.write_bytes(bytes(100))
    with closing(Cache(tmp_path, NAME)) as cache:
        entry = put(cache, utterance, 0)
        trim(tmp_path, 1e-9)
        assert entry.path.exists()
    trim(tmp_path, 1e-9)
    assert [path for path in tmp_path.glob("encoded/*/*") if path.is_file()] == [own]
    with pytest.raises(InputError, match="removed or changed during the run"):
        StoredSequences.of([entry])[0]


def test_a_full_disk_leaves_no_entry(voices, tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        put(Cache(tmp_path, NAME), Utterance(listing(voices)[0][0]), 0)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


def test_writers_readers_and_evictors_can_share_a_cache(voices, tmp_path):
    utterances = [Utterance(path) for path, _, _ in listing(voices)]

    def work(_):
        for number, utterance in enumerate(utterances * 2):
            with closing(Cache(tmp_path, NAME)) as cache:
                entry = cache.get(utterance) or put(cache, utterance, number % 36)
                assert (StoredSequences.of([entry])[0] == number % 36).all()
            trim(tmp_path, 50_000 / 1e9)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert 0 < len(list(tmp_path.glob("encoded/*/*"))) <= 5
