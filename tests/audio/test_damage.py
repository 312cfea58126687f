"""Wrong headers, bad packets and streams in the wrong state give all the audio, or the true cause."""

import io

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from emotion.audio import AudioError, decode, decode_pieces
from tests.recordings import encode, melody, piped

SOUND = melody(1, 16000)
#: The chunk that holds the size of the audio, and that number's offset in it, length and byte order.
SIZES = {
    "WAV": (b"data", 4, 4, "little"),
    "WAVEX": (b"data", 4, 4, "little"),
    "RF64": (b"ds64", 16, 8, "little"),
    "W64": (b"data", 16, 8, "little"),
    "AIFF": (b"SSND", 4, 4, "big"),
    "CAF": (b"data", 4, 8, "big"),
}


def written(format="WAV", subtype="PCM_16", sound=SOUND):
    soundfile.write(content := io.BytesIO(), sound, 16000, subtype, format=format)
    return content.getvalue()


def resized(content, format, change):
    name, offset, length, order = SIZES[format]
    start = content.index(name) + offset
    size = change(int.from_bytes(content[start : start + length], order))
    return content[:start] + size.to_bytes(length, order) + content[start + length :]


def read(source):
    return np.concatenate([*decode_pieces(io.BytesIO(source) if isinstance(source, bytes) else source, 16000)])


def packets(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(audio=0) if packet.size]


def spoiled(path, places):
    content = bytearray(path.read_bytes())
    for start, size in places:
        content[start : start + size] = b"\x21" * size
    return bytes(content)


@pytest.mark.parametrize("format", SIZES)
@pytest.mark.parametrize("excess", [1, 8, 44, 500])
def test_a_header_that_overstates_by_a_few_bytes(format, excess):
    content = written(format)
    np.testing.assert_array_equal(read(resized(content, format, lambda size: size + excess)), read(content))


@pytest.mark.parametrize("format", SIZES)
@given(
    size=st.integers(32, 14000), subtype=st.sampled_from(["PCM_16", "PCM_24", "FLOAT", "ULAW"]), stereo=st.booleans()
)
def test_a_header_that_a_crash_left_too_small(format, size, subtype, stereo):
    content = written(format, subtype, np.c_[SOUND, SOUND / 2] if stereo else SOUND)
    np.testing.assert_array_equal(read(resized(content, format, lambda _: size)), read(content))


@pytest.mark.parametrize("format", ["WAV", "RF64", "AIFF", "CAF", "NIST"])
def test_a_file_that_its_recorder_never_closed(tmp_path, format):
    with soundfile.SoundFile(tmp_path / "a", "w", 16000, 1, "PCM_16", format=format) as file:
        file.write(SOUND)
        unfinished = (tmp_path / "a").read_bytes()
    np.testing.assert_array_equal(read(unfinished), decode(tmp_path / "a", 16000))


def test_a_small_header_neither_stops_a_cut_nor_passes_a_pipe_unnoticed(tmp_path):
    content = bytearray(resized(written(), "WAV", lambda _: 4096))
    content[4:8] = (4096 + 36).to_bytes(4, "little")
    (path := tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(decode(path, 16000, 0.7, 0.9), read(written())[11200:14400])
    with pytest.raises(AudioError, match="more audio than its header says"):
        piped(path)


@pytest.mark.parametrize("start", [b"cue " + (4096).to_bytes(4, "little"), b"LIST\xff\xff\xff\x0f", b"ID3\x04", None])
@pytest.mark.parametrize("count", [4000, 4001])
def test_tags_and_padding_after_the_audio_are_not_sound(start, count):
    content = written(subtype="PCM_U8", sound=SOUND[:count])
    after = start + bytes(range(256)) * 16 if start else bytes(4096)
    np.testing.assert_array_equal(read(content + after), read(content))


def test_wav_files_joined_byte_by_byte():
    with pytest.raises(AudioError, match="joined"):
        read(written() * 2)


ID3 = b"ID3\3\0\0\0\0\1\1" + bytes(129)


@pytest.mark.parametrize(
    "tags", [b"LIST\5\0\0\0INFOx\0", b"cue \4\0\0\0\0\0\0\0" * 2, ID3, b"TAG".ljust(128)], ids=range(4)
)
def test_wav_files_joined_with_their_tags(tags):
    np.testing.assert_array_equal(read(written() + tags), read(written()))
    with pytest.raises(AudioError, match="joined"):
        read((written() + tags) * 2)


@pytest.mark.parametrize("flags", [None, {"movflags": "faststart"}])
def test_mp4_files_joined_byte_by_byte(tmp_path, flags):
    content = encode(tmp_path / "a.m4a", SOUND, 16000, "alac", options=flags).read_bytes()
    assert len(read(content)) == len(SOUND)
    with pytest.raises(AudioError, match="joined"):
        read(content * 2)


def test_a_tag_before_the_header_hides_no_damage():
    content = written()
    for whole in content, resized(content, "WAV", lambda _: 4096):
        np.testing.assert_array_equal(read(ID3 + whole), read(content))
    with pytest.raises(AudioError, match="cut off"):
        read(ID3 + content[:20000])


def test_64_bit_integers():
    content = bytearray(written(subtype="DOUBLE"))
    content[20] = 1
    with pytest.raises(AudioError, match="64-bit integers"):
        read(bytes(content))


@pytest.mark.parametrize("codec", ["aac", "alac"])
@pytest.mark.parametrize("bad", [5, -1])
def test_one_bad_packet_costs_only_its_own_sound(tmp_path, codec, bad):
    path = encode(tmp_path / "a.m4a", melody(4, 16000), 16000, codec)
    expected, samples = decode(path, 16000), read(spoiled(path, [packets(path)[bad]]))
    assert len(expected) - 4096 * (bad == -1) <= len(samples) <= len(expected)
    np.testing.assert_allclose(samples[32000:56000], expected[32000:56000], atol=1e-3)


def test_mostly_bad_packets(tmp_path):
    path = encode(tmp_path / "a.m4a", melody(4, 16000), 16000, "aac")
    with pytest.raises(AudioError, match="most of its audio"):
        read(spoiled(path, packets(path)[5:]))


@pytest.mark.parametrize("flags", [{"movflags": "faststart"}, {"movflags": "empty_moov", "frag_duration": "500000"}])
def test_an_interrupted_mp4(tmp_path, flags):
    path = encode(tmp_path / "a.mp4", melody(4, 16000), 16000, "aac", options=flags)
    samples = read(path.read_bytes()[: packets(path)[40][0] + 9])
    assert len(samples) >= 39 * 1024
    np.testing.assert_array_equal(samples[: 39 * 1024], decode(path, 16000)[: 39 * 1024])
    np.testing.assert_array_equal(piped(path), decode(path, 16000))


def test_an_mp4_whose_index_comes_last(tmp_path):
    path = encode(tmp_path / "a.m4a", melody(20, 48000), 48000, "alac")
    with pytest.raises(AudioError, match="pipe: give its path"):
        piped(path)
    with pytest.raises(AudioError, match="index is missing"):
        read(path.read_bytes()[:20000])


def test_streams_in_the_wrong_state(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(written())
    with path.open("rb") as file:
        for position, cause in (len(written()), "read to its end"), (100, "from byte 100"):
            file.seek(position)
            with pytest.raises(AudioError, match=cause):
                read(file)
    with pytest.raises(AudioError, match="closed"):
        read(file)
    for mode in "r", "ab":
        with path.open(mode) as file, pytest.raises(AudioError, match="'rb'"):
            read(file)
    path.write_bytes(b"")
    with pytest.raises(AudioError, match="nothing arrived"):
        piped(path)


def test_a_stream_is_read_from_where_it_stands(tmp_path):
    path = encode(tmp_path / "a.m4a", melody(20, 16000), 16000, "aac")
    (stream := io.BytesIO(b"prefix" + path.read_bytes())).seek(6)
    np.testing.assert_array_equal(read(stream), decode(path, 16000))
