"""`emotion cluster`: groups of utterances, found without their labels."""

import numpy as np
import torch

from emotion.errors import require
from emotion.evaluation.clusters import Clusters
from emotion.training import ranks
from emotion.training.building import build_manifest, build_pipeline
from emotion.training.clustering import fit_mixture, held_out_likelihoods, principal_components, remove_speaker_means
from emotion.training.encoding import encoded_corpus, scaled_for
from emotion.training.run import Run, describe
from emotion.training.run_folder import RunFolder
from emotion.training.settings import ClusterSettings


def cluster(settings: ClusterSettings, folder: RunFolder) -> Run | None:
    manifest = build_manifest(settings)
    pipeline = build_pipeline(settings, manifest, labels=["any"])
    with encoded_corpus(manifest, pipeline, settings) as corpus:
        if not ranks.leading():
            return None
        everything = np.arange(len(corpus.digests))
        needed = max(settings.clusters or 0, 3)
        require(len(everything) >= needed, f"Clustering needs at least {needed} utterances, not {len(everything)}.")
        folder.begin(corpus.manifest, corpus.digests)
        with scaled_for(everything, corpus, pipeline, settings) as scaled:
            codes = torch.from_numpy(scaled.summaries(everything))

    speakers, notes = torch.from_numpy(corpus.columns.speakers), corpus.notes()
    if settings.remove_speaker_means:
        remove_speaker_means(codes, speakers)
        if not manifest.speakers:
            notes.append(f"The data name no speakers, so the clusters may be voices, not emotions. {manifest.advice}")
    points = principal_components(codes, settings.components, settings.seed)
    count, likelihoods = settings.clusters, {}
    if count is None:
        likelihoods = held_out_likelihoods(points, speakers, settings.most_clusters, settings.seed)
        count = max(likelihoods, key=likelihoods.__getitem__)
    scores = fit_mixture(points, count, settings.seed).kernel_scores(points)[:, 0]

    clusters = Clusters.ranked(corpus.manifest.utterances, scores.double().numpy(), points.numpy())
    metrics = clusters.metrics() | describe(folder, corpus) | {"held_out_likelihood": likelihoods, "notes": notes}
    clusters.write_csv(folder.path / "clusters.csv")
    clusters.write_report(folder.path / "report.html", metrics, folder.record, codes.numpy())
    folder.finish(metrics)
    return Run(folder.path, metrics)
