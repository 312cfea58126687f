from argparse import Namespace

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure
from matplotlib.image import imread

from emotion.cli import plot
from emotion.errors import InputError


def arguments(**given):
    return Namespace(**{"start": 0.0, "end": None} | given)


def recording(path, seconds=0.3):
    soundfile.write(path, 0.3 * np.sin(np.arange(round(seconds * 8000)) / 6), 8000, format="WAV")
    return path


def test_writes_a_picture(tmp_path, capsys):
    out = tmp_path / "new folder" / "[red]a=b.PNG"
    plot.run(arguments(audio=recording(tmp_path / "$x^$.wav"), out=out))
    assert imread(out).shape[:2] == (1300, 1000)
    assert list(out.parent.iterdir()) == [out]
    assert str(out) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("seconds", "cause"), [(0.05, "too short.* 0.1 s"), (61, "too long.* 60 s.*--start and --end")]
)
def test_the_length_is_limited(tmp_path, seconds, cause):
    with pytest.raises(InputError, match=rf"clip\.wav.*{cause}"):
        plot.run(arguments(audio=recording(tmp_path / "clip.wav", seconds), out=tmp_path / "out.png"))


@pytest.mark.parametrize("out", ["clip.png", "link/clip.png", "other.wav"])
def test_never_overwrites_a_recording(tmp_path, out):
    audio = recording(tmp_path / "clip.png")
    recording(tmp_path / "other.wav")
    (tmp_path / "link").symlink_to(tmp_path)
    before = (tmp_path / out).read_bytes()
    with pytest.raises(InputError, match=r"the input itself|must end in \.png"):
        plot.run(arguments(audio=audio, out=tmp_path / out))
    assert (tmp_path / out).read_bytes() == before


def test_a_file_in_place_of_the_folder_is_reported(tmp_path):
    audio = recording(tmp_path / "clip.wav")
    with pytest.raises(InputError, match="cannot be written"):
        plot.run(arguments(audio=audio, out=audio / "out.png"))


def test_a_full_disk_leaves_the_old_picture(tmp_path, monkeypatch):
    def fill_disk(figure, path, **options):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", fill_disk)
    audio, out = recording(tmp_path / "clip.wav"), tmp_path / "out.png"
    out.write_bytes(b"old")
    with pytest.raises(InputError, match="No space left"):
        plot.run(arguments(audio=audio, out=out))
    assert out.read_bytes() == b"old"
    assert set(tmp_path.iterdir()) == {audio, out}


def test_a_stretch_of_a_long_recording_is_drawn_at_its_own_times(tmp_path, command, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: (figures.append(figure), path.touch()))
    time = np.arange(100 * 8000) / 8000
    soundfile.write("long.wav", 0.3 * np.sin(2 * np.pi * 200 * time) * (abs(time - 80.5) < 0.2), 8000)
    assert command("plot", "long.wav", "out.png", "--start", 80, "--end", 81).status == 0
    panels = figures[0].axes[:7]
    times, hertz = panels[1].lines[0].get_data()
    assert times[np.isfinite(hertz)][[0, -1]] == pytest.approx([80.3, 80.7], abs=0.025)
    assert all(axes.get_xlim() == (80, 81) for axes in panels)
    assert all(axes.dataLim.intervalx == pytest.approx([80, 81], abs=0.03) for axes in [panels[0], *panels[2:]])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--start=-1"], "0 or more"),
        (["--start=nan"], "0 or more"),
        (["--start=0.2", "--end=0.1"], "after --start"),
        (["--start=5"], "outside the file"),
        (["--end=inf"], "outside the file"),
        (["--end=5"], "lasts 0.3 s"),
    ],
)
def test_a_bad_range_is_named(tmp_path, command, words, cause):
    done = command("plot", recording(tmp_path / "clip.wav"), "out.png", *words)
    assert (done.status, cause in done.err, (tmp_path / "out.png").exists()) == (1, True, False)
