"""`emotion cluster`: groups of utterances, found without their labels."""

from typing import Any

import torch

from emotion.errors import require
from emotion.models.meslin.clustering import (
    fit_mixture,
    held_out_likelihoods,
    principal_components,
    remove_speaker_means,
)
from emotion.reporting.clusters import Clusters
from emotion.training.encoding import Preprocessing
from emotion.workflows.building import build_manifest, build_pipeline
from emotion.workflows.run import Job
from emotion.workflows.settings import ClusterSettings


def cluster(settings: ClusterSettings, job: Job) -> dict[str, Any] | None:
    manifest, folder = build_manifest(settings), job.folder
    pipeline = build_pipeline(settings, manifest)
    require(not pipeline.frontend.learns_by_gradients, "Clustering trains no encoder. Set frontend.trainable_layers=0.")
    with job.encoded(manifest, pipeline, settings, Preprocessing()) as data:
        if not job.leading:
            return None
        corpus, needed = data.corpus, max(settings.clusters or 0, 3)
        require(
            len(corpus.digests) >= needed, f"Clustering needs at least {needed} utterances, not {len(corpus.digests)}."
        )
        folder.begin(corpus.manifest, corpus.digests)
        embeddings = torch.from_numpy(job.vectors(corpus, corpus.everything))

    head = [f"model.{name}" for name in settings.model if name not in pipeline.model.encoder_settings]
    speakers, notes = (
        torch.from_numpy(corpus.columns.speakers),
        [*corpus.notes(), *job.unused([*pipeline.idle_settings(), *head])],
    )
    if settings.remove_speaker_means:
        remove_speaker_means(embeddings, speakers)
        if not manifest.speakers:
            notes.append(f"The data name no speakers, so the clusters may be voices, not emotions. {manifest.advice}")
    points = principal_components(embeddings, settings.components, settings.seed)
    count, likelihoods = settings.clusters, {}
    if count is None:
        likelihoods = held_out_likelihoods(points, speakers, settings.most_clusters, settings.seed)
        count = max(likelihoods, key=likelihoods.__getitem__)
    scores = fit_mixture(points, count, settings.seed).kernel_scores(points)[:, 0]

    clusters = Clusters.ranked(corpus.manifest.utterances, scores.double().numpy(), points.numpy())
    metrics = clusters.metrics() | job.describe(corpus) | {"held_out_likelihood": likelihoods, "notes": notes}
    clusters.write_csv(folder.path / "clusters.csv")
    clusters.write_report(folder.path / "report.html", metrics, folder.record, embeddings.numpy())
    return metrics
