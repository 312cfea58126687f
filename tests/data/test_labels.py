import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.labels import relabel
from emotion.data.manifest import Manifest, Utterance
from emotion.data.spelling import uniform
from emotion.errors import InputError

ROWS = [("Anger", "A"), ("anger ", "a "), ("Calm", "03"), ("neutral", "3"), ("1", "3")]
MANIFEST = Manifest("test", tuple(Utterance(Path("a.wav"), *row) for row in ROWS), (("A",), ("03",), ("3", "absent")))


def test_spellings_become_one():
    assert {uniform(name) for name in ("Sehr Müde", " sehr\xa0 mu\u0308de\u200b", "ＳＥＨＲ\tMÜDE")} == {"sehr müde"}
    assert uniform("\x1b[32mAnger\x1b[0m\0") == "anger"
    manifest = relabel(MANIFEST)
    assert (manifest.labels, manifest.speakers) == (["1", "anger", "calm", "neutral"], ["3", "a"])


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
    assert relabel(MANIFEST).speaker_folds == (("a",), ("3",), ("3", "absent"))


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
        ({"distinct": "joy"}, "distinct names 'joy'"),
        ({"merge": ["calm:a", "calm:b"]}, "two new labels"),
        ({"merge": ["calm:neutral", "neutral:low"]}, "final name"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        relabel(MANIFEST, **settings)


def labelled(labels, **settings):
    return relabel(Manifest("test", tuple(Utterance(Path("a.wav"), label) for label in labels)), **settings)


def test_one_number_is_one_class():
    labels = ["1", "1.0", "01", "1,0", "1.000000e+00", "-1", "0.50", "0.5", "10"]
    assert labelled(labels).labels == ["-1", "0.5", "1", "10"]
    assert labelled(["1", "1.0", "2"]).notes == ("Read as one label: '1' = '1.0'.",)
    assert labelled(labels, merge="1.0:high", keep=["high", 10.0]).labels == ["10", "high"]
    assert labelled(["1.1", "1.10"], distinct="1.10").labels == ["1.1", "1.10"]


@pytest.mark.parametrize(
    "pair",
    [
        *["angry:anger", "ang:anger", "happy:happiness", "sad:sadness", "fearful:fear", "disgusted:disgust"],
        *["surprised:surprise", "bored:boredom", "excited:excitement", "frustrated:frustration", "anxious:anxiety"],
        *["joyful:joy", "calmness:calm", "amusement:amused", "others:other", "stressed:stress", "anger.:anger"],
        *["hot_anger:hot anger", "hot-angry:hot anger", "colère:colere", "suprise:surprise", "angy:angry"],
        *["confusion:confused", "loved:love", "depression:depressed", "guilty:guilt", "worried:worry"],
    ],
)
def test_two_words_for_one_emotion_stop_with_the_merge_to_use(pair):
    old, new = pair.split(":")
    with pytest.raises(InputError, match=re.escape(f"'data.merge=[{pair}]'") + ".*data.distinct"):
        labelled([old, new, "x"])
    assert labelled([old, new, "x"], merge=pair).labels == [new, "x"]
    assert len(labelled([old, new, "x"], distinct=old).labels) == 3


def test_the_advised_merge_keeps_the_users_own():
    with pytest.raises(InputError, match=re.escape("[mad:anger,angry:anger]")):
        labelled(["mad", "angry", "anger"], merge="mad:angry")


@pytest.mark.parametrize(
    "labels",
    [
        "happy,unhappy,calm,neutral,non-neutral,anger,hot_anger,cold anger,sad,mad,bad,content,contempt,joy",
        "class1,class2,class11,class1_1,anger1,anger2,anger a,angel,sadness,sadism,sad2",
        "high arousal,low arousal,high,higher,low,lower,a+,a-,v+a-,v-a+,+,-,?,!,[laughter],na,none",
        "ang,hap,exc,sad,neu,fru,fea,sur,dis,oth,xxx,distress,disappointed,stress,bored,boring,male,female",
        "surprise,pleasant surprise,unsurprised,positive,very positive,negative,a,as,n,ns,s",
        "1,1.5,2,2.5,3,3.5,4,4.5,5," * 3,
        ",".join(map(str, range(28))),
    ],
)
def test_real_sets_of_classes_raise_no_alarm(labels):
    labels = labels.strip(",").split(",")
    assert labelled(labels).labels == sorted(set(labels))


@pytest.mark.parametrize(
    "labels",
    [
        [f"{1 + step / 3:.2f}" for step in range(13)] * 20,
        [f"-0,{step}1" for step in range(6)],
        [*map(str, range(100)), "na"],
    ],
)
def test_ratings_are_not_classes(labels):
    with pytest.raises(InputError, match=r"target=ratings 'data\.columns\.ratings=\[arousal,valence\]'"):
        labelled(labels)
    assert len(labelled(labels, distinct="all").labels) == len(set(labels))


@pytest.mark.parametrize("label", ['[{"start": 0.1, "labels": ["anger"]}]', '{"choices": []}', "['anger']", "[0, 1]"])
def test_json_is_not_a_class(label):
    with pytest.raises(InputError, match=r"JSON.*Label Studio"):
        labelled([label, "anger"])


def test_a_missing_value_is_not_a_class():
    with pytest.raises(InputError, match=r"data\.drop=\[nan\]"):
        labelled(["NaN", "anger"])
    assert labelled(["NaN", "anger"], drop="nan").labels == ["anger"]
