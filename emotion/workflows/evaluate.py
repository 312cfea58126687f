"""`emotion evaluate`: a saved model's score on another corpus."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.data.sources import load_manifest
from emotion.errors import listing, require
from emotion.inference.model_file import load_model
from emotion.training.encoding import Feed
from emotion.training.scoring import gather_evidence
from emotion.workflows.run import Job
from emotion.workflows.settings import EvaluateSettings

#: From this share on, unfamiliar audio earns a note. A few clips of any corpus are.
UNFAMILIAR_SHARE = 0.2


def evaluate(settings: EvaluateSettings, job: Job) -> dict[str, Any] | None:
    saved = load_model(Path(settings.model_path))
    # Nothing learns here, so a fine-tuned encoder's output can be cached.
    pipeline = saved.pipeline.requires_grad_(False)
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

    with job.encoded(manifest, pipeline, settings, Feed(lengths=saved.lengths, speech=saved.speech)) as data:
        if not job.leading:
            return None
        corpus = data.corpus
        job.folder.begin(corpus.manifest, corpus.digests, Path(settings.model_path).read_bytes())
        everything = corpus.everything
        heard = saved.heard(corpus.audit.usable_clips())
        if not heard:
            notes.append(saved.unheard_note)
        judged = gather_evidence(pipeline, corpus.examples(everything), job.device).judged(pipeline.familiarity)
        judged = judged._replace(logits=judged.logits[:, [pipeline.labels.index(label) for label in shared]])
        if (share := judged.flags.count(False) / len(everything)) >= UNFAMILIAR_SHARE:
            notes.append(f"{share:.0%} of this audio is unlike what the model learned from. Train on audio like it.")
        return job.write_results(
            corpus,
            tested=[everything],
            probabilities=judged.probabilities,
            familiar=judged.flags,
            curves={},
            labels=shared,
            scaled=True,
            protocol="a saved model",
            shares_speakers=True if heard else None,
            is_test=not heard,
            heard=heard,
            notes=[*notes, *corpus.notes(), *job.unused(["prepare.level", "prepare.voiced_parts"])],
            validation_uar=None,
        )
