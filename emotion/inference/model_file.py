"""The model file: a pipeline's weights as safetensors, and its settings as JSON in the header."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from emotion import __version__
from emotion.errors import InputError, require
from emotion.files import write_atomically
from emotion.pipeline.pipeline import Pipeline

FORMAT = 1
HEADER_KEY = "emotion"
DIGESTS_KEY = "training_digests"


@dataclass(frozen=True)
class SavedModel:
    pipeline: Pipeline
    #: The digests of the audio that it was trained on, by which a later test tells whether it is one.
    training_digests: frozenset[str]
    synthetic: bool


def save_model(path: Path, model: SavedModel) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.pipeline.state_dict().items()}
    digests = bytes.fromhex("".join(sorted(model.training_digests)))
    tensors[DIGESTS_KEY] = torch.from_numpy(np.frombuffer(digests, np.uint8).reshape(-1, 8).copy())
    header = {
        "format": FORMAT,
        "version": __version__,
        "synthetic": model.synthetic,
        "pipeline": model.pipeline.settings,
    }
    write_atomically(path, save(tensors, {HEADER_KEY: json.dumps(header)}))


def load_model(path: Path) -> SavedModel:
    require(path.is_file(), f"There is no model file at {path}.")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            require(HEADER_KEY in metadata, f"{path} holds tensors, but it is not an emotion model.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        header = json.loads(metadata[HEADER_KEY])
        require(
            header["format"] <= FORMAT,
            f"{path} has format {header['format']}, from a newer version of emotion. Upgrade to open it.",
        )
        digests = frozenset(row.tobytes().hex() for row in tensors.pop(DIGESTS_KEY).numpy())
        pipeline = Pipeline(**header["pipeline"])
        pipeline.load_state_dict(tensors)
        return SavedModel(pipeline.eval(), digests, header["synthetic"])
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not an emotion model ({error}).") from error
