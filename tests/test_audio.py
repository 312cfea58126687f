import io
import os
import pickle
import socket
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from emotion.audio import AudioError, audio_files, convert, decode, decode_pieces
from emotion.errors import InputError
from tests.recordings import encode, melody

LOSSLESS = [
    ("WAV", "PCM_U8"),
    ("WAV", "PCM_16"),
    ("WAVEX", "PCM_24"),
    ("WAV", "PCM_32"),
    ("WAV", "FLOAT"),
    ("WAV", "DOUBLE"),
    ("WAV", "ALAW"),
    ("FLAC", "PCM_16"),
    ("FLAC", "PCM_24"),
    ("AIFF", "PCM_16"),
    ("NIST", "PCM_16"),
    ("NIST", "ULAW"),
]
COMPRESSED = {
    "a.mp3": ("libmp3lame", None),
    "a.opus": ("libopus", None),
    "a.webm": ("libopus", None),
    "a.m4a": ("aac", None),
    "video.mp4": ("aac", "mpeg4"),
    "video.mkv": ("aac", "mpeg4"),
    "video.mpg": ("mp2", "mpeg2video"),
}
WRITTEN = {"a.ogg": "VORBIS", "a.wav": "PCM_16", "adpcm.wav": "MS_ADPCM", "a.flac": "PCM_16"}


def noise(*shape):
    return np.random.default_rng(0).uniform(-0.9, 0.9, shape).astype(np.float32)


def written(path, samples, rate=16000, subtype=None, format=None):
    soundfile.write(path, samples, rate, subtype, format=format)
    return path


def joined(pieces):
    return np.concatenate([np.empty(0, np.float32), *pieces])


def cause(path, *arguments, **options):
    with pytest.raises(AudioError) as caught:
        decode(path, 16000, *arguments, **options)
    assert str(path) in str(caught.value)
    assert str(path) not in caught.value.cause
    return caught.value.cause


@pytest.fixture(scope="module", params=[*COMPRESSED, *WRITTEN])
def recording(request, tmp_path_factory):
    path, sound = tmp_path_factory.mktemp("sound") / request.param, melody(3, 48000)
    if path.name in WRITTEN:
        return written(path, sound, 48000, WRITTEN[path.name])
    return encode(path, sound, 48000, *COMPRESSED[path.name])


@pytest.mark.parametrize("channels", [1, 2, 7])
@pytest.mark.parametrize(("format", "subtype"), LOSSLESS)
def test_any_depth_and_channel_count_agrees_with_libsndfile_whatever_the_suffix(tmp_path, format, subtype, channels):
    path = written(tmp_path / "a.wav", noise(3000, channels), 16000, subtype, format)
    samples = decode(path, 16000)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, soundfile.read(path, always_2d=True)[0].mean(1), atol=2e-7)


def test_more_channels_than_any_layout_has(tmp_path):
    sound = noise(500, 40)
    samples = decode(written(tmp_path / "a.wav", sound, subtype="FLOAT"), 16000)
    np.testing.assert_allclose(samples, sound.mean(1), atol=1e-6)


def test_one_channel_of_several(tmp_path):
    sound = noise(32000, 3)
    path = written(tmp_path / "a.wav", sound, subtype="FLOAT")
    for channel in range(3):
        np.testing.assert_array_equal(decode(path, 16000, channel=channel), sound[:, channel])
        np.testing.assert_array_equal(decode(path, 16000, 1, 1.5, channel=channel), sound[16000:24000, channel])
    for channel in 3, -1:
        assert cause(path, channel=channel) == f"has no channel {channel}: it has channels 0 to 2"


def test_codecs_and_videos_give_their_sound(recording):
    samples, expected = decode(recording, 16000), melody(3, 16000)
    assert abs(len(samples) - len(expected)) < 1600
    spectra = [np.abs(np.fft.rfft(sound, 1 << 16)) for sound in (samples, expected)]
    assert np.linalg.norm(spectra[0] - spectra[1]) < 0.1 * np.linalg.norm(spectra[1])


@pytest.mark.parametrize(("start", "end"), [(None, 0.3), (0.2, 0.7), (1.33371, 2.1), (2.5, None)])
def test_a_cut_is_exact_to_the_sample(recording, start, end):
    expected = decode(recording, 48000)[start and round(start * 48000) : end and round(end * 48000)]
    # A shift by one sample would be off by 0.04.
    np.testing.assert_allclose(decode(recording, 48000, start, end), expected, atol=1e-4)


@pytest.mark.parametrize(("start", "end"), [(4, 5), (500, None), (0, 1e300)])
def test_a_cut_outside_the_file(recording, start, end):
    assert "outside" in cause(recording, start, end)


def test_a_cut_that_overruns_the_file_is_told_its_length(recording):
    seconds = len(decode(recording, 48000)) / 48000
    assert f"ends after the file, which lasts {seconds:.1f} s" in cause(recording, 2, 4)


def test_a_cut_may_end_at_a_rounded_time_but_not_run_backwards(tmp_path):
    path = written(tmp_path / "a.wav", noise(15950))
    assert len(decode(path, 16000, 0.5, 1.0)) == 7950
    for start, end in (0.5, 0.2), (-1, 0.5), (float("nan"), None):
        assert "forwards" in cause(path, start, end)


def test_a_resampled_cut_equals_the_cut_as_a_file(tmp_path):
    sound = noise(88200)
    whole, part = written(tmp_path / "a.wav", sound, 44100), written(tmp_path / "b.wav", sound[44100:66150], 44100)
    np.testing.assert_array_equal(decode(whole, 16000, 1, 1.5), decode(part, 16000))


def test_neither_a_cut_nor_a_refusal_decodes_the_whole_file(tmp_path):
    sound = noise(20 * 16000)
    sound[10 * 16000] = np.nan
    path = written(tmp_path / "a.wav", sound, subtype="FLOAT")
    np.testing.assert_array_equal(decode(path, 16000, 15, 16, longest=1), sound[240000:256000])
    assert cause(path, longest=2) == "too long: the limit is 2 s"
    assert "NaN" in cause(path)


@pytest.mark.parametrize("rate", [8000, 24414, 44100, 96000])
def test_resampling_keeps_the_band_in_time_and_removes_what_lies_above(rate):
    def tone(frequency, rate):
        return np.sin(2 * np.pi * frequency * np.arange(rate) / rate)

    samples = joined(convert([tone(3000, rate) + (rate > 16000) * tone(8500, rate)], rate, 16000))
    np.testing.assert_allclose(samples[200:-200], tone(3000, 16000)[200:-200], atol=1e-4)


@given(
    rate=st.sampled_from([8000, 16000, 22050, 24414, 48000]),
    channels=st.sampled_from([1, 2, 9]),
    dtype=st.sampled_from(["int16", "int32", "float32", "float64"]),
    edges=st.lists(st.integers(10, 5000), max_size=8),
    transposed=st.booleans(),
)
def test_arrays_in_any_chunks_equal_their_file(tmp_path_factory, rate, channels, dtype, edges, transposed):
    path = written(tmp_path_factory.getbasetemp() / "chunks.wav", noise(5000, channels), rate)
    chunks = np.split(soundfile.read(path, dtype=dtype)[0], sorted([*edges, 4999]))
    samples = joined(convert([np.ascontiguousarray(chunk.T) if transposed else chunk for chunk in chunks], rate, 16000))
    np.testing.assert_array_equal(samples, decode(path, 16000))


@pytest.mark.parametrize(
    ("chunks", "rate", "message"),
    [
        ([[1, 2, 3]], 16000, "int64"),
        ([np.zeros((2, 3, 4))], 16000, "shape"),
        ([np.zeros((100, 100))], 16000, "shape"),
        ([np.zeros((100, 2)), np.zeros((100, 3))], 16000, "same number"),
        ([[0.0, np.inf]], 16000, "infinite"),
        ([np.zeros(9)], 0, "sample rate"),
        ([np.zeros(9)], 44.1, "sample rate"),
        ([np.zeros(9)], None, "sample rate"),
    ],
)
def test_unusable_arrays(chunks, rate, message):
    with pytest.raises(InputError, match=message):
        joined(convert(chunks, rate, 16000))


def test_a_pipe_gives_sound_before_it_closes(tmp_path):
    path = written(tmp_path / "a.wav", noise(5 * 16000))
    reader, writer = os.pipe()
    heard, in_time = threading.Event(), []

    def record():
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(path.read_bytes()[: 44 + 3 * 32000])
            pipe.flush()
            in_time.append(heard.wait(20))
            pipe.write(path.read_bytes()[44 + 3 * 32000 :])

    threading.Thread(target=record).start()
    pieces = []
    with os.fdopen(reader, "rb") as pipe:
        for piece in decode_pieces(pipe, 16000):
            pieces.append(piece)
            if sum(map(len, pieces)) > 2.85 * 16000:
                heard.set()
    assert in_time == [True]
    np.testing.assert_array_equal(joined(pieces), decode(path, 16000))


def test_ctrl_c_stops_a_pipe(tmp_path):
    class Interrupted(io.BytesIO):
        def seekable(self):
            return False

        def read1(self, size):
            if content := super().read1(size):
                return content
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        joined(decode_pieces(Interrupted(written(tmp_path / "a.wav", noise(50000)).read_bytes()[:80000]), 16000))


def test_pieces_equal_the_whole(recording):
    for source in recording, io.BytesIO(recording.read_bytes()):
        np.testing.assert_array_equal(joined(decode_pieces(source, 16000)), decode(recording, 16000))


def test_pieces_take_flat_memory(tmp_path):
    path = written(tmp_path / "a.wav", np.zeros(300 * 16000, np.int16))
    tracemalloc.start()
    count = sum(map(len, decode_pieces(path, 16000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 300 * 16000
    assert peak < 2e6


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
        (b"<html>Not found</html>\n" * 200, "not audio"),
        (b"RIFF\xff\x00\x00\x00WAVEfmt ", "not audio"),
    ],
)
@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac"])
def test_files_that_hold_no_audio(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert expected in cause(tmp_path / name)


def test_missing_files_folders_and_mute_videos(tmp_path):
    assert cause(tmp_path / "a.wav") == "missing"
    assert "folder" in cause(tmp_path)
    assert "no sound track" in cause(encode(tmp_path / "a.mp4", noise(8000), 16000, None, "mpeg4"))


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "FLAC", "AIFF", "CAF", "NIST"])
@pytest.mark.parametrize("lost", [6000, 20000])
def test_a_cut_off_file(tmp_path, format, lost):
    path = written(tmp_path / "a.wav", noise(20000), format=format)
    path.write_bytes(path.read_bytes()[:-lost])
    assert "cut off" in cause(path)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_streamed_wav_of_unknown_length(tmp_path, size):
    path = written(tmp_path / "a.wav", noise(3000))
    expected, content = decode(path, 16000), bytearray(path.read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_array_equal(decode(path, 16000), expected)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
def test_a_tag_after_the_audio(tmp_path, name):
    path = written(tmp_path / name, melody(1, 16000))
    expected = decode(path, 16000)
    path.write_bytes(path.read_bytes() + b"TAG" + "Ärger".encode("latin-1").ljust(125, b"\0"))
    np.testing.assert_array_equal(decode(path, 16000), expected)


def test_joined_mp3_files_of_different_rates(tmp_path):
    parts = [encode(tmp_path / f"{rate}.mp3", melody(1, rate), rate, "libmp3lame") for rate in (44100, 32000)]
    (tmp_path / "both.mp3").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(decode(tmp_path / "both.mp3", 16000)) == pytest.approx(32000, abs=2000)


@pytest.mark.parametrize("count", [0, 1])
def test_a_file_of_almost_no_samples_is_left_to_the_caller(tmp_path, count):
    assert len(decode(written(tmp_path / "a.wav", noise(count)), 16000)) == count


@pytest.mark.parametrize("name", ["12:30.wav", "concat:a.wav", "生气 a=1,b%d.WAV", "http://127.0.0.1/a.wav"])
def test_every_name_is_a_local_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    written(tmp_path / name, noise(100))
    assert len(decode(name, 16000)) == 100


def test_a_playlist_opens_neither_files_nor_connections(tmp_path):
    written(tmp_path / "other.wav", noise(1000))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    assert "not audio" in cause(tmp_path / "list.wav")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
        assert "not audio" in cause(tmp_path / "a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_error_survives_the_trip_from_a_worker_process():
    error = pickle.loads(pickle.dumps(AudioError("a.wav", "missing")))
    assert (str(error), error.cause) == ("a.wav: missing", "missing")


def test_finding_files(tmp_path):
    root, wanted = tmp_path / ".hidden" / "root", ["a/1.WAV", "a/b.wav/2.flac", "c.Mp3"]
    for name in [*wanted, "a/._1.WAV", "__MACOSX/a/1.wav", ".git/3.wav", "notes.txt", "../outside/4.ogg", "../5.wav"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for link, target in {"0": "a", "a/loop": "..", "up": "..", "self": "self", "linked": "../outside"}.items():
        (root / link).symlink_to(target)
    assert audio_files(root) == [root / name for name in [*wanted, "linked/4.ogg"]]


def test_real_recordings_agree_with_libsndfile(corpora):
    for path in audio_files(corpora / "emodb")[::100] + audio_files(corpora / "ravdess")[::200]:
        expected = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1)
        np.testing.assert_array_equal(decode(path, 16000), expected)
