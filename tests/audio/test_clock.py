"""Whole files, pipes and cuts keep a player's time."""

import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from emotion.audio import AudioError, decode
from tests.recordings import encode, melody, piped, retimed

RATE = 48000
BEEPS = [1.0, 4.0, 7.0]
KINDS = {
    "a.webm": ("libopus", None),
    "a.opus": ("libopus", None),
    "a.m4a": ("aac", None),
    "a.mka": ("flac", None),
    "video.mp4": ("aac", "mpeg4"),
    "video.mkv": ("aac", "mpeg4"),
    "video.mts": ("ac3", "mpeg2video"),
}


def beeps(times, seconds, rate=RATE):
    time = np.arange(seconds * rate) / rate
    sounding = sum((start <= time) & (time < start + 0.2) for start in times)
    return (0.5 * sounding * np.sin(2 * np.pi * 1000 * time)).astype(np.float32)


def onsets(samples, rate=16000):
    loud = np.flatnonzero(np.abs(samples) > 0.25)
    return (loud[np.diff(loud, prepend=-rate) > rate / 20] / rate).tolist()


def assert_beeps(path, expected, within=0.003):
    assert onsets(decode(path, 16000)) == pytest.approx(expected, abs=within)
    for time in expected:
        assert onsets(decode(path, 16000, time - 0.3, time + 0.3)) == pytest.approx([0.3], abs=within)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clock")
    return {name: encode(folder / name, beeps(BEEPS, 8), RATE, *kind) for name, kind in KINDS.items()}


@pytest.fixture(params=KINDS)
def recording(request, made):
    return made[request.param]


def times(path):
    """Those of the beeps, after the codec's own delay."""
    found = np.array(onsets(decode(path, 16000)))
    assert found == pytest.approx(BEEPS, abs=0.03)
    return found


def test_packets_that_were_never_sent_leave_silence(recording, tmp_path):
    lossy = retimed(recording, tmp_path / recording.name, lambda time: None if 2 < time < 2.5 else time)
    assert_beeps(lossy, times(recording))
    assert len(decode(lossy, 16000)) == pytest.approx(len(decode(recording, 16000)), abs=32)


@given(gaps=st.tuples(*[st.just(0) | st.floats(0.02, 40)] * 2), name=st.sampled_from(["a.webm", "a.opus", "a.m4a"]))
def test_gaps_of_any_size(made, tmp_path_factory, gaps, name):
    def move(time):
        # Ogg cannot say where in a page of 1 s a gap lies, so no beep is that near.
        return time + gaps[0] * (time > 2.5) + gaps[1] * (time > 5.5)

    path = retimed(made[name], tmp_path_factory.getbasetemp() / name, move)
    assert_beeps(path, [*map(move, times(made[name]))])


def test_a_cut_within_a_gap_is_silence_and_a_pipe_keeps_the_gap(made, tmp_path):
    path = retimed(made["a.webm"], tmp_path / "a.webm", lambda time: time + 10 * (time > 3))
    np.testing.assert_array_equal(decode(path, 16000, 5, 6), np.zeros(16000))
    np.testing.assert_array_equal(piped(path), decode(path, 16000))


@pytest.mark.parametrize("name", ["video.mp4", "video.mkv", "video.mts"])
def test_sound_that_starts_after_its_video(made, tmp_path, name):
    late = retimed(made[name], tmp_path / name, lambda time: time + 2)
    assert_beeps(late, np.add(BEEPS, 2), within=0.01)


def test_sound_alone_starts_at_zero_whatever_its_timestamps(made, tmp_path):
    assert_beeps(retimed(made["a.mka"], tmp_path / "a.mka", lambda time: time + 1e5), BEEPS)


@given(seed=st.integers(0, 999), size=st.floats(0, 0.009), name=st.sampled_from(["a.webm", "a.mka", "video.mkv"]))
def test_jitter_changes_no_sample(made, tmp_path_factory, seed, size, name):
    random = np.random.default_rng(seed)
    path = tmp_path_factory.getbasetemp() / name
    retimed(made[name], path, lambda time: time + random.uniform(-size, size) * (time > 0.1))
    np.testing.assert_array_equal(decode(path, RATE), decode(made[name], RATE))


def test_packets_that_came_late_and_caught_up_are_no_gap(made, tmp_path):
    path = retimed(made["a.webm"], tmp_path / "a.webm", lambda time: 2.3 if 2 < time < 2.3 else time)
    np.testing.assert_array_equal(decode(path, RATE), decode(made["a.webm"], RATE))


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_a_drifting_clock_is_followed(made, tmp_path, speed):
    path = retimed(made["a.webm"], tmp_path / "a.webm", lambda time: time * speed)
    assert_beeps(path, np.multiply(BEEPS, speed), within=0.025)


@pytest.mark.parametrize("jump", [4000, 1e9])
def test_an_absurd_gap_is_refused(made, tmp_path, jump):
    path = retimed(made["a.webm"], tmp_path / "a.webm", lambda time: time + jump * (time > 3))
    with pytest.raises(AudioError, match="timestamps"):
        decode(path, 16000)


@pytest.mark.parametrize("rates", [(48000, 16000), (22050, 44100), (44100, 44100)])
@pytest.mark.parametrize(("suffix", "codec"), [(".mp3", "libmp3lame"), (".aac", "aac")])
def test_joined_files(tmp_path, rates, suffix, codec):
    parts = [encode(tmp_path / f"a{suffix}", beeps([1], 4, rate), rate, codec).read_bytes() for rate in rates]
    (path := tmp_path / f"both{suffix}").write_bytes(b"".join(parts))
    found = onsets(decode(path, 16000))
    # Each part has its encoder's padding.
    assert found == pytest.approx([1, 5], abs=0.2)
    assert_beeps(path, found)


def test_chained_ogg_files(tmp_path):
    def link(seconds, rate):
        soundfile.write(content := io.BytesIO(), beeps([3], seconds, rate), rate, format="OGG")
        return content.getvalue()

    (path := tmp_path / "a.ogg").write_bytes(link(4, 16000) + link(8, 16000))
    assert_beeps(path, [3, 7], within=0.03)
    path.write_bytes(link(4, 16000) + link(4, 8000))
    with pytest.raises(AudioError, match="joined"):
        decode(path, 16000)


def test_a_transport_stream_through_a_pipe(tmp_path):
    path = encode(tmp_path / "a.ts", melody(2, RATE), RATE, "aac", "mpeg2video")
    np.testing.assert_array_equal(piped(path), decode(path, 16000))
