"""Whole runs on data that invite a leak."""

import numpy as np
import soundfile

from emotion.data.voice import Voice, speak
from tests.data.copying import RATE, mp3
from tests.training.runs import listing, predictions, table


def test_copies_under_other_names_do_not_teach_random_labels_even_from_the_cache(train, tmp_path):
    random, rows = np.random.default_rng(0), []
    for take, label in enumerate(random.permutation(["a", "b"] * 24)):
        samples = speak(Voice(pitch=random.uniform(100, 250), brightness=random.uniform(200, 2000)), 0.8, take)
        for speaker, version in zip(random.permutation(5), [samples, 0.3 * samples, mp3(samples)], strict=False):
            rows.append([tmp_path / f"{take}-{speaker}.wav", label, speaker])
            soundfile.write(rows[-1][0], version, RATE)
    settings = *table(tmp_path / "table.csv", rows), "model=nearest_neighbor", "augment=none"
    fresh, cached = train(*settings), train(*settings)
    assert fresh.metrics["uar"] < 0.7
    assert any(note.startswith("144 files share their audio") for note in fresh.metrics["notes"])
    assert predictions(cached) == predictions(fresh)


def test_a_speaker_called_unknown_is_neither_tested_nor_counted(train, voices, tmp_path):
    rows = [[path, label, "Unknown" if path.stem == "01" else speaker] for path, label, speaker in listing(voices)]
    run = train(*table(tmp_path / "table.csv", rows), "model=nearest_neighbor")
    assert [each["speaker"] for each in run.metrics["speakers"]] == ["s01", "s02", "s03"]
    assert (run.metrics["predictions"], run.metrics["shares_speakers"]) == (24, False)
    assert any("No speaker is named for 12 " in note for note in run.metrics["notes"])
