"""Files that the first version wrote. A failure here means that users' models have changed: never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest

import emotion

FOLDER = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_model_gives_its_old_answer(name, device):
    answer = emotion.load(FOLDER / f"{name}.safetensors", device).predict(np.load(FOLDER / "clip.npy"), 16000)
    assert answer.probabilities == pytest.approx(EXPECTED[name], abs=1e-3)
