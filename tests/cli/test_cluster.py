import csv
import json
import shutil

import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score

from emotion.models.meslin.clustering import held_out_likelihoods, remove_speaker_means


@pytest.fixture
def cluster(command, cache_dir, tmp_path):
    def run(path, *overrides):
        words = "data=folder", f"data.path={path}", f"cache_dir={cache_dir}", "hydra.run.dir=run", *overrides
        done = command("cluster", *words)
        assert done.status == 0, done.err
        with (tmp_path / "run/clusters.csv").open(newline="") as file:
            return json.loads((tmp_path / "run/metrics.json").read_text()), list(csv.DictReader(file))

    return run


def test_clusters_follow_emotions_more_than_speakers(cluster, voices, tmp_path):
    metrics, rows = cluster(voices, "clusters=4")
    found, labels, speakers = ([row[column] for row in rows] for column in ("cluster", "label", "speaker"))
    assert metrics["nmi"] == pytest.approx(normalized_mutual_info_score(labels, found))
    assert metrics["nmi"] > 0.2 + normalized_mutual_info_score(speakers, found)
    by_path = {row["path"]: int(row["cluster"]) for row in rows}
    assert all(by_path[file["path"]] == group["cluster"] for group in metrics["groups"] for file in group["typical"])
    assert "Clusters by label" in (tmp_path / "run/report.html").read_text()


def test_it_needs_neither_labels_nor_a_number(cluster, voices, tmp_path):
    (tmp_path / "flat").mkdir()
    for number, path in enumerate(voices.rglob("*.wav")):
        shutil.copy(path, tmp_path / "flat" / f"{number}.wav")
    metrics, rows = cluster(tmp_path / "flat", "most_clusters=4")
    assert metrics["nmi"] is None
    assert len(rows) == 36
    assert str(metrics["clusters"]) == max(metrics["held_out_likelihood"], key=metrics["held_out_likelihood"].get)


def test_held_out_likelihood_finds_the_number_of_blobs():
    generator = torch.Generator().manual_seed(0)
    points = 12 * torch.randn(3, 6, generator=generator).repeat(60, 1) + torch.randn(180, 6, generator=generator)
    likelihoods = held_out_likelihoods(points, torch.arange(180) // 18, 6, seed=0)
    assert max(likelihoods, key=likelihoods.get) == 3


def test_a_lone_utterance_is_not_erased_as_its_speaker_s_mean():
    embeddings = torch.tensor([[1.0], [2], [3], [10]])
    remove_speaker_means(embeddings, torch.tensor([0, 0, 0, 1]))
    assert embeddings.flatten().tolist() == [-1, 0, 1, 6]
