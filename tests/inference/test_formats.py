"""Files that released versions wrote. A failure here means that users' models have changed: never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest

import emotion

FOLDER = Path(__file__).parent
CLIP = np.load(FOLDER / "format_1" / "clip.npy")
FIRST, SECOND = (json.loads((FOLDER / name / "expected.json").read_text()) for name in ("format_1", "format_2"))
#: What the files of format 2 were asked about.
CLIPS = {"clip": CLIP, "short": CLIP[4000:9000], "long": np.tile(np.pad(CLIP, 8000), 4)}


@pytest.mark.parametrize("name", FIRST)
def test_a_model_of_format_1_gives_its_old_answer(name, device):
    answer = emotion.load(FOLDER / "format_1" / f"{name}.safetensors", device).predict(CLIP, 16000)
    assert answer.probabilities == pytest.approx(FIRST[name], abs=1e-3)
    assert answer.familiar is None


def test_a_model_of_format_1_gains_the_trimming_and_the_cutting():
    recognizer = emotion.load(FOLDER / "format_1" / "meslin_acoustic.safetensors")
    clicked = np.pad(0.03 * CLIP / np.abs(CLIP).max(), 16000)
    clicked[3000:3080] = np.resize([0.9, -0.9], 80)
    assert recognizer.predict(clicked, 16000).probabilities == pytest.approx(FIRST["meslin_acoustic"], abs=0.1)
    assert recognizer.predict(np.tile(clicked, 10), 16000).label == "neutral"
    brief = recognizer.predict(CLIPS["short"], 16000)
    assert (brief.familiar, max(brief.probabilities.values()) < 0.6) == (False, True)


@pytest.mark.parametrize("clip", CLIPS)
@pytest.mark.parametrize("name", SECOND)
def test_a_model_of_format_2_gives_its_old_answers(name, clip, device):
    answer = emotion.load(FOLDER / "format_2" / f"{name}.safetensors", device).predict(CLIPS[clip], 16000)
    assert answer.probabilities == pytest.approx(SECOND[name][clip]["probabilities"], abs=1e-3)
    assert answer.familiar == SECOND[name][clip]["familiar"]
