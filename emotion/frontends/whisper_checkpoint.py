"""Finds a Whisper checkpoint on the hub or in a folder, and reads its encoder. Only JSON and safetensors are opened."""

import hashlib
import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from emotion.errors import InputError, require

CONFIG, WEIGHTS = "config.json", "model.safetensors"
#: Begins the revision of a folder. That of a hub repository is a commit.
DIGEST = "sha256:"
COMMIT = re.compile("[0-9a-f]{40}")
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
#: The only repositories that a model file can have downloaded.
OFFICIAL = "openai/whisper-"


@dataclass(frozen=True)
class Checkpoint:
    #: The hub name or the absolute folder. With the revision, it finds these same weights again.
    name: str
    revision: str
    layers: int
    heads: int
    #: The encoder's tensors, by their names within it.
    weights: dict[str, Tensor]


def open_checkpoint(name: str, revision: str | None) -> Checkpoint:
    folder = Path(os.path.expanduser(name))  # noqa: PTH111  # pathlib raises where no such user exists.
    if revision.startswith(DIGEST) if revision else folder.is_dir():
        return _from_folder(folder.resolve(), revision)
    require(not folder.is_absolute() or folder.is_dir(), f"There is no folder {folder} with a Whisper encoder.")
    require(not folder.is_absolute(), f"The folder {folder} has no revision '{revision}'. Leave frontend.revision out.")
    config = _download(name, CONFIG, revision)
    layers, heads = _read_config(config, name)
    commit = config.parent.name
    return Checkpoint(name, commit, layers, heads, _read_encoder(_download(name, WEIGHTS, commit), name))


def require_no_unasked_download(name: str, revision: str | None) -> None:
    """For the encoder that a model file names: it must be pinned, and be either OpenAI's or on this machine."""
    if revision and revision.startswith(DIGEST):
        return
    require(revision and COMMIT.fullmatch(revision), "Its Whisper encoder is not pinned to a commit.")
    require(HUB_NAME.fullmatch(name), f"Its Whisper encoder {name!r} is not a name on the Hugging Face hub.")
    cached = (_hub().try_to_load_from_cache(name, file, revision=revision) for file in (CONFIG, WEIGHTS))
    require(
        name.startswith(OFFICIAL) or all(isinstance(path, str) for path in cached),
        f"Its Whisper encoder '{name}' is not on this machine, and only {OFFICIAL}* is downloaded unasked. "
        f"If you trust it, run: hf download {name} {CONFIG} {WEIGHTS} --revision {revision}",
    )


def _from_folder(folder: Path, revision: str | None) -> Checkpoint:
    require(folder.is_dir(), f"The model's Whisper encoder was in {folder}, which is gone. Put it back, or link to it.")
    for file in (CONFIG, WEIGHTS):
        require((folder / file).is_file(), f"{folder} has no {file}. A Whisper folder holds {CONFIG} and {WEIGHTS}.")
    layers, heads = _read_config(folder / CONFIG, str(folder))
    weights = _read_encoder(folder / WEIGHTS, str(folder))
    digest = hashlib.sha256(f"{layers} {heads}".encode())
    for key in sorted(weights):
        digest.update(weights[key].flatten().view(torch.uint8).numpy().data)
    found = DIGEST + digest.hexdigest()
    require(
        revision in (None, found),
        f"The Whisper encoder in {folder} has changed since the model was trained. Restore it, or train again.",
    )
    return Checkpoint(str(folder), found, layers, heads, weights)


def _hub() -> ModuleType:
    try:
        import huggingface_hub
    except ImportError:
        raise InputError("frontend=whisper needs an extra. In the clone, run: pip install -e '.[whisper]'") from None
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    return huggingface_hub


def _download(name: str, file: str, revision: str | None) -> Path:
    hub = _hub()
    from huggingface_hub import errors

    try:
        return Path(hub.hf_hub_download(name, file, revision=revision))
    except errors.LocalEntryNotFoundError as error:
        raise InputError(
            f"The Whisper encoder '{name}' is not on this machine, and the Hugging Face hub cannot be reached or "
            f"does not offer it. Check the name and the connection, or give frontend.name a folder that holds "
            f"{CONFIG} and {WEIGHTS}."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"The Whisper encoder '{name}' has no revision '{revision}'.") from error
    except errors.EntryNotFoundError as error:
        raise InputError(f"'{name}' has no {file}. Only Whisper models with one {WEIGHTS} can be used.") from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise InputError(
            f"'{name}' is neither a folder nor a model that you may read on the Hugging Face hub, such as "
            "openai/whisper-small."
        ) from error


def _read_config(path: Path, name: str) -> tuple[int, int]:
    """The numbers of layers and of attention heads."""
    try:
        config = json.loads(path.read_bytes())
        kind = config["model_type"]
        sizes = (int(config["encoder_layers"]), int(config["encoder_attention_heads"])) if kind == "whisper" else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The {CONFIG} of '{name}' does not describe a Whisper model ({error!r}).") from error
    if sizes is None:
        raise InputError(f"'{name}' is a {kind} model, not a Whisper model.")
    return sizes


def _read_encoder(path: Path, name: str) -> dict[str, Tensor]:
    try:
        with safe_open(path, framework="pt") as file:
            keys = {key.removeprefix("model."): key for key in file.keys()}  # noqa: SIM118
            return {
                short.removeprefix("encoder."): file.get_tensor(key)
                for short, key in keys.items()
                if short.startswith("encoder.")
            }
    except SafetensorError as error:
        raise InputError(f"The {WEIGHTS} of '{name}' is damaged ({error}).") from error
