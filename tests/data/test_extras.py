import pytest

from emotion.data.sources import load_manifest
from emotion.data.tables.extras import LONGEST_CELL, MOST_COLUMNS
from tests.data.trees import table_manifest, tree


def test_other_columns_are_kept_as_typed(tmp_path):
    manifest = table_manifest(tmp_path, "path,label,Sex,Room no.\na,sad,F,007\nb,sad,,=1+1")
    assert [each.extras for each in manifest.utterances] == [{"Sex": "F", "Room no.": "007"}, {"Room no.": "=1+1"}]


def test_columns_past_the_limits_are_named_and_left_out(tmp_path):
    names = [f"c{index}" for index in range(MOST_COLUMNS + 1)]
    manifest = table_manifest(tmp_path, f"path,blob,{','.join(names)}\na,{'x' * (LONGEST_CELL + 1)}{',x' * len(names)}")
    assert list(manifest.utterances[0].extras) == names[:-1]
    assert manifest.notes[-1].endswith(f"blob, {names[-1]}.")


@pytest.mark.parametrize(
    ("kind", "names", "sexes"),
    [
        ("emodb", ["03a01Fa", "08a01Fa", "77a01Fa"], ["male", "female", None]),
        ("ravdess", [f"03-01-06-01-02-01-{actor}" for actor in (11, 12, 25)], ["male", "female", None]),
        ("banglaser", [f"03-01-05-01-03-03-{actor}" for actor in (33, 34)], ["male", "female"]),
        ("nemo", ["EB0_neutral_13", "WR0_neutral_13"], ["female", None]),
        ("tess", ["OAF_lid_fear"], ["female"]),
        ("savee", ["DC_sa01"], ["male"]),
    ],
)
def test_recipes_give_the_sex_that_is_known(tmp_path, kind, names, sexes):
    tree(tmp_path, [f"{name}.wav" for name in names])
    (tmp_path / "data.tsv").write_text("file_id\tspeaker_id\tgender\nx.wav\t    EB0\tfemale\n")
    assert [each.extras.get("sex") for each in load_manifest({"kind": kind, "path": tmp_path}).utterances] == sexes
