import numpy as np
import pytest
import soundfile
import torch

from emotion.inference.model_file import load_model
from emotion.ragged import pad
from emotion.targets import Classes


@pytest.fixture
def answer(trained, device):
    pipeline = load_model(trained.model_path).pipeline.to(device)
    return lambda *clips: pipeline(*pad([clip.to(device) for clip in clips])).cpu()


@pytest.fixture(scope="module")
def clip(voices):
    # Between two emotions, so that no probability is saturated and every change shows.
    parts = [soundfile.read(voices / "s02" / label / "01.wav", dtype="float32")[0] for label in ("anger", "sadness")]
    return torch.from_numpy(np.concatenate([part[2000:6000] for part in parts]))


def test_a_clip_is_answered_alike_alone_and_beside_longer_and_louder_ones(answer, clip):
    together = answer(clip.repeat(20), clip, 1e4 * clip)
    torch.testing.assert_close(together[1:], answer(clip).expand(2, -1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("gain", [1e-4, 0.1, 30])
def test_gain_does_not_matter(answer, clip, gain):
    torch.testing.assert_close(answer(gain * clip), answer(clip), atol=1e-3, rtol=0)


def test_silence_and_offsets_give_finite_answers(answer, clip):
    answers = answer(torch.cat([torch.zeros(3200), clip]), torch.zeros(8000), torch.full((8000,), 0.3), clip + 0.3)
    assert answers.isfinite().all()
    torch.testing.assert_close(answers[3], answer(clip)[0], atol=1e-2, rtol=0)


def test_it_waits_for_the_device_nowhere(trained):
    pipeline = load_model(trained.model_path).pipeline.to("meta")
    waveforms, lengths = torch.empty(3, 16000, device="meta"), torch.empty(3, dtype=torch.long, device="meta")
    assert pipeline(waveforms, lengths).shape == (3, 4)


def test_an_utterance_gets_the_mean_of_its_parts_answers():
    answers = torch.tensor([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])
    scores = Classes("ab").over_parts(answers.log() + 7, torch.tensor([1, 0, 1]), 2)
    torch.testing.assert_close(scores.softmax(1), torch.tensor([[0.2, 0.8], [0.7, 0.3]]))
    assert Classes("ab").over_parts(torch.tensor([[0.0, -5000]]), torch.tensor([0]), 1).tolist() == [[0, -5000]]
