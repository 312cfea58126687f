from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotion.data.sources import load_manifest
from emotion.errors import InputError
from tests.data.trees import table_manifest, tree

COLUMNS = {"label": ["r1", "r2", "r3"]}


@pytest.fixture
def read(tmp_path):
    return partial(table_manifest, tmp_path)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("path,r1,r2,r3\na,calm,Sad,sad\nb,calm,NA,calm", COLUMNS),
        ("path,label\na,sad\nb,calm\na,calm\na,sad\nb,calm", {}),
        ("path,label,confidence\na,sad,1\nb,calm,2\na,calm,3\na,sad,4\nb,calm,5", {}),
        ("path,label,annotator,mood\na,sad,2,x\nb,calm,1,x\na,calm,1,y\na,sad,3,z\nb,calm,3,y\nb,calm,3,y\nb,,2,x", {}),
        ("path,label,start,end,id\na,sad,0,1,1\na,calm,1,2,2\na,calm,0,1,3\na,sad,0.0,1,4\na,calm,1,2,5", {}),
    ],
)
def test_columns_and_rows_give_the_same_votes(read, content, columns):
    judged = [(each.label, each.votes) for each in read(content, columns=columns).utterances]
    assert judged == [("sad", ("calm", "sad", "sad")), ("calm", ("calm", "calm"))]


@pytest.mark.parametrize(
    ("content", "ratings"),
    [
        ("path,a1,a2,v1,v2,age\nx,1,2,,5,30\ny,3,3,1,1,40", {"a": ["a1", "a2"], "v": ["v1", "v2"]}),
        ("path,rater,a,v,age,mood\nx,q,2,5,30,ok\nx,p,1,,30,tired\ny,p,3,1,40,ok", ["a", "v"]),
    ],
)
def test_ratings_are_the_mean_of_those_given(read, content, ratings):
    first, _ = read(content, ratings=True, columns={"ratings": ratings}).utterances
    assert (first.ratings, first.extras) == ((1.5, 5), {"age": "30"})
    np.testing.assert_array_equal(first.each_rating, [[1, np.nan], [2, 5]])


@given(
    rows=st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), min_size=1, max_size=12), data=st.data()
)
def test_the_label_is_a_commonest_vote_in_any_order_and_folder(tmp_path_factory, rows, data):
    def labels(rows, name):
        (folder := tmp_path_factory.getbasetemp() / name).mkdir(exist_ok=True)
        manifest = table_manifest(folder, "path,label\n" + "\n".join(map(",".join, rows)))
        return sorted((each.path.name, each.label) for each in manifest.utterances)

    counts, chosen = Counter(rows), labels(rows, "here")
    assert chosen == labels(data.draw(st.permutations(rows)), "there")
    assert [file for file, _ in chosen] == sorted({file for file, _ in rows})
    assert all(counts[file, label] == max(counts[file, other] for other in "xyz") for file, label in chosen)


def test_ties_favour_no_class_and_are_counted(read):
    manifest = read("path,r1,r2,r3\n" + "".join(f"{index}/take.wav,x,y,z\n" for index in range(900)), columns=COLUMNS)
    counts = Counter(each.label for each in manifest.utterances)
    # Four standard deviations of a fair draw.
    assert all(abs(counts[label] - 300) < 57 for label in "xyz")
    assert "tied for 900 of 900" in manifest.notes[-1]


def test_merging_precedes_the_count_and_dropping_follows_it(read):
    content = "path,label\n" + "".join(f"a,{vote}\n" for vote in "xxxyyzz") + "b,x\nb,x\nb,y\n"
    assert [each.label for each in read(content, merge="z:y").utterances] == ["y", "x"]
    assert [(each.label, each.votes) for each in read(content, merge="z:y", drop="x").utterances] == [("y", ("y",) * 4)]


@pytest.mark.parametrize(
    "content",
    [
        "path,label,segment\na,sad,1\na,calm,2",
        "path,label,text\na,sad,no\na,calm,yes",
        "path,label,rater,turn\na,sad,p,1\na,calm,q,2",
        "path,label,rater,text\na,sad,p,no\na,sad,p,yes",
        "path,label,rater\na,sad,p\na,calm,p",
    ],
)
def test_rows_that_may_be_cuts_are_never_votes(read, content):
    with pytest.raises(InputError, match=r"listed again.*row 3"):
        read(content)
    for role in "start", "rater":
        assert [each.votes for each in read(content, columns={role: False}).utterances] == [(), ()]


def test_listeners_are_not_taken_for_speakers(read):
    content = "path,label,participant\n" + "".join(f"{file},sad,{who}\n" for file in "abc" for who in "pq")
    with pytest.raises(InputError, match=r"data\.columns\.rater=participant"):
        read(content)
    assert [each.votes for each in read(content, columns={"rater": "participant"}).utterances] == [("sad", "sad")] * 3


def test_cremad_uses_only_the_votes_on_the_voice(tmp_path):
    tree(tmp_path, ["AudioWAV/1001_IEO_HAP_LO.wav", "AudioWAV/1040_ITH_SAD_X.wav", "processedResults/other"])
    source = {"kind": "cremad", "path": tmp_path, "labels": "voted"}
    with pytest.raises(InputError, match=r"tabulatedVotes\.csv"):
        load_manifest(source)
    (tmp_path / "VideoDemographics.csv").write_text('"ActorID","Age","Sex"\n1001,51,"Male"')
    (tmp_path / "processedResults/tabulatedVotes.csv").write_text(
        '"","A","D","F","H","N","S","fileName"\n"100001",0,0,0,1,2,0,"1001_IEO_HAP_LO"\n'
        '"100002",0,0,1,0,0,0,"1040_ITH_SAD_XX"\n"200001",0,0,0,9,0,0,"1001_IEO_HAP_LO"'
    )
    assert [(each.label, each.votes, each.extras) for each in load_manifest(source).utterances] == [
        ("neutral", ("happiness", "neutral", "neutral"), {"sex": "male"}),
        ("fear", ("fear",), {}),
    ]
