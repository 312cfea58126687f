"""Whole runs on data in which only a leak could give a score above chance."""

import numpy as np
import soundfile

from emotion.data.voice import Voice, speak
from tests.data.copying import RATE, mp3
from tests.training.runs import predictions, table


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
