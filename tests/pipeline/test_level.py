from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import pad

from emotion.pipeline.level import TrimAndLevel
from tests.frontends.signals import alone, batched, decode, voice
from tests.inference.sounds import STEADY

LEVEL = TrimAndLevel(16000)
SPEECH = voice(0.7)[0]


def hiss(samples):
    return 1e-4 * torch.randn(samples, generator=torch.Generator().manual_seed(1))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=0)


@given(
    decibels=st.floats(-80, 80),
    offset=st.sampled_from([0.0, 0.3, -1.0]),
    before=st.sampled_from([0, 17, 161, 3200, 16037]),
    after=st.sampled_from([0, 23, 999, 16000]),
    room=st.sampled_from([0, 2000]),
)
def test_gain_offset_and_digital_silence_change_nothing(decibels, offset, before, after, room):
    recording = torch.cat([hiss(room), SPEECH, hiss(room)])
    changed = (pad(recording, (before, after)) + offset) * 10 ** (decibels / 20)
    assert_same(alone(LEVEL, changed), alone(LEVEL, recording))


@given(before=st.integers(0, 400), after=st.integers(0, 400))
def test_any_number_of_zeros_around_an_offset_recording_changes_nothing(before, after):
    assert_same(alone(LEVEL, pad(SPEECH + 0.05, (before, after))), alone(LEVEL, SPEECH + 0.05))


def test_recorded_speech_is_the_same_quieter_and_padded(corpora):
    for file in [*sorted(corpora.glob("emodb/wav/*"))[::60], *sorted(corpora.glob("ravdess/*/*"))[::150]]:
        recording = torch.as_tensor(decode(file, 16000))
        assert_same(alone(LEVEL, pad(recording / 10, (16037, 8000))), alone(LEVEL, recording))


def test_quiet_ends_go_and_a_short_gap_stays():
    kept = alone(LEVEL, torch.cat([hiss(5000), SPEECH, hiss(4000), SPEECH, hiss(7000)]))
    assert 0 <= len(kept) - (2 * len(SPEECH) + 4000) <= 4 * 160


@given(pause=st.integers(8000, 80000), filling=st.sampled_from([0.0, 1.0, 30.0]))
def test_a_pause_of_any_length_shrinks_to_a_moment(pause, filling):
    kept = alone(LEVEL, torch.cat([SPEECH, filling * hiss(pause), SPEECH]))
    assert abs(len(kept) - 2 * len(SPEECH)) <= 1600


@pytest.mark.parametrize("kind", STEADY)
def test_ends_of_noise_15_decibels_down_go(kind):
    def excess(random):
        before, after = random.integers(8000, 48000, 2).tolist()
        background = STEADY[kind](before + len(SPEECH) + after, random)
        background = torch.tensor(background / background.std()).float() * SPEECH.std() * 10 ** (-15 / 20)
        return (len(alone(LEVEL, pad(SPEECH, (before, after)) + background)) - len(SPEECH)) / 16000

    seconds = [excess(np.random.default_rng(seed)) for seed in range(20)]
    assert min(seconds) >= -0.05
    # A narrow rumble swells enough, now and then, to pass for a sound.
    assert (np.median if kind == "rumble" else max)(seconds) <= 0.4


@given(place=st.integers(0, 24000), peak=st.floats(0.25, 1), width=st.integers(16, 160))
def test_a_click_before_within_or_after_quiet_speech_leaves_its_level(place, peak, width):
    recording = pad(0.03 * SPEECH / SPEECH.abs().max(), (8000, 8000))
    expected = alone(LEVEL, recording)
    recording[place : place + width] += peak * hiss(width).sign()
    kept = alone(LEVEL, recording)
    assert kept.norm().item() == pytest.approx(expected.norm().item(), rel=0.1)
    assert abs(len(kept) - len(expected)) <= 0.2 * 16000


def test_ticks_alone_are_the_sound_and_stay():
    ticks = hiss(32000)
    ticks[4000::8000] = 0.5
    kept = alone(LEVEL, ticks)
    assert (kept.abs() > 100 * kept.abs().median()).sum() == 4


def test_a_tone_comes_out_centred_at_the_stated_level():
    tone = torch.sin(2 * torch.pi * 500 * torch.arange(8000) / 16000)
    levelled = alone(LEVEL, 0.003 * tone + 0.01)
    assert levelled.mean().abs() < 1e-6
    assert levelled.std() == pytest.approx(0.1, rel=0.01)


def test_items_of_a_batch_do_not_affect_each_other(device):
    clips = [clip.to(device) for clip in (SPEECH, 1e4 * SPEECH, pad(voice(2)[0], (900, 5000)), SPEECH[:500])]
    output, lengths = batched(LEVEL, clips)
    assert output.shape == (4, len(clips[2]))
    for row, length, clip in zip(output, lengths, clips, strict=True):
        assert_same(row[:length], alone(LEVEL, clip))
        assert not row[length:].any()


@pytest.mark.parametrize("value", [0.0, 0.3])
@pytest.mark.parametrize("samples", [1, 400, 16000])
def test_a_constant_becomes_silence(value, samples):
    assert torch.equal(alone(LEVEL, torch.full((samples,), value)), torch.zeros(min(samples, 1600)))


def test_a_click_is_left_a_tenth_of_a_second():
    levelled = alone(LEVEL, pad(torch.tensor([0.5, -0.5]), (4000, 4000)))
    assert len(levelled) == 1600
    assert levelled.isfinite().all()
    assert levelled.any()


@given(
    samples=st.sampled_from([1, 2, 15, 159, 160, 161, 3000, 11200]),
    before=st.integers(0, 400),
    room=st.sampled_from([0, 5, 2000]),
    offset=st.sampled_from([0.0, 0.3]),
)
def test_slices_and_masks_agree(samples, before, room, offset):
    clip = pad(torch.cat([hiss(room), SPEECH[-samples:], hiss(room)]), (before, 0)) + offset
    batch = pad(clip, (0, 300), value=7.0)[None], torch.tensor([len(clip)])
    with patch("emotion.pipeline.level.by_rows", return_value=False):
        masked = LEVEL(*batch)
    assert_same(LEVEL(*batch), masked)


def test_it_never_waits_for_the_device():
    output, lengths = LEVEL(torch.empty(3, 8000, device="meta"), torch.empty(3, dtype=torch.long, device="meta"))
    assert (output.shape, lengths.shape) == ((3, 8000), (3,))
