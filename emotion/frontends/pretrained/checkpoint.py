"""Finds an encoder's checkpoint on the hub or in a folder, reads it and pins it. Nothing in it is executed."""

import hashlib
import json
import logging
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from emotion.errors import InputError, require

CONFIG = "config.json"
#: Ends the name of a file that lists the shards of the weights.
INDEX = ".index.json"
SAFETENSORS = ("model.safetensors", f"model.safetensors{INDEX}")
PYTORCH = ("pytorch_model.bin", f"pytorch_model.bin{INDEX}")
#: Begins the revision of a folder. That of a hub repository is a commit.
DIGEST = "sha256:"
COMMIT = re.compile("[0-9a-f]{40}")
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class Family:
    """The checkpoints that one front end takes."""

    #: How the names begin of the only repositories that a model file can have downloaded.
    official: tuple[str, ...]
    #: The files that may hold the weights, in order of preference.
    weights: tuple[str, ...]
    #: The same for the settings of the preprocessing, if the front end reads them.
    preprocessing: tuple[str, ...] = ()


class Checkpoint:
    """A folder, or a commit on the hub whose files are downloaded as they are read."""

    def __init__(self, family: Family, name: str, revision: str | None) -> None:
        self.family, self.revision = family, revision
        folder = Path(os.path.expanduser(name))  # noqa: PTH111  # pathlib raises where no such user exists.
        self.on_hub = not (revision.startswith(DIGEST) if revision else folder.is_dir())
        #: The hub name or the absolute folder. With the result of `pin`, it finds these same weights again.
        self.name = name if self.on_hub else str(folder.resolve())
        if self.on_hub:
            require(not folder.is_absolute() or folder.is_dir(), f"There is no folder {folder} with an encoder.")
            require(
                not folder.is_absolute(),
                f"The folder {folder} has no revision '{revision}'. Leave frontend.revision out.",
            )
            config = self._download(CONFIG)
            if config is None:
                raise InputError(f"'{name}' has no {CONFIG}, so it is not a model in the format of transformers.")
            self.folder, self.revision = config.parent, config.parent.name
        else:
            self.folder = Path(self.name)
            require(
                self.folder.is_dir(),
                f"The model's encoder was in {self.folder}, which is gone. Put it back, or link to it.",
            )

    def config(self) -> dict[str, Any]:
        return _read_json(self._fetch([CONFIG]), self.name)

    def preprocessing(self) -> dict[str, Any]:
        """The feature extractor's settings. A folder may lack them."""
        if not (self.on_hub or _first(self.folder, self.family.preprocessing)):
            return {}
        settings = _read_json(self._fetch(self.family.preprocessing), self.name)
        # A processor saves them under one of these keys.
        nested = settings.get("feature_extractor", settings.get("audio_processor"))
        return nested if isinstance(nested, dict) else settings

    def weights(self) -> dict[str, Tensor]:
        if self.on_hub and not _first(self.folder, self.family.weights):
            print(f"Downloading the encoder {self.name}. This happens once.", file=sys.stderr)
        shards = (self._fetch([file]) for file in _shards(self._fetch(self.family.weights), self.name))
        return {key: tensor for shard in shards for key, tensor in self._read_tensors(shard).items()}

    def pin(self, description: str, weights: Mapping[str, Tensor]) -> str:
        """The commit, or for a folder a digest of what the front end takes from it."""
        if self.on_hub:
            return self.folder.name
        digest = hashlib.sha256(description.encode())
        for key in sorted(weights):
            digest.update(weights[key].flatten().view(torch.uint8).numpy().data)
        found = DIGEST + digest.hexdigest()
        require(
            self.revision in (None, found),
            f"The encoder in {self.folder} has changed since the model was trained. Restore it, or train again.",
        )
        return found

    def _fetch(self, choices: Sequence[str]) -> Path:
        """The first of these files that is on this machine, or else the first that the hub has."""
        path = _first(self.folder, choices)
        if path is None and self.on_hub:
            path = next(filter(None, map(self._download, choices)), None)
        if path is None:
            raise InputError(f"'{self.name}' has no {' or '.join(choices)}.")
        return path

    def _download(self, file: str) -> Path | None:
        """Download a file. None if the repository has no such file."""
        from huggingface_hub import errors, hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            raise InputError(self._how_to_get()) from error
        except errors.RevisionNotFoundError as error:
            raise InputError(f"The encoder '{self.name}' has no revision '{self.revision}'.") from error
        except errors.EntryNotFoundError:
            return None
        except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
            raise InputError(
                f"'{self.name}' is neither a folder nor a model that you may read on the Hugging Face hub."
            ) from error
        # The second is how the hub's Xet downloader fails.
        except (errors.HTTPError, RuntimeError) as error:
            raise InputError(
                f"The download of the encoder '{self.name}' failed ({error}). Check the connection, and try again."
            ) from error

    def _how_to_get(self) -> str:
        """What to do without the hub. An encoder with a commit, as in a model file, cannot be swapped for a folder."""
        from huggingface_hub import constants

        opening = f"The encoder '{self.name}' is not on this machine, and "
        if constants.HF_HUB_OFFLINE:
            opening += "HF_HUB_OFFLINE forbids its download. Run once with a connection and without that variable"
        else:
            opening += "the Hugging Face hub cannot be reached or does not offer it. Check the name and the connection"
        if self.revision and COMMIT.fullmatch(self.revision):
            folder = f"models--{self.name.replace('/', '--')}"
            return f"{opening}, or copy {folder} into {constants.HF_HUB_CACHE} from a machine that has used it."
        return f"{opening}, or give frontend.name a folder that holds {CONFIG} and {self.family.weights[0]}."

    def _read_tensors(self, path: Path) -> dict[str, Tensor]:
        if path.suffix == ".bin" and PYTORCH[0] in self.family.weights:
            return _read_pickled_tensors(path, self.name)
        try:
            return load_file(path)
        except SafetensorError as error:
            raise InputError(f"The {path.name} of '{self.name}' is damaged ({error}).") from error


def require_no_unasked_download(family: Family, name: str, revision: str | None) -> None:
    """Refuse a model file's encoder unless it is pinned, and either official or already on this machine."""
    if revision and revision.startswith(DIGEST):
        return
    require(revision and COMMIT.fullmatch(revision), "Its encoder is not pinned to a commit.")
    require(HUB_NAME.fullmatch(name), f"Its encoder {name!r} is not a name on the Hugging Face hub.")
    patterns = ["*.json", *(file.replace(".", "*.") for file in family.weights if not file.endswith(INDEX))]
    includes = " ".join(f'--include "{pattern}"' for pattern in patterns)
    require(
        name.startswith(family.official) or _is_cached(family, name, revision),
        f"Its encoder '{name}' is not on this machine, and only {'*, '.join(family.official)}* can be downloaded "
        f"unasked. If you trust it, run: hf download {name} {includes} --revision {revision}",
    )


def _is_cached(family: Family, name: str, commit: str | None) -> bool:
    """Whether the hub's cache has every file that a `Checkpoint` would read."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, CONFIG, revision=commit)
    if not isinstance(config, str):
        return False
    folder = Path(config).parent
    weights = _first(folder, family.weights)
    if weights is None or (family.preprocessing and not _first(folder, family.preprocessing)):
        return False
    return all((folder / file).is_file() for file in _shards(weights, name))


def _first(folder: Path, choices: Sequence[str]) -> Path | None:
    return next((folder / file for file in choices if (folder / file).is_file()), None)


def _shards(weights: Path, name: str) -> list[str]:
    """The names of the files that an index lists, or that of the one file of weights."""
    if not weights.name.endswith(INDEX):
        return [weights.name]
    listed = _read_json(weights, name).get("weight_map")
    files = sorted(set(map(str, listed.values()))) if isinstance(listed, dict) else []
    require(
        files and all(Path(file).name == file for file in files),
        f"The {weights.name} of '{name}' does not list files that lie beside it.",
    )
    return files


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError) as error:
        raise InputError(f"The {path.name} of '{name}' is damaged ({error}).") from error


def _read_pickled_tensors(path: Path, name: str) -> dict[str, Tensor]:
    """Read a `.bin` file. With `weights_only`, torch builds tensors and plain containers, and calls nothing else."""
    refusal = f"The {path.name} of '{name}' is damaged, or holds more than tensors and so is not safe to open."
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(refusal) from error
    require(isinstance(tensors, dict) and all(isinstance(each, Tensor) for each in tensors.values()), refusal)
    return tensors
