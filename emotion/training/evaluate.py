"""`emotion evaluate`: a saved model's score on another corpus."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from emotion.data.sources import load_manifest
from emotion.errors import listing, require
from emotion.inference.model_file import load_model
from emotion.training import ranks
from emotion.training.datamodule import Feed
from emotion.training.encoding import encoded_corpus
from emotion.training.run import Run, write_results
from emotion.training.run_folder import RunFolder
from emotion.training.scoring import gather_evidence
from emotion.training.settings import EvaluateSettings
from emotion.training.trainers import chosen_device

#: From this share on, unfamiliar audio earns a note. A few clips of any corpus are.
UNFAMILIAR_SHARE = 0.2


def evaluate(settings: EvaluateSettings, folder: RunFolder) -> Run | None:
    device = chosen_device(settings.trainer)
    saved = load_model(Path(settings.model_path))
    pipeline = saved.pipeline
    manifest = load_manifest(settings.data, settings.cache_folder, sequences=not pipeline.takes_audio)
    shared = [label for label in pipeline.labels if label in manifest.labels]
    require(
        len(shared) > 1,
        f"The model and the data share fewer than two labels. The model has {listing(pipeline.labels)}; the data "
        f"have {listing(manifest.labels) or 'none'}. Line them up with data.merge.",
    )
    notes = [
        f"Left out, since only {owner} them: {listing(unshared, most=50)}."
        for owner, labels in (("the model knows", pipeline.labels), ("the data have", manifest.labels))
        if (unshared := [label for label in labels if label not in shared])
    ]
    if saved.synthetic:
        notes.append("The model was trained on synthetic data.")
    manifest = replace(manifest, utterances=tuple(each for each in manifest.utterances if each.label in shared))

    with encoded_corpus(manifest, pipeline, settings, Feed(lengths=saved.lengths, speech=saved.speech)) as corpus:
        if not ranks.leading():
            return None
        folder.begin(corpus.manifest, corpus.digests, Path(settings.model_path).read_bytes())
        everything = np.arange(len(corpus.digests))
        heard = saved.heard(corpus.audit.usable_clips())
        if not heard:
            notes.append(saved.unheard_note)
        evidence = gather_evidence(pipeline.model, pipeline.familiarity, corpus.examples(everything), device)
        judged = evidence.judged(pipeline.familiarity, pipeline.temperature.item())
        judged = judged._replace(logits=judged.logits[:, [pipeline.labels.index(label) for label in shared]])
        if (share := judged.flags.count(False) / len(everything)) >= UNFAMILIAR_SHARE:
            notes.append(f"{share:.0%} of this audio is unlike what the model learned from. Train on audio like it.")
        metrics = write_results(
            folder,
            corpus,
            tested=[everything],
            probabilities=judged.probabilities,
            familiar=judged.flags,
            curves={},
            labels=shared,
            vectors=corpus.summaries,
            protocol="a saved model",
            shares_speakers=True if heard else None,
            is_test=not heard,
            heard=heard,
            notes=[*notes, *corpus.notes()],
            validation_uar=None,
        )
    folder.finish(metrics)
    return Run(folder.path, metrics)
