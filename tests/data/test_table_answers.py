"""The CSV of `emotion predict` as a table to train on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.sources import load_manifest
from emotion.data.tables.answers import take_answers
from emotion.data.tables.table import Table
from emotion.errors import InputError
from emotion.spreadsheet import guarded
from tests.data.trees import planned

TIMELINE = """path,channel,predicted,p_anger,p_neutral,start,end,familiar
calls/a.wav,1,,,,0.0,1.024,
calls/a.wav,1,anger,0.9,0.1,1.024,2.56,true
calls/a.wav,1,neutral,0.4,0.6,2.56,4.0,false
calls/ä.wav,1,neutral,0.2,0.8,0.0,2.048,true
calls/ä.wav,1,,,,2.048,3.0,
"""
SPANS = [
    ("a.wav", 1, 1.024, 2.56, "anger", "recording 1"),
    ("a.wav", 1, 2.56, 4.0, "neutral", "recording 1"),
    ("ä.wav", 1, 0.0, 2.048, "neutral", "recording 2"),
]


@pytest.fixture
def read(tmp_path, monkeypatch):
    for folder in "work/calls", "work/out", "elsewhere":
        (tmp_path / folder).mkdir(parents=True)
    for name in "a.wav", "ä.wav":
        (tmp_path / "work/calls" / name).touch()
    monkeypatch.chdir(tmp_path)

    def read(content, at="work", ratings=False, **settings):
        (table := tmp_path / at / "timeline.csv").write_text(content, "utf-8")
        return load_manifest({"kind": "table", "path": table, **settings}, tmp_path, ratings=ratings)

    return read


def spans(manifest):
    assert all(each.path.is_file() and not each.extras for each in manifest.utterances)
    return [(u.path.name, u.channel, u.start, u.end, u.label, u.speaker) for u in manifest.utterances]


def with_column(*cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(TIMELINE.splitlines(), cells, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        TIMELINE,
        TIMELINE.replace("predicted", "label"),
        with_column("label", "", "", "", "", ""),
        with_column("speaker", "", "", "", "", ""),
        "".join(",".join(line.split(",")[:3] + line.split(",")[5:7]) + "\n" for line in TIMELINE.splitlines()),
        "\ufeff" + TIMELINE.replace(",", ";").replace(".", ",").replace(",wav", ".wav").replace("true", "WAHR"),
        TIMELINE.replace("calls/", "calls\\"),
    ],
)
def test_a_timeline_gives_its_speech_with_each_recording_as_a_speaker(read, content):
    manifest = read(content)
    assert (spans(manifest), manifest.unlabelled) == (SPANS, ())
    assert any("each recording counts as one" in note for note in manifest.notes)


@pytest.mark.parametrize("pause", ["", "0", "neutral"])
def test_an_added_label_column_counts_in_place_of_predicted(read, pause):
    manifest = read(with_column("Label", pause, "neutral", "sadness", "neutral", pause))
    assert ([each.label for each in manifest.utterances], manifest.unlabelled) == (
        ["neutral", "sadness", "neutral"],
        (),
    )


def test_a_labelled_pause_is_named_and_can_be_kept_as_added_rows_are(read):
    content = with_column("label", "fear", "anger", "x", "x", "x") + "calls/a.wav,1,,,,7,9,,joy\n"
    manifest = read(content.replace("1.024,,fear", "1.024,true,fear"))
    assert [each.row for each in manifest.utterances] == [2, 3, 4, 5, 7]
    assert any("found no speech in them: 6." in note for note in manifest.notes)


def test_an_empty_label_beside_an_answer_is_not_taken_for_agreement(read):
    manifest = read(with_column("label", "", "neutral", "", "anger", ""))
    assert ([each.row for each in manifest.utterances], [each.row for each in manifest.unlabelled]) == ([3, 5], [4])


def test_emptying_an_answer_leaves_its_span_out(read):
    manifest = read(TIMELINE.replace("neutral,0.4", ",0.4"))
    assert (spans(manifest), manifest.unlabelled) == (SPANS[::2], ())


def test_named_speakers_count_and_pauses_need_none(read):
    assert read(with_column("speaker", "", "ann", "bob", "ann", "")).speakers == ["ann", "bob"]


def test_both_channels_and_every_spelling_of_a_recording_stay_together(read):
    manifest = read(TIMELINE + "out/../calls/a.wav,0,anger,0.9,0.1,0.0,1.0,true\n")
    assert [(each.channel, each.speaker) for each in manifest.utterances[::3]] == [
        (1, "recording 1"),
        (0, "recording 1"),
    ]


def test_whole_clips_get_no_speakers(read):
    manifest = read("path,predicted,p_a,p_b,familiar\ncalls/a.wav,b,1,0,true\ncalls/ä.wav,,,,\n")
    assert spans(manifest) == [("a.wav", None, None, None, "b", None)]


@pytest.mark.parametrize(("at", "current"), [("work/out", "."), ("work/calls", "."), ("elsewhere", "work")])
def test_paths_start_where_predict_ran(read, monkeypatch, at, current):
    monkeypatch.chdir(current)
    assert spans(read(TIMELINE, at)) == SPANS


def test_a_given_root_is_kept(read, tmp_path):
    assert read(TIMELINE, root="elsewhere").utterances[0].path == tmp_path / "elsewhere/calls/a.wav"


def test_a_run_s_predictions_give_their_true_labels(read):
    header = "path,speaker,fold,predicted,p_a,p_b,digest,familiar,label\n"
    manifest = read(header + "calls/a.wav,ann,0,b,0,1,ff,true,a\ncalls/ä.wav,bob,1,a,1,0,ee,true,b\n")
    assert [(each.speaker, each.label) for each in manifest.utterances] == [("ann", "a"), ("bob", "b")]


def test_a_timeline_of_ratings(read):
    content = "path,predicted_arousal,start,end,familiar\n" + "".join(
        f"calls/a.wav,{rating},{at},{at + 1},{flag}\n"
        for at, rating, flag in [(0, 2.5, "true"), (1, "", ""), (2, -1, "")]
    )
    manifest = read(content, ratings=True, columns={"ratings": ["arousal"]})
    assert (manifest.ratings, manifest.unlabelled) == (("arousal",), ())
    assert [(each.start, each.ratings) for each in manifest.utterances] == [(0, (2.5,)), (2, (-1,))]


def test_without_labels_the_speech_can_be_clustered(read):
    assert [each.row for each in read(TIMELINE, columns={"label": False}).utterances] == [3, 4, 5]


@given(st.text("'=+-@＝ a1", min_size=1, max_size=5))
def test_guarded_cells_are_read_as_they_were(text):
    table = Table(None, [""])
    table.headings, table.roles = {"path": "path", "predicted": "predicted"}, {"path": "path"}
    table.rows = {("", 2): {"path": guarded(text), "predicted": "anger"}}
    take_answers(table, {})
    assert table.rows["", 2]["path"] == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TIMELINE.replace("calls/a.wav", "'-"), "standard input .*rows 3, 4"),
        ("\n".join(TIMELINE.splitlines()[:2]), "no row with speech"),
    ],
)
def test_a_timeline_that_cannot_be_used_says_why(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def calls(count):
    return "path,predicted,start,end\n" + "".join(
        f"{call}.wav,{'xy'[span % 2]},{span},{span + 1}\n" for call in range(count) for span in range(10)
    )


@pytest.mark.parametrize("kind", ["speakers", "kfold", "holdout"])
def test_recordings_stay_whole_but_are_not_passed_off_as_unheard_speakers(read, kind):
    manifest = read(calls(10))
    _, plan = planned(manifest, kind)
    assert plan.shares_speakers
    assert "speaker" not in plan.description or "recordings stand for speakers" in plan.description
    for fold in plan.folds:
        sides = [
            {manifest.utterances[row].path for row in rows} for rows in (fold.training, fold.validation, fold.test)
        ]
        assert all(sides)
        assert sum(map(len, sides)) == 10


def test_a_timeline_in_a_list_of_corpora_may_share_speakers_too(read, tmp_path):
    read(calls(4))
    corpora = {name: {"kind": "table", "path": tmp_path / "work/timeline.csv"} for name in "ab"}
    assert load_manifest({"kind": "several", "corpora": corpora}, tmp_path).recordings_as_speakers


def test_only_a_single_recording_is_divided(read):
    assert len(planned(read(calls(1)), "kfold", folds=5)[1].folds) == 5
    with pytest.raises(InputError, match="spans stay together, so these 30 utterances count as 3"):
        planned(read(calls(3)), "kfold", folds=5)


def test_a_labelled_summary_gives_whole_channels_and_its_times_are_no_cuts(read):
    content = """path,channel,seconds,speech_seconds,familiar,share_anger,mean_anger,peak_anger,time_of_peak_anger,label
calls/a.wav,0,15.0,2.8,true,0.0000,0.0720,0.0784,0:00:02,neutral
calls/a.wav,1,15.0,5.5,true,0.7018,0.7863,0.9989,0:00:08,anger
calls/ä.wav,0,15.5,3.1,true,0.0000,0.1520,0.2791,0:00:06,neutral
calls/ä.wav,1,15.5,0.0,,,,,,
"""
    assert spans(read(content)) == [
        ("a.wav", 0, None, None, "neutral", None),
        ("a.wav", 1, None, None, "anger", None),
        ("ä.wav", 0, None, None, "neutral", None),
    ]
