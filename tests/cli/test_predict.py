import csv
import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.image import imread

import emotion
from emotion.audio import audio_files
from emotion.cli.predict import Output
from emotion.data.voice import Voice, speak
from emotion.inference.answers import Span
from emotion.inference.model_file import load_model, read_file, save_model, write_file
from tests.inference.sounds import RATE, wav_bytes

CALL = wav_bytes(np.r_[speak(Voice(), 4.0), np.zeros(12 * RATE)])


@pytest.fixture
def predict(command, trained, tmp_path):
    (tmp_path / "call.wav").write_bytes(CALL)
    return lambda *words: command("predict", trained.model_path, *words)


def objects(result):
    return [json.loads(line) for line in result.out.splitlines()]


def pipe_in(monkeypatch, read):
    buffer = SimpleNamespace(read=read, seekable=lambda: False)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=buffer, isatty=lambda: False))


def test_a_folder_gives_a_line_of_json_for_each_recording(predict, trained, voices):
    result, recognizer = predict(voices / "s01", "--json"), emotion.load(trained.model_path)
    assert (result.status, result.err) == (0, "")
    for line, path in zip(objects(result), audio_files(voices / "s01"), strict=True):
        alone = recognizer.predict(path)
        probabilities = pytest.approx(alone.probabilities, abs=1e-4)
        assert line == {
            "path": str(path),
            "label": alone.label,
            "probabilities": probabilities,
            "familiar": alone.familiar,
        }


@pytest.mark.parametrize("options", [[], ["--timeline"]])
def test_bad_files_are_reported_and_the_rest_answered(predict, tmp_path, options):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "nan.wav").write_bytes(wav_bytes(np.full(RATE, np.nan)))
    bad = ["empty", "text.wav", "nan.wav", "gone.wav"]
    result = predict(*bad, "call.wav", "--json", *options)
    assert result.status == 1
    assert {line["path"] for line in objects(result)} == {"call.wav"}
    assert all(f"error: {name}: " in result.err for name in bad)


def test_a_tone_gets_a_label_only_on_request(predict, tmp_path):
    (tmp_path / "tone.wav").write_bytes(wav_bytes(np.sin(0.2 * np.arange(RATE))))
    nothing = {"path": "tone.wav", "label": None, "probabilities": {}, "familiar": None}
    assert objects(predict("tone.wav", "--json")) == [nothing]
    assert "unlike the audio that the model learned from" in predict("tone.wav", "--any-sound").out
    assert objects(predict("tone.wav", "--json", "--any-sound"))[0]["label"]


def test_a_model_of_synthetic_voices_says_so(command, predict, trained, tmp_path):
    save_model(tmp_path / "model", replace(load_model(trained.model_path), synthetic=True))
    assert "synthetic" in command("predict", "model", "call.wav").out
    result = command("predict", "model", "call.wav", "--json")
    assert "synthetic" in result.err
    assert len(objects(result)) == 1


def test_the_table_joins_spans_with_one_label(predict):
    heading, *_, last = predict("call.wav", "--timeline").out.splitlines()
    assert heading.split() == ["start", "end", "label", "probability", "path"]
    assert last.split()[1:] == ["16.00", "(no", "speech)", "call.wav"]
    assert float(last.split()[0]) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("options", [[], ["--timeline"], ["--timeline", "--window", "1.5"]])
def test_standard_input_is_answered_as_the_file_is(predict, monkeypatch, options):
    source = io.BytesIO(CALL)
    pipe_in(monkeypatch, lambda size: source.read(min(size, 999)))
    expected = [
        line | {"path": "-", "probabilities": pytest.approx(line["probabilities"], abs=1e-4)}
        for line in objects(predict("call.wav", "--json", *options))
    ]
    assert objects(predict("-", "--json", *options)) == expected != []


def test_a_live_timeline_does_not_wait_for_the_end(predict, monkeypatch, capsys):
    source, printed = io.BytesIO(CALL), []

    def read(size):
        if capsys.readouterr().out:
            printed.append(source.tell() / 4 / RATE)
        return source.read(min(size, 4000))

    pipe_in(monkeypatch, read)
    predict("-", "--timeline", "--json")
    assert (printed[0], printed[-1]) == pytest.approx((4.4, 12.4), abs=0.5)


def test_names_and_labels_stay_text(command, predict, trained, tmp_path):
    header, tensors = read_file(trained.model_path)
    header["pipeline"]["labels"] = [f"$\\{label}$[red]\x1b[2J怒" for label in "wxyz"]
    write_file(tmp_path / "model", header, tensors)
    name = shutil.copy("call.wav", "$\\x$ \x1b]0;\n.wav")
    result = command("predict", "model", name, "--timeline", "--plot", "out.png")
    assert result.status == 0
    assert "\x1b" not in result.out
    assert "$[red]\\x1b[2J怒" in result.out
    assert "$\\x$ \\x1b]0;\\n.wav" in result.out
    assert imread(tmp_path / "out.png").std() > 0


def test_csv_gives_what_json_gives(predict, voices):
    rows = csv.DictReader(io.StringIO(predict(voices / "s01", "--csv").out))
    lines = objects(predict(voices / "s01", "--json"))
    assert [(row["path"], row["predicted"], float(row["p_anger"])) for row in rows] == [
        (line["path"], line["label"], pytest.approx(line["probabilities"]["anger"])) for line in lines
    ]
    assert lines


def test_csv_has_the_columns_of_predictions_and_no_formula(capsys):
    output = Output(["=1+1", "怒, a"], "csv")
    output.answer("@a.wav", Span("=1+1", {"=1+1": 0.75, "怒, a": 0.25}, 0.0, 3.0, familiar=False))
    output.answer("\x1b.wav", Span(None, {}, 3.0, 5.0))
    output.note("A remark")
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["path", "predicted", "p_=1+1", "p_怒, a", "start", "end", "familiar"],
        ["'@a.wav", "'=1+1", "0.75", "0.25", "0.0", "3.0", "false"],
        [r"\x1b.wav", "", "", "", "3.0", "5.0", ""],
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["call.wav", "--device", "gpu"], "no device"),
        (["call.wav", "--plot", "a.png"], "need --timeline"),
        (["call.wav", "--timeline", "--plot", "a.pdf"], "end in .png"),
        ([".", "--timeline", "--plot", "a.png"], "one recording"),
        (["call.wav", "--timeline", "--plot", "call.wav/a.png"], "cannot be written"),
        (["call.wav", "--timeline", "--window", "0"], "window must last"),
        (["-", "-"], "only once"),
    ],
)
def test_bad_options_get_a_message(predict, words, message):
    result = predict(*words)
    assert result.status == 1
    assert message in result.err


def test_files_left_out_of_a_folder_are_counted_and_can_be_named(predict, tmp_path):
    (tmp_path / "calls").mkdir()
    for name in "a.bwf", "b":
        (tmp_path / "calls" / name).write_bytes(CALL)
    result = predict("calls", "--json")
    assert (result.status, len(objects(result))) == (0, 1)
    assert "1 with no suffix" in result.err
    assert objects(predict("calls/b", "--json"))[0]["label"] == objects(result)[0]["label"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_on_a_full_disk(predict, monkeypatch):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        result = predict("call.wav", "--csv")
    assert result.status == 1
    assert "Standard output cannot be written (No space left on device)" in result.err
