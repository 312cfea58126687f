"""Clustering without labels, and sequences that are not speech audio."""

from collections.abc import Iterator

from benchmarks.harness import Row, corpus, data, percents, train

SEEDS = [f"seed={seed}" for seed in range(3)]


def run() -> Iterator[Row]:
    found = [train(*data("emodb"), "clusters=7", seed, verb="cluster")[0]["nmi"] for seed in SEEDS]
    yield Row("EmoDB, 7 clusters: NMI with emotion, seeds 0–2", ", ".join(f"{nmi:.3f}" for nmi in found))
    vowels = "data=table", f"data.path={corpus('japanese_vowels')}/manifest.csv", "frontend=precomputed"
    scores = [train(*vowels, "protocol=given", seed)[0]["accuracy"] for seed in SEEDS]
    yield Row("Japanese Vowels, standard split: accuracy, seeds 0–2", percents(scores))
