"""What users call the parts of a fixed split."""

import re
from collections.abc import Iterable

from emotion.data.spelling import uniform

_HELD_OUT = ("eval", "evaluation", "holdout", "heldout")
_SPLITS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "devel", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst", *_HELD_OUT), "test"),
}


def splits_named(names: Iterable[str]) -> dict[str, str]:
    """The part that each name stands for, if any. `eval` is the test, unless it is the third beside train and test."""
    stems = {name: re.sub(r"[\W_]|(set|data|split)$", "", uniform(name)) for name in set(names)}
    # MSP-Podcast has Test1 and Test2. Beside train1 and train2, the numbers would be those of folds.
    if "train" in map(_SPLITS.get, stems.values()):
        stems = {name: re.sub(r"(?<=^test)\d$", "", stem) for name, stem in stems.items()}
    others = {_SPLITS.get(stem) for stem in stems.values() if stem not in _HELD_OUT}
    held_out = "validation" if "test" in others and "validation" not in others else "test"
    return {name: held_out if stem in _HELD_OUT else _SPLITS[stem] for name, stem in stems.items() if stem in _SPLITS}


def suggests_split(name: str) -> bool:
    """True of `train`, and also of `train-clean` and `fold1`."""
    return bool(splits_named([name, *re.split(r"[\W\d_]+", name)]) or re.fullmatch(r"(fold|split)[\W_]*\d+", name))
