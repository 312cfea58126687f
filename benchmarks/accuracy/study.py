"""Ratings, adapting to speakers, and leaving one corpus out.

`python -m benchmarks.accuracy.study PART CACHE` runs one part.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas

import emotion
from benchmarks.accuracy.conditions import CORPORA
from benchmarks.harness import Row, corpus, data, percents
from emotion.audio import decode
from emotion.concordance import concordance

WHISPER = "frontend=whisper", "frontend.name=openai/whisper-base"
COMMON_CLASSES = "data.keep=[anger,happiness,neutral,sadness]"


def trained(cache: str, *overrides: str) -> Any:
    return emotion.train(*overrides, f"cache_dir={cache}", f"hydra.run.dir={tempfile.mkdtemp(dir=cache)}")


def compare_ridge(predictions: Path, names: list[str]) -> np.ndarray:
    """The CCC of openSMILE's ComParE features with ridge regression, on a run's own folds."""
    import opensmile
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    table = pandas.read_csv(predictions)
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    features = np.stack([smile(decode(Path(path), 16000), 16000).ravel() for path in table["path"]]).astype(float)
    peer = make_pipeline(StandardScaler(), RidgeCV(np.logspace(1, 6, 11), alpha_per_target=True))
    truth = table[names].to_numpy()
    return concordance(truth, cross_val_predict(peer, features, truth, cv=PredefinedSplit(table["fold"])))


def ratings(cache: str) -> Iterator[Row]:
    for title, choice in (("the default", ()), ("whisper-base", WHISPER)):
        run = trained(cache, *data("emotale"), "target=ratings", *choice)
        scores = run.metrics["ccc"]
        peer = () if choice else compare_ridge(run.folder / "predictions.csv", list(scores))
        shown = (", ".join(f"{score:.3f}" for score in each) for each in (scores.values(), peer))
        yield Row(f"EmoTale, {title}: CCC of {', '.join(scores)}", *shown)


def adapting(cache: str) -> Iterator[Row]:
    scores = []
    for name in CORPORA:
        both = [trained(cache, *data(name), f"adapt={adapt}").metrics for adapt in ("none", "speakers")]
        scores.append([each["uar"] for each in both])
        errors = ", ".join(f"{each['calibration_error']:.3f}" for each in both)
        yield Row(f"{name}, plain and adapted: UAR; calibration error", f"{percents(scores[-1])}; {errors}")
    yield Row("Mean UAR, plain and adapted", percents(map(mean, zip(*scores, strict=True))))


def unheard_corpora(cache: str) -> Iterator[Row]:
    everything = f"data=[{','.join(CORPORA)}]", f"data.path={corpus(CORPORA[0]).parent}", COMMON_CLASSES
    for title, choice in (("the default", ()), ("whisper-base without copies", (*WHISPER, "augment=none"))):
        run = trained(cache, *everything, "protocol=corpora", *choice)
        table = pandas.read_csv(run.folder / "predictions.csv")
        recalls = (table["label"] == table["predicted"]).groupby([table["corpus"], table["label"]]).mean()
        scores = recalls.groupby("corpus").mean()[list(CORPORA)]
        yield Row(f"One corpus left out, {title}: UAR on {', '.join(CORPORA)}", percents(scores))
        yield Row(
            "Their mean; calibration error", f"{percents([scores.mean()])}; {run.metrics['calibration_error']:.3f}"
        )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        for part in (ratings, adapting, unheard_corpora):
            yield from part(cache)


if __name__ == "__main__":
    for row in globals()[sys.argv[1]](sys.argv[2]):
        print(row, flush=True)
