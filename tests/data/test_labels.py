from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.labels import relabel, uniform
from emotion.data.manifest import Manifest, Utterance
from emotion.errors import InputError

ROWS = [("Anger", "A"), ("anger ", "a "), ("Calm", "03"), ("neutral", "3"), ("1", "3")]
MANIFEST = Manifest("test", tuple(Utterance(Path("a.wav"), *row) for row in ROWS), (("A",), ("03",), ("3", "absent")))


def test_spellings_become_one_but_numbers_keep_their_zeros():
    assert {uniform(name) for name in ("Sehr Müde", " sehr\xa0 mu\u0308de\u200b", "ＳＥＨＲ\tMÜDE")} == {"sehr müde"}
    manifest = relabel(MANIFEST)
    assert (manifest.labels, manifest.speakers) == (["1", "anger", "calm", "neutral"], ["03", "3", "a"])


@given(st.text("aAßẞİıΣςǅﬁＡ℃e\u0301\u200b\xa0 \t"))
def test_a_uniform_name_stays_as_it_is(name):
    assert uniform(uniform(name)) == uniform(name)


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"keep": ["ANGER", 1]}, ["anger", "anger", "1"]),
        ({"keep": "calm"}, ["calm"]),
        ({"drop": ["anger", "calm"]}, ["neutral", "1"]),
        ({"merge": {"Calm": "neutral", 1: "other"}}, ["anger", "anger", "neutral", "neutral", "other"]),
        ({"merge": ["calm:low", "neutral: Low"], "keep": "low"}, ["low", "low"]),
        ({"merge": "calm:anger", "drop": "anger"}, ["neutral", "1"]),
    ],
)
def test_selection(settings, labels):
    assert [utterance.label for utterance in relabel(MANIFEST, **settings).utterances] == labels


def test_published_folds_are_spelt_as_their_speakers_are():
    assert relabel(MANIFEST).speaker_folds == (("a",), ("03",), ("3", "absent"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keep": ["angry"]}, "'angry'.*1, anger, calm, neutral"),
        ({"drop": "joy"}, "drop names the label 'joy'"),
        ({"merge": "joy:anger"}, "merge names the label 'joy'"),
        ({"keep": "calm", "drop": "calm"}, "no utterances"),
        ({"keep": {"calm": 1}}, "list of names"),
        ({"merge": ["calm", "neutral"]}, "pairs"),
        ({"merge": {"neutral": ["calm", "anger"]}}, "pairs"),
        ({"merge": {"calm": None}}, "pairs"),
        ({"merge": 3}, "pairs"),
        ({"merge": ["calm:a", "calm:b"]}, "two new labels"),
        ({"merge": ["calm:neutral", "neutral:low"]}, "final name"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        relabel(MANIFEST, **settings)
