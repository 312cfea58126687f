"""`emotion evaluate`: a saved model's score on another corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from emotion.data.label_checks import twin_labels
from emotion.data.sources import load_manifest
from emotion.data.spelling import uniform
from emotion.errors import listing, require
from emotion.evaluation.grouping import chosen_columns
from emotion.inference.model_file import load_model
from emotion.inference.ready import model_path
from emotion.training.encoding import Preprocessing
from emotion.training.scoring import score_examples
from emotion.workflows.run import Job
from emotion.workflows.settings import EvaluateSettings

#: From this share on, unfamiliar audio earns a note. A few clips of any corpus are.
UNFAMILIAR_SHARE = 0.2
LINE_UP = "Line them up with data.merge."


def evaluate(settings: EvaluateSettings, job: Job) -> dict[str, Any] | None:
    saved = load_model(Path(settings.model_path))
    # Nothing learns here, so a fine-tuned encoder's output can be cached.
    pipeline = saved.pipeline.requires_grad_(False)
    target = pipeline.target
    manifest = load_manifest(
        settings.data,
        settings.cache_folder,
        sequences=not pipeline.takes_audio,
        ratings=target.regression,
        usual_ratings=tuple(pipeline.labels) if target.regression else (),
    )
    spelt = {uniform(name): name for name in pipeline.labels}
    manifest = replace(manifest, ratings=tuple(spelt.get(uniform(name), name) for name in manifest.ratings))
    by = chosen_columns(manifest.utterances, settings.report.by)
    names = target.names_in(manifest)
    shared = [name for name in pipeline.labels if name in names]
    merge = "" if target.regression else _merge_of_twins(names, pipeline.labels)
    require(
        len(shared) >= target.fewest_names,
        f"The model and the data share {'no ratings' if target.regression else 'fewer than two labels'}. The model has "
        f"{listing(pipeline.labels)}; the data have {listing(names) or 'none'}. "
        + ("Give the table's columns those names." if target.regression else merge or LINE_UP),
    )
    reference = saved.typical_frame
    require(settings.adapt == "none" or reference is not None, "For adapt=speakers, train this older model again.")
    notes = [
        f"Left out, since only {owner} them: {listing(unshared, most=50)}."
        for owner, labels in (("the model knows", pipeline.labels), ("the data have", names))
        if (unshared := [label for label in labels if label not in shared])
    ]
    if merge:
        notes.append(merge)
    if saved.synthetic:
        notes.append("The model was trained on synthetic data.")
    if not target.regression:
        manifest = replace(manifest, utterances=tuple(each for each in manifest.utterances if each.label in shared))

    with job.encoded(manifest, pipeline, settings, Preprocessing(lengths=saved.lengths, speech=saved.speech)) as data:
        if not job.leading:
            return None
        corpus = data.corpus
        job.folder.begin(corpus.manifest, corpus.digests, model_path(settings.model_path).read_bytes())
        if settings.adapt == "speakers" and reference is not None:
            corpus.adapt(reference.numpy())
        everything = corpus.everything
        heard = saved.heard(corpus.audit.usable_clips())
        if not heard:
            notes.append(saved.unheard_note)
        raw = score_examples(pipeline, corpus.examples(everything), job.device).raw_predictions(pipeline)
        raw = raw._replace(logits=raw.logits[:, [pipeline.labels.index(label) for label in shared]])
        if (share := raw.flags.count(False) / len(everything)) >= UNFAMILIAR_SHARE:
            notes.append(f"{share:.0%} of this audio is unlike what the model learned from. Train on audio like it.")
        return job.write_results(
            corpus,
            tested=[everything],
            answers=target.answers(torch.from_numpy(raw.logits)).numpy(),
            familiar=raw.flags,
            curves={},
            labels=shared,
            scaled=True,
            by=by,
            protocol="a saved model",
            shares_speakers=True if heard else None,
            is_test=not heard,
            heard=heard,
            notes=[*notes, *corpus.notes(), *job.unused(["prepare.level", "prepare.voiced_parts"])],
            adapted=settings.adapt == "speakers",
            **{f"validation_{target.score_name}": None},
        )


def _merge_of_twins(labels: Sequence[str], known: Sequence[str]) -> str:
    """Advice for the data's labels that the model knows in another form, as `angry` and `anger`. Empty with none."""
    twins = twin_labels(sorted({*labels, *known}))
    own = {twins.get(label, label): label for label in known}
    pairs = [
        f"{label}:{match}" for label in labels if label not in known and (match := own.get(twins.get(label, label)))
    ]
    return f"Match the model's spelling with 'data.merge=[{','.join(pairs)}]'." if pairs else ""
