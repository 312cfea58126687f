"""A pipeline as one ONNX file, from a waveform of any length to probabilities or ratings."""

import copy
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn

from emotion.data.voice import Voice, speak
from emotion.errors import require
from emotion.files import write_atomically
from emotion.frontends import FRONT_ENDS
from emotion.inference.model_file import SavedModel
from emotion.inference.onnx_backend import INNER_VALUES, OnnxBackend
from emotion.inference.onnx_file import LARGEST_FILE, ModelInfo, file_content, parsed
from emotion.inference.onnx_forms import replace_lstms
from emotion.inference.torch_backend import TorchBackend
from emotion.models import MODELS
from emotion.pipeline.level import TrimAndLevel
from emotion.pipeline.pipeline import Pipeline

#: The most by which a probability, or a rating in standard deviations, may differ between ONNX Runtime and PyTorch.
TOLERANCE = 1e-3
TRACED_SECONDS = 2
#: The check's clips, by their seconds: shorter and longer than the traced one.
CHECKS = {
    0.31: Voice(),
    0.87: Voice(pitch=240, level=0.02, formant_scale=1.15),
    3.003: Voice(pitch=190, pitch_range=4, brightness=1200, level=0.8),
    9.1: Voice(pitch=100, tempo=3, breath=0.4),
}


class OneClip(nn.Module):
    """[1, samples] -> the answer [1, classes or ratings], and then the `INNER_VALUES`."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline

    def forward(self, waveform: Tensor) -> tuple[Tensor, ...]:
        found = self.pipeline.infer(waveform, torch.full((1,), waveform.shape[1]))
        # Ratings are their own answers, and one value cannot have two names.
        answers = self.pipeline.target.answers(found.outputs).clone()
        return answers, found.outputs, found.familiar, found.seconds, found.embeddings, found.scores


class OneTrimmed(TrimAndLevel):
    def forward(self, waveform: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        return super().forward(waveform, torch.full((1,), waveform.shape[1]))


def export(saved: SavedModel, path: Path) -> float:
    """Write the file if ONNX Runtime agrees with PyTorch on it, and return their largest difference."""
    require_exportable(saved.pipeline.settings)
    size = sum(tensor.nbytes for tensor in (*saved.pipeline.parameters(), *saved.pipeline.buffers()))
    require(
        size < 0.98 * LARGEST_FILE,
        f"This model's weights take {size / 1e9:.1f} GB, more than an ONNX file holds. Train on lower frontend.layers.",
    )
    reference = TorchBackend(saved.pipeline.eval())
    content = file_content(_model(saved.pipeline), _trimmer(reference.sample_rate), _model_info(saved, reference))
    difference = _largest_difference(OnnxBackend(parsed(memoryview(content), path), path), reference)
    require(
        difference <= TOLERANCE,
        f"ONNX Runtime's {saved.pipeline.target.answer_name} differ from PyTorch's by {difference:.2g}, and the limit "
        f"is {TOLERANCE:g}. Nothing was written.",
    )
    write_atomically(path, content)
    return difference


def require_exportable(settings: Mapping[str, Any]) -> None:
    frontend, model = settings["frontend"]["kind"], settings["model"]["kind"]
    require(
        getattr(FRONT_ENDS.factory(frontend), "exportable", False),
        f"A model on the front end '{frontend}' cannot be exported, as that has no ONNX form. The default one has.",
    )
    require(
        getattr(MODELS.factory(model), "exportable", False),
        f"The model '{model}' cannot be exported, as it has no ONNX form. The default one has.",
    )
    require(
        settings["frontend"].get("precision", "float32") == "float32",
        "A model in bfloat16 cannot be exported, as ONNX Runtime lacks that on the CPU. "
        "Train it with frontend.precision=float32.",
    )
    require(
        not settings["voiced_parts"],
        "A model on voiced parts cannot be exported, as the search for them has no ONNX form. "
        "Train it with prepare.voiced_parts=false.",
    )


def _model_info(saved: SavedModel, backend: TorchBackend) -> ModelInfo:
    return ModelInfo(
        labels=backend.labels,
        sample_rate=backend.sample_rate,
        shortest_samples=backend.shortest,
        longest_seconds=saved.lengths.whole,
        piece_seconds=saved.lengths.piece,
        ranges=[*backend.ranges.values()] if backend.ranges else None,
        neutral_scores=backend.neutral_scores,
        speech_test=saved.speech,
        synthetic=saved.synthetic,
    )


def _model(pipeline: Pipeline) -> bytes:
    # The copy shares the front end, which may be large.
    clip = OneClip(copy.deepcopy(pipeline, {id(pipeline.frontend): pipeline.frontend}))
    replace_lstms(clip.pipeline.model)
    model = _trace(clip, pipeline.frontend.sample_rate, [pipeline.target.answer_name, *INNER_VALUES])
    model.graph.value_info.extend(model.graph.output[1:])
    del model.graph.output[1:]
    return model.SerializeToString()


@cache
def _trimmer(sample_rate: int) -> bytes:
    return _trace(OneTrimmed(sample_rate), sample_rate, ["trimmed", "length"]).SerializeToString()


def _trace(module: nn.Module, sample_rate: int, outputs: Sequence[str]) -> onnx.ModelProto:
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (torch.zeros(1, TRACED_SECONDS * sample_rate),),
            dynamo=True,
            dynamic_shapes=({1: "samples"},),
            output_names=outputs,
            # Its rewrite rules mistake a floor such as + 1e-10 for + 0, and remove it. The safe passes follow.
            optimize=False,
            verbose=False,
        )
        assert program is not None
        optimizer.inline(program.model)
        optimizer.fold_constants(program.model, onnx_shape_inference=True)
        optimizer.remove_unused_nodes(program.model)
    # The exporter notes on each node the stack trace that made it, with this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def _largest_difference(exported: OnnxBackend, reference: TorchBackend) -> float:
    clips = [speak(voice, seconds, sample_rate=reference.sample_rate) for seconds, voice in CHECKS.items()]
    ours, theirs = (backend.inference_function(None)(clips)[0] for backend in (exported, reference))
    if not reference.regression:
        return float(np.abs(ours.probabilities - theirs.probabilities).max())
    # Ratings may be on any scale.
    scores = reference.pipeline.target.standardised(torch.from_numpy(np.stack([ours.logits, theirs.logits])))
    return float(scores.diff(dim=0).abs().max())


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's warnings, which are meant for those who write the modules."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
