import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from emotion.data import audit
from emotion.data.manifest import Utterance
from emotion.data.reading import Clip
from emotion.pipeline.pipeline import Pipeline
from emotion.training.cache import Cache, Encoded, Piece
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


def test_damaged_entries_are_encoded_again(train, trained, cache_dir, tmp_path, decoded):
    shutil.copytree(cache_dir / "encoded", tmp_path / "encoded")
    for entry in tmp_path.glob("encoded/*/*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert predictions(train(f"cache_dir={tmp_path}")) == predictions(trained)
    assert len(decoded) == 36


def caches(folder, gigabytes):
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": "rasta_plp", "sample_rate": 16000}, model={"kind": "mlp"})
    return (Cache(folder, gigabytes, pipeline, "") for _ in range(99))


def filled(value):
    return Encoded([Piece(0, 1.0, [torch.full((25, 100), float(value))])], False, Clip(1.0, "digest"))


def test_the_entries_used_longest_ago_go_when_the_limit_is_passed(voices, tmp_path):
    utterances = [Utterance(path) for path, _, _ in listing(voices)[:4]]
    opened = caches(tmp_path, 35_000 / 1e9)
    for number, utterance in enumerate(utterances):
        cache = next(opened)
        cache.put(utterance, filled(number))
        cache.get(utterances[0])
        cache.close()
    assert [cache.get(utterance) is not None for utterance in utterances] == [True, False, True, True]


def test_a_lower_limit_evicts_entries_and_nobody_else_s_files(voices, tmp_path):
    utterance, own = Utterance(listing(voices)[0][0]), tmp_path / "encoded" / "opus" / "mine.opus"
    own.parent.mkdir(parents=True)
    own.write_bytes(bytes(100))
    next(caches(tmp_path, 1)).put(utterance, filled(0))
    next(caches(tmp_path, 1e-9)).close()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [own]


def test_a_full_disk_leaves_no_entry(voices, tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        next(caches(tmp_path, 1)).put(Utterance(listing(voices)[0][0]), filled(0))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_writers_readers_and_evictors_can_share_a_cache(voices, tmp_path):
    utterances = [Utterance(path) for path, _, _ in listing(voices)]

    def work(cache):
        found = []
        for number, utterance in enumerate(utterances * 3):
            cache.put(utterance, filled(number % 36))
            found.append((number % 36, cache.get(utterance)))
            cache.close()
        return found

    opened = caches(tmp_path, 200_000 / 1e9)
    with ThreadPoolExecutor(3) as pool:
        found = [pair for pairs in pool.map(work, [next(opened) for _ in range(3)]) for pair in pairs if pair[1]]
    assert found
    assert all((encoded.pieces[0].sequences[0] == number).all() for number, encoded in found)
