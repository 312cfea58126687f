"""A pipeline as one ONNX file, from a waveform of any length to probabilities or ratings."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn

from emotion import __version__
from emotion.data.voice import Voice, speak
from emotion.errors import require
from emotion.files import write_atomically
from emotion.frontends import FRONT_ENDS
from emotion.inference.model_file import SavedModel
from emotion.inference.onnx_forms import replace_lstms
from emotion.inference.speech import onnx_runtime
from emotion.models import MODELS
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
    """[1, samples] -> [1, classes or ratings]."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline

    def forward(self, waveform: Tensor) -> Tensor:
        return self.pipeline(waveform, torch.full((1,), waveform.shape[1]))


def export(saved: SavedModel, path: Path) -> float:
    """Write the file if ONNX Runtime agrees with PyTorch on it, and return their largest difference."""
    require_exportable(saved.pipeline.settings)
    clip = OneClip(saved.pipeline).eval()
    model = _trace(copy.deepcopy(clip))
    facts = {
        "labels": json.dumps(saved.pipeline.labels),
        "sample_rate": str(saved.pipeline.frontend.sample_rate),
        "shortest_samples": str(saved.pipeline.frontend.shortest),
        "longest_seconds": str(saved.lengths.whole),
        "synthetic": json.dumps(saved.synthetic),
        "emotion_version": __version__,
    }
    onnx.helper.set_model_props(model, facts)
    content = model.SerializeToString()
    difference = _largest_difference(content, clip)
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
        not settings["voiced_parts"],
        "A model on voiced parts cannot be exported, as the search for them has no ONNX form. "
        "Train it with prepare.voiced_parts=false.",
    )


def _trace(clip: OneClip) -> onnx.ModelProto:
    replace_lstms(clip)
    example = torch.zeros(1, TRACED_SECONDS * clip.pipeline.frontend.sample_rate)
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            clip,
            (example,),
            dynamo=True,
            dynamic_shapes=({1: "samples"},),
            output_names=[clip.pipeline.target.answer_name],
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


@torch.inference_mode()
def _largest_difference(content: bytes, clip: OneClip) -> float:
    session = onnx_runtime().InferenceSession(content, providers=["CPUExecutionProvider"])
    rate = clip.pipeline.frontend.sample_rate
    differences = []
    for seconds, voice in CHECKS.items():
        waveform = speak(voice, seconds, sample_rate=rate)[None]
        (answers,) = session.run(None, {"waveform": waveform})
        differences.append(answers - clip(torch.from_numpy(waveform)).numpy())
    # Ratings may be on any scale.
    ends = clip.pipeline.target.standardised(torch.tensor([[0.0], [1.0]])).numpy()
    return float(np.abs(np.array(differences) * (ends[1] - ends[0])).max())


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's warnings are meant for those who write the modules."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
