from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from emotion.data.audit import Audit, require_classes
from emotion.data.cautions import cautions
from emotion.data.manifest import Utterance
from emotion.data.overlaps import Overlaps
from emotion.data.protocols import Columns, by_speaker
from emotion.data.reading import Clip
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from emotion.frontends import MFCC
from tests.inference.sounds import wav_bytes


@pytest.fixture
def audited(tmp_path):
    def audited(table):
        (tmp_path / "a.wav").write_bytes(wav_bytes(np.sin(np.arange(4000))))
        (tmp_path / "table.csv").write_text(table)
        audit = Audit(load_manifest({"kind": "table", "path": tmp_path / "table.csv"}, tmp_path))
        list(audit.read(range(len(audit.manifest.utterances)), MFCC()))
        return audit

    return audited


def refusal(audit):
    with pytest.raises(InputError) as caught:
        audit.require_usable(skip_bad_files=False)
    return str(caught.value)


def test_unlabelled_rows_are_refused_or_skipped_on_record(audited, tmp_path):
    audit = audited("path,label,speaker\nb.wav,,\na.wav,sad,ann\nc.wav, ,bob\n")
    heading, rows, advice = refusal(audit).splitlines()
    assert heading.startswith("2 of 3 files")
    assert rows.startswith("  rows 2, 4: no label")
    assert "skip_bad_files=true" in advice
    audit.require_usable(skip_bad_files=True)
    assert audit.problems() == [
        {"path": str(tmp_path / name), "row": row, "cause": "no label"} for name, row in [("b.wav", 2), ("c.wav", 4)]
    ]
    assert [utterance.row for utterance in audit.usable_manifest().utterances] == [3]
    assert not Audit(audit.usable_manifest()).causes


def test_missing_files_are_all_listed_unless_all_are_missing(audited):
    table = "path\n" + "".join(f"{number}.wav\n" for number in range(30))
    assert refusal(audited(table + "a.wav\n")).count(": missing") == 30
    message = refusal(audited(table))
    assert message.count(": missing") == 3
    assert "data.root" in message
    assert "CSV UTF-8" not in message


def test_letters_that_excel_has_lost_are_explained(audited):
    assert "CSV UTF-8" in refusal(audited("path\na.wav\nMa?gorzata.wav\n"))


@pytest.mark.parametrize("need", [require_classes, lambda manifest: by_speaker(Columns.of(manifest, ["a"], 0))])
def test_a_table_without_labels_or_speakers_lists_its_columns(audited, need):
    with pytest.raises(InputError, match=r"Recording, Who, Mood\..*\.label=NAME .*\.speaker=NAME"):
        need(audited("Recording,Who,Mood\na.wav,ann,sad\n").manifest)


def cautions_on(labels, speakers, *extra):
    rows = [*extra, *((label, speaker) for label in labels for speaker in speakers for _ in range(2))]
    utterances = [Utterance(Path("a.wav"), *pair, row=row) for row, pair in enumerate(rows, 2)]
    return cautions(utterances, Overlaps.of(utterances, [Clip(1.0, str(each.row)) for each in utterances]))


def test_speakers_that_are_named_like_emotions():
    people, emotions = ["joy", "ann", "bob"], ["angry", "sad", "tense"]
    assert cautions_on(emotions, people) == cautions_on(["high", "low"], people) == []
    (caution,) = cautions_on(people, emotions)
    assert "angry, sad" in caution
    assert "data.layout=label/speaker" in caution


def test_a_mistyped_label_is_named_with_its_row():
    (caution,) = cautions_on(["angry", "sad"], ["ann", "bob"], ("angy", "ann"), ("?", "bob"), ("angy", "ann"))
    assert caution.startswith("Only one speaker has '?' (row 3), 'angy' (row 2).")
    assert "data.merge" in caution


def test_the_notes_of_a_source_come_before_the_cautions(audited):
    audit = audited("path\na.wav\na.wav\n")
    audit.manifest = replace(audit.manifest, notes=("One file was left out.",))
    note, caution = audit.cautions()
    assert note == "One file was left out."
    assert "share their audio" in caution
