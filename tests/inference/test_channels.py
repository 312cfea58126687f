import io

import numpy as np
import pytest
import soundfile
import torch

import emotion
from emotion.audio import AudioError, channel_count
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from tests.inference.sounds import RATE

SIDES = [speak(Voice(), 2.0), speak(Voice(pitch=240), 2.0)]
CALL = np.stack(SIDES, 1)


@pytest.fixture(scope="module")
def recognizer(trained):
    return emotion.load(trained.model_path)


@pytest.fixture
def call(tmp_path):
    soundfile.write(tmp_path / "call.wav", CALL, RATE, "FLOAT")
    return tmp_path / "call.wav"


@pytest.mark.parametrize("method", ["predict", "explain", "embed", "timeline", "summary"])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_channel_is_heard_as_if_it_were_the_whole_recording(recognizer, call, method, channel):
    hear = getattr(recognizer, method)
    expected = hear(SIDES[channel], RATE)
    for audio in ([call], [io.BytesIO(call.read_bytes())], [CALL, RATE], [torch.from_numpy(CALL.T), RATE]):
        np.testing.assert_equal(hear(*audio, channel=channel), expected)
    assert np.any(hear(call) != expected)


@pytest.mark.parametrize("method", ["predict", "explain", "embed"])
def test_many_recordings_take_a_channel_and_one_that_lacks_it_gives_its_error(recognizer, method):
    found, error = getattr(recognizer, f"{method}_many")([CALL, SIDES[0]], RATE, channel=np.int64(1))
    np.testing.assert_equal(found, getattr(recognizer, method)(SIDES[1], RATE))
    assert isinstance(error, AudioError)
    assert error.cause == "has no channel 1: it has only channel 0"


def test_a_stream_takes_a_channel(recognizer):
    spans = recognizer.stream(np.array_split(CALL, 7), RATE, channel=1)
    assert list(spans) == list(recognizer.stream([SIDES[1]], RATE))


@pytest.mark.parametrize("channel", [-1, 0.5, True, "each", "0"])
def test_a_channel_is_a_number_from_zero(recognizer, channel):
    with pytest.raises(InputError, match="counted from 0"):
        recognizer.predict(CALL, RATE, channel=channel)
    with pytest.raises(InputError, match="counted from 0"):
        recognizer.stream([CALL], RATE, channel=channel)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_file_s_channels_are_counted(tmp_path, count):
    soundfile.write(tmp_path / "a.flac", np.zeros((800, count)), 8000)
    assert channel_count(tmp_path / "a.flac") == count
