import array
import gc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from emotion.audio import AudioError, convert, decode
from tests.recordings import encode, melody


def mixed(*chunks, rate=16000):
    return np.concatenate([*convert(chunks, rate, rate)])


@given(
    gains=st.lists(st.floats(0.1, 1) | st.floats(-1, -0.1), min_size=1, max_size=7),
    rate=st.sampled_from([8000, 22050, 48000]),
    edges=st.lists(st.integers(10, 8000), max_size=5),
)
def test_channels_of_either_polarity_add_up(gains, rate, edges):
    sound, gains = melody(1.03, rate), np.array([1, *gains])
    samples = mixed(*np.split(sound[:, None] * gains, sorted(edges)), rate=rate)
    np.testing.assert_allclose(samples, sound * np.abs(gains).mean(), atol=1e-6)


@pytest.mark.parametrize(("format", "subtype"), [("WAV", "PCM_U8"), ("FLAC", "PCM_24"), ("OGG", "VORBIS")])
def test_opposite_polarity_after_a_pause_and_under_noise(tmp_path, format, subtype):
    sound = np.r_[np.zeros(32000), melody(1, 16000)]
    noise = np.random.default_rng(0).normal(0.05, 0.03, (len(sound), 2))
    soundfile.write(tmp_path / "a", np.c_[sound, -sound] + noise, 16000, subtype, format=format)
    assert np.corrcoef(decode(tmp_path / "a", 16000)[32000:], sound[32000:])[0, 1] > 0.99
    assert np.corrcoef(decode(tmp_path / "a", 16000, 2.2, 2.6), sound[35200:41600])[0, 1] > 0.99


def test_unrelated_channels_are_averaged_despite_opposite_offsets():
    sound = np.random.default_rng(0).normal([0.2, -0.2], 0.05, (32000, 2)).astype(np.float32)
    np.testing.assert_array_equal(mixed(sound), sound.mean(1))


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, lambda data: [bytearray(data)] * 2])
def test_raw_bytes_are_not_samples(kind):
    with pytest.raises(AudioError, match="frombuffer"):
        mixed(kind(bytes(3200)))


def test_buffers_that_state_their_type_are_samples():
    pcm = (melody(0.1, 16000) * 32767).astype(np.int16)
    for buffer in array.array("h", pcm.tobytes()), memoryview(pcm.tobytes()).cast("h"):
        np.testing.assert_array_equal(mixed(buffer), pcm / 32768)


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.m4a", "aac")])
def test_decoding_leaves_nothing_for_the_garbage_collector(tmp_path, name, codec):
    path = encode(tmp_path / name, melody(2, 24000), 24000, codec)
    decode(path, 16000)
    gc.collect()
    gc.disable()
    try:
        decode(path, 16000)
        decode(path, 16000, 1, 1.5)
        assert gc.collect(0) == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["two.mka", "two.mp4"])
@pytest.mark.parametrize(("defaults", "played"), [((), 0), ((0,), 0), ((1,), 1), ((1, 2), 1)])
def test_the_default_sound_track_is_read(tmp_path, name, defaults, played):
    sounds = [gain * melody(2, 16000) for gain in (0.25, 0.5, 1)]
    with av.open(str(tmp_path / name), "w") as container:
        tracks = [container.add_stream("flac", 16000, layout="mono") for _ in sounds]
        for index in defaults:
            tracks[index].disposition = av.stream.Disposition.default
        for track, sound in zip(tracks, sounds, strict=True):
            frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
            frame.sample_rate, frame.pts = 16000, 0
            container.mux(track.encode(frame) + track.encode(None))
    np.testing.assert_allclose(decode(tmp_path / name, 16000), sounds[played], atol=1e-4)
    np.testing.assert_allclose(decode(tmp_path / name, 16000, 1.25, 1.5), sounds[played][20000:24000], atol=1e-4)
