"""`--channel` and `--summary`, and training on a corrected timeline."""

import csv
import io
import json
import os
import shutil
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import emotion
from emotion.cli.summary_forms import clock
from emotion.data.voice import Voice, speak
from emotion.inference.model_file import SavedModel, save_model
from tests.cli.test_predict import pipe_in
from tests.inference.small_models import RATE, small

PAUSE = np.zeros(2 * RATE)


def write_call(path, seed=0):
    """Turns of 1.2 s. The first party has a low voice at 2 s and a high one at 5.2 s, and the second speaks between."""
    low, high, other = (speak(Voice(pitch=pitch), 1.2, 3 * seed + at) for at, pitch in enumerate([100, 260, 180]))
    first = np.r_[PAUSE, low, PAUSE, high]
    second = np.pad(other, (len(first) - len(other) - len(high), len(high)))
    soundfile.write(path, np.c_[first, second], RATE, "FLOAT")
    return first, second


@pytest.fixture(autouse=True)
def files(command):
    Path("calls").mkdir()
    for channel, samples in enumerate(write_call("calls/call.wav")):
        soundfile.write(f"side{channel}.wav", samples, RATE, "FLOAT")
    soundfile.write("calls/silent.wav", PAUSE, RATE)
    for target in ("classes", "ratings"):
        save_model(Path(target), SavedModel(small(target).pipeline, frozenset(), False, False, small(target).lengths))


def objects(result):
    assert result.status == 0, result.err
    return [
        json.loads(line, parse_float=lambda text: pytest.approx(float(text), abs=1e-3))
        for line in result.out.splitlines()
    ]


def exact(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize("options", [[], ["--timeline"], ["--explain"], ["--summary"]])
def test_each_channel_is_answered_as_a_file_of_its_own(command, monkeypatch, options):
    def predict(*words):
        return command("predict", "classes", *words, "--json", *options)

    def expected(path, *channels):
        return [line | {"path": path, "channel": channel} for channel in channels for line in alone[channel]]

    alone = [objects(predict(f"side{channel}.wav")) for channel in (0, 1)]
    assert alone[0] != alone[1]
    for word, channels in ("each", [0, 1]), ("1", [1]):
        assert exact(predict("calls/call.wav", "--channel", word)) == expected("calls/call.wav", *channels)
        pipe_in(monkeypatch, io.BytesIO(Path("calls/call.wav").read_bytes()).read)
        assert exact(predict("-", "--channel", word)) == expected("-", *channels)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_gives_each_channel(command):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[Path("calls/call.wav").read_bytes()], daemon=True).start()
    lines = objects(command("predict", "classes", "pipe", "--channel", "each", "--json"))
    assert [(line["path"], line["channel"], bool(line["label"])) for line in lines] == [
        ("pipe", 0, True),
        ("pipe", 1, True),
    ]


@pytest.mark.parametrize("options", [[], ["--summary"]])
def test_a_bad_file_is_reported_once_and_the_rest_answered(command, options):
    Path("calls/a.wav").write_text("not audio")
    soundfile.write("calls/b.wav", np.full((RATE, 2), np.nan), RATE, "FLOAT")
    result = command("predict", "classes", "calls", "gone.wav", "--channel", "each", "--json", *options)
    assert (result.status, [line["channel"] for line in exact(result)]) == (1, [0, 1, 0])
    assert [Path(line.split(": ")[1]).name for line in result.err.splitlines()] == ["a.wav", "b.wav", "gone.wav"]


def test_the_table_and_csv_have_a_channel_column(command):
    lines = command("predict", "classes", "calls", "--channel", "each").out.splitlines()
    assert [line.split()[0] for line in lines] == ["channel", "0", "1", "0"]
    rows = csv.DictReader(io.StringIO(command("predict", "classes", "calls/call.wav", "--channel", "1", "--csv").out))
    assert [row["channel"] for row in rows] == ["1"]


def test_embed_gives_each_channel_a_vector(command):
    expected = [emotion.load("classes").embed(f"side{channel}.wav") for channel in (0, 1)]
    for name in "v.npz", "v.csv":
        assert (
            "silent.wav, channel 0: no speech"
            in command("embed", "classes", "calls", "--channel", "each", "--output", name).err
        )
    saved, table = np.load("v.npz"), pd.read_csv("v.csv")
    assert saved["channels"].tolist() == table.channel.tolist() == [0, 1]
    np.testing.assert_allclose([saved["vectors"], table.iloc[:, 2:]], [expected] * 2, atol=1e-3)


@pytest.mark.parametrize("model", ["classes", "ratings"])
def test_a_summary_in_every_form(command, model):
    def predict(*options):
        return command("predict", model, "calls", "--channel", "0", "--summary", *options)

    recognizer = emotion.load(model)
    summary = recognizer.summary("calls/call.wav", channel=0)
    assert exact(predict("--json"))[0] == {"path": str(Path("calls/call.wav")), "channel": 0, **asdict(summary)}
    assert (summary.seconds, summary.speech_seconds) == pytest.approx((6.4, 2.4), abs=0.3)

    call, silent = csv.DictReader(io.StringIO(predict("--csv").out))
    lines = predict().out.splitlines()
    for label, line in zip(recognizer.labels, lines[2:], strict=False):
        peak = summary.peaks[label]
        assert float(call[f"mean_{label}"]) == pytest.approx(summary.means[label], rel=1e-3, abs=1e-4)
        assert float(call[f"peak_{label}"]) == pytest.approx(peak.value, rel=1e-3, abs=1e-4)
        assert call[f"time_of_peak_{label}"] == f"0:00:0{int(peak.start)}"
        assert {label, call[f"time_of_peak_{label}"]} <= set(line.split())
    if model == "ratings":
        assert (call["time_of_trough_height"], call["time_of_peak_height"]) in [
            ("0:00:02", "0:00:05"),
            ("0:00:01", "0:00:05"),
        ]
    else:
        assert {label: float(call[f"share_{label}"]) for label in summary.shares} == pytest.approx(
            summary.shares, abs=1e-4
        )
    assert [cell for cell in silent.values() if cell] == [str(Path("calls/silent.wav")), "0", "2.0", "0.0"]
    assert lines[-1].endswith("silent.wav, channel 0: (no speech)")


def test_times_are_those_of_a_player():
    assert [*map(clock, [0, 59.99, 62.5, 36610])] == ["0:00:00", "0:00:59", "0:01:02", "10:10:10"]


@pytest.mark.parametrize(
    ("name", "before", "start"), [("=é.wav", "", "\ufeff"), ("=e.wav", "", ""), ("=é.wav", "x\n", "x\n")]
)
def test_only_a_new_file_with_names_beyond_ascii_gets_a_byte_order_mark(command, monkeypatch, name, before, start):
    words = "predict", "classes", shutil.copy("calls/silent.wav", name), "--summary", "--csv"
    piped = command(*words).out
    assert piped.startswith("path,")
    assert f"\n'{name}," in piped
    Path("out.csv").write_text(before)
    with Path("out.csv").open("a") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        command(*words)
    assert Path("out.csv").read_text("utf-8") == start + piped


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--channel", "2"], "has no channel 2: it has channels 0 to 1"),
        (["--channel", "-1"], "give a number"),
        (["--channel", "left"], "0 is left"),
        (["--channel", "each", "--timeline", "--plot", "a.png"], "one channel at a time"),
        (["--summary", "--timeline"], "only one of them"),
        (["--summary", "--explain"], "only one of them"),
        (["--summary", "--window", "0"], "window must last"),
    ],
)
def test_bad_options_get_a_message(command, options, message):
    result = command("predict", "classes", "calls/call.wav", *options)
    assert (bool(result.status), result.out) == (True, "")
    assert message in result.err


def test_a_corrected_timeline_trains_and_no_recording_is_divided(command, train):
    for seed, name in enumerate(["=1+1.wav", "unknown.wav"], 1):
        write_call(name, seed)
    out = command(
        "predict", "classes", "calls", "=1+1.wav", "unknown.wav", "--channel", "each", "--timeline", "--csv"
    ).out
    table = pd.read_csv(io.StringIO(out))
    spoken = table.predicted.notna()
    table.loc[spoken, "predicted"] = np.where(table.channel[spoken], "agent", "customer")
    table.to_csv("calls/corrected.csv", index=False)

    run = train("data=table", "data.path=calls/corrected.csv", "augment=none")
    tested = pd.read_csv(run.model_path.with_name("predictions.csv"))
    assert sorted(zip(tested.channel, tested.start, strict=True)) == sorted(
        zip(table.channel[spoken], table.start[spoken], strict=True)
    )
    assert (tested.label == np.where(tested.channel, "agent", "customer")).all()
    assert tested.groupby("path").fold.nunique().tolist() == [1, 1, 1]
