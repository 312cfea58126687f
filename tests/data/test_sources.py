import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from emotion.data.protocols import Columns, by_speaker
from emotion.data.sources import load_manifest
from emotion.errors import InputError
from tests.data.trees import tree

CONF = Path(__file__).parents[2] / "conf"
SIX = ("anger", "disgust", "fear", "happiness", "neutral", "sadness")


def composed(corpus, *overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("train", [f"data={corpus}", *overrides])


def load(corpus, path, *overrides):
    settings = OmegaConf.to_container(composed(corpus, *overrides).data)
    return load_manifest(settings | {"path": path}, Path("unused"))


def counts(manifest):
    return Counter(utterance.label for utterance in manifest.utterances)


def summary(manifest, root):
    return [(u.path.relative_to(root).as_posix(), u.label, u.speaker) for u in manifest.utterances]


def test_emodb(corpora):
    manifest = load("emodb", corpora / "emodb")
    assert counts(manifest) == dict(zip((*SIX, "boredom"), (127, 46, 69, 71, 79, 62, 81), strict=True))
    assert (manifest.name, " ".join(manifest.speakers)) == ("emodb", "03 08 09 10 11 12 13 14 15 16")


def test_emodb_leaves_out_laryngograms_and_names_the_larger_version(tmp_path):
    tree(tmp_path, ["laryngo/03a01Fa.wav", "laryngo/03a01Wa.wav", "wav/03a01Fa.wav", "wav/readme.wav"])
    assert summary(load("emodb", tmp_path), tmp_path) == [("wav/03a01Fa.wav", "happiness", "03")]
    tree(tmp_path, [f"wav/{speaker}b{text:02}Wa.wav" for speaker in range(10, 16) for text in range(90)])
    assert load("emodb", tmp_path).name == "emodb-2.0"


def test_ravdess(corpora):
    manifest = load("ravdess", corpora / "ravdess")
    assert counts(manifest) == dict.fromkeys((*SIX, "calm", "surprise"), 192) | {"neutral": 96}
    assert sorted(speaker for fold in manifest.speaker_folds for speaker in fold) == manifest.speakers
    assert [len(fold) for fold in manifest.speaker_folds] == [4] * 6


def test_ravdess_with_a_nested_copy_song_video_and_few_actors(tmp_path):
    speech = ["Actor_01/03-01-05-01-02-01-01.wav", "Actor_12/03-01-06-01-02-01-12.wav"]
    others = ["Actor_01/03-02-05-01-02-01-01.wav", "Actor_01/01-01-05-01-02-01-01.mp4"]
    manifest = load("ravdess", tree(tmp_path, [*speech, *others, *(f"A_copy/{name}" for name in speech)]))
    assert summary(manifest, tmp_path) == [(speech[0], "anger", "01"), (speech[1], "fear", "12")]
    assert by_speaker(Columns.of(manifest, speech, seed=0)).description == "2 published speaker folds"


@pytest.mark.parametrize(
    ("corpus", "speakers", "expected"),
    [
        ("cremad", 91, dict.fromkeys(SIX, 1271) | {"neutral": 1087, "sadness": 1270}),
        ("tess", 2, dict.fromkeys((*SIX, "surprise"), 400)),
        ("savee", 4, dict.fromkeys((*SIX, "surprise"), 60) | {"neutral": 120}),
    ],
)
def test_real_file_names(corpora, tmp_path, corpus, speakers, expected):
    manifest = load(corpus, tree(tmp_path, (corpora / "file-names" / f"{corpus}.txt").read_text().split()))
    assert (counts(manifest), len(manifest.speakers)) == (expected, speakers)


@pytest.mark.parametrize(
    ("corpus", "expected", "ignored"),
    [
        (
            "cremad",
            [("AudioWAV/1040_ITH_SAD_X.wav", "sadness", "1040"), ("AudioWAV/1087_IWL_ANG_HI.wav", "anger", "1087")],
            ["AudioMP3/1087_IWL_ANG_HI.mp3", "VideoFlash/1040_ITH_SAD_XX.flv", "AudioWAV/1076_MTI_SAD_XX.wav"],
        ),
        (
            "tess",
            [("OAF_neutral/OA_bite_neutral.wav", "neutral", "oaf"), ("YAF_Pleasant/YAF_lid_ps.wav", "surprise", "yaf")],
            ["TESS/OAF_neutral/OAF_bite_neutral.wav"],
        ),
        (
            "savee",
            [("DC/sa01.wav", "sadness", "dc"), ("JE/sa01.wav", "sadness", "je"), ("KL_a01.wav", "anger", "kl")],
            ["ALL/copy/DC_sa01.wav"],
        ),
        (
            "susas",
            [("speech/B1/ANGRY/GO1.SPH", "anger", "b1"), ("speech/g1/Loud/go1.sph", "loud", "g1")],
            ["speech/g1/fast/go1.sph", "speech/actual/roller/f1/freefall/freeze1.sph"],
        ),
        (
            "banglaser",
            [("01-01-01-02-03-01-07.wav", "happiness", "07"), ("Actor 34/03-01-05-01-03-03-34.wav", "neutral", "34")],
            ["copy/Actor 34/03-01-05-01-03-03-34.wav"],
        ),
        (
            "nemo",
            [("samples/EB0_neutral_13.wav", "neutral", "eb0"), ("samples/WR0_surprised_4.wav", "surprise", "wr0")],
            ["samples/intro.wav"],
        ),
        ("emotale", [("wav/DK_001_B_1.wav", "boredom", "001"), ("wav/EN_001_B_1.wav", "boredom", "001")], []),
        ("wasep", [("actor/joy/1.wav", "joy", "actor")], []),
    ],
)
def test_the_oddities_of_copies(tmp_path, corpus, expected, ignored):
    tree(tmp_path, [name for name, *_ in expected] + ignored)
    manifest = load(corpus, tmp_path, *["data.conditions=[angry,loud]"] * (corpus == "susas"))
    assert (manifest.name, summary(manifest, tmp_path)) == (corpus, expected)


def test_susas_needs_its_conditions_and_keeps_the_level(tmp_path):
    with pytest.raises(InputError, match="no folders 'clear'"):
        load("susas", tree(tmp_path, ["g1/angry/go1.sph"]))
    assert (composed("susas").prepare.level, composed("emodb").prepare.level) == (False, True)


def test_iemocap(tmp_path):
    dialogs = {
        "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt": {"M000": "exc", "F000": "fru", "F001": "xxx"},
        "Session1/dialog/EmoEvaluation/Categorical/Ses01F_impro01_e2_cat.txt": {"F002": "sad"},
        "Session2/dialog/EmoEvaluation/Ses02M_script01_1.txt": {"F003": "ang"},
    }
    tree(tmp_path, dialogs)
    for name, turns in dialogs.items():
        lines = [
            f"[6.2901 - 8.2357]\t{Path(name).stem}_{turn}\t{label}\t[2.5000, 2.5000, 2.5000]\nC-E2:\tNeutral;\t()\n"
            for turn, label in turns.items()
        ]
        (tmp_path / name).write_text("% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n" + "\n".join(lines))
    manifest = load("iemocap", tmp_path)
    assert summary(manifest, tmp_path) == [
        ("Session1/sentences/wav/Ses01F_impro01/Ses01F_impro01_M000.wav", "happiness", "ses01m"),
        ("Session2/sentences/wav/Ses02M_script01_1/Ses02M_script01_1_F003.wav", "anger", "ses02f"),
    ]
    assert manifest.speaker_folds[:2] == (("ses01f", "ses01m"), ("ses02f", "ses02m"))
    assert load("iemocap", tmp_path, "data.four_classes=false").labels == ["anger", "excitement", "frustration"]


@pytest.mark.parametrize(
    ("corpus", "origin"),
    {
        "cremad": "github",
        "tess": "doi",
        "savee": "Surrey",
        "iemocap": "SAIL",
        "susas": "LDC",
        "wasep": "Leibniz",
    }.items(),
)
def test_a_corpus_that_cannot_be_downloaded_says_where_to_obtain_it(corpus, origin):
    with pytest.raises(InputError, match=rf"{origin}.*data\.path="):
        load(corpus, None)


@pytest.mark.parametrize("corpus", ["emodb", "ravdess", "cremad", "tess", "savee", "iemocap", "susas"])
def test_another_corpus_is_not_taken_for_this_one(tmp_path, corpus):
    with pytest.raises(InputError, match=r"named like.*data=folder"):
        load(corpus, tree(tmp_path, ["anger/1.wav"]))


@pytest.mark.parametrize("merge", ["[calm:neutral,bored:neutral]", "{calm:neutral,bored:neutral}"])
def test_labels_are_chosen_on_the_command_line(tmp_path, merge):
    tree(tmp_path, ["calm/1.wav", "bored/1.wav", "sad/1.wav", "01/1.wav"])
    assert counts(load("folder", tmp_path, f"data.merge={merge}", "data.keep=[neutral,01]")) == {"neutral": 2, "01": 1}


def test_sources_import_no_heavy_library():
    code = "import sys, emotion.data.sources.emodb, emotion.data.sources.table; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "pandas", "pooch", "openpyxl"} & set(modules)
