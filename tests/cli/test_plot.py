from argparse import Namespace

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure
from matplotlib.image import imread

from emotion.cli import plot
from emotion.errors import InputError


def recording(path, seconds=0.3):
    soundfile.write(path, 0.3 * np.sin(np.arange(round(seconds * 8000)) / 6), 8000, format="WAV")
    return path


def test_writes_a_picture(tmp_path, capsys):
    out = tmp_path / "new folder" / "[red]a=b.PNG"
    plot.run(Namespace(audio=recording(tmp_path / "$x^$.wav"), out=out))
    assert imread(out).shape[:2] == (1000, 1000)
    assert list(out.parent.iterdir()) == [out]
    assert str(out) in capsys.readouterr().out


@pytest.mark.parametrize(("seconds", "cause"), [(0.05, "too short.* 0.1 s"), (61, "too long.* 60 s")])
def test_the_length_is_limited(tmp_path, seconds, cause):
    with pytest.raises(InputError, match=rf"clip\.wav.*{cause}"):
        plot.run(Namespace(audio=recording(tmp_path / "clip.wav", seconds), out=tmp_path / "out.png"))


@pytest.mark.parametrize("out", ["clip.png", "link/clip.png", "other.wav"])
def test_never_overwrites_a_recording(tmp_path, out):
    audio = recording(tmp_path / "clip.png")
    recording(tmp_path / "other.wav")
    (tmp_path / "link").symlink_to(tmp_path)
    before = (tmp_path / out).read_bytes()
    with pytest.raises(InputError, match=r"the input itself|must end in \.png"):
        plot.run(Namespace(audio=audio, out=tmp_path / out))
    assert (tmp_path / out).read_bytes() == before


def test_a_file_in_place_of_the_folder_is_reported(tmp_path):
    audio = recording(tmp_path / "clip.wav")
    with pytest.raises(InputError, match="cannot be written"):
        plot.run(Namespace(audio=audio, out=audio / "out.png"))


def test_a_full_disk_leaves_the_old_picture(tmp_path, monkeypatch):
    def fill_disk(figure, path, **options):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", fill_disk)
    audio, out = recording(tmp_path / "clip.wav"), tmp_path / "out.png"
    out.write_bytes(b"old")
    with pytest.raises(InputError, match="No space left"):
        plot.run(Namespace(audio=audio, out=out))
    assert out.read_bytes() == b"old"
    assert set(tmp_path.iterdir()) == {audio, out}
