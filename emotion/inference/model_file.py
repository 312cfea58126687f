"""The model file: a pipeline's weights as safetensors, and its settings as JSON in the header."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from emotion import __version__
from emotion.data.copies import Sketch
from emotion.errors import InputError, require
from emotion.files import GIT_LFS_POINTER, write_atomically
from emotion.inference.lengths import Lengths
from emotion.inference.onnx_wire import is_exported
from emotion.inference.ready import model_path
from emotion.inference.restoring import RestoredPipeline
from emotion.pipeline.familiarity import Familiarity
from emotion.pipeline.pipeline import Pipeline
from emotion.targets import Classes

if TYPE_CHECKING:
    from emotion.data.reading import Clip

FORMAT = 2
HEADER_KEY, CHECKSUM_KEY = "emotion", "emotion_sha256"
DIGESTS_KEY = "training_digests"
SKETCH_PREFIX = "training_sketch."
TYPICAL_KEY = "typical_frame"
LARGEST_HEADER = 1_000_000

PICKLE_OR_ZIP = (b"\x80\x02", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")
AUDIO = (b"RIFF", b"fLaC", b"OggS", b"ID3")
#: How files begin that are given in a model's place by mistake.
OTHER_KINDS = {
    (GIT_LFS_POINTER,): "a Git LFS pointer: run `git lfs pull`",
    PICKLE_OR_ZIP: "a checkpoint or an archive: use the run's model.safetensors",
    AUDIO: "audio: the model comes first, then the recordings",
}


@dataclass(frozen=True)
class SavedModel:
    pipeline: Pipeline
    #: The digests of the audio that it was trained on, by which a later test tells whether it is one.
    training_digests: frozenset[str]
    synthetic: bool
    #: Whether that audio sounded like speech. If not, no speech test is put before the model.
    speech: bool = True
    lengths: Lengths = field(default_factory=Lengths)
    #: An index by which copies and cuts of that audio are found too. Format 1 has none.
    sketch: Sketch | None = None
    #: The mean encoded frame of that audio, to which `adapt=speakers` moves a new speaker's.
    typical_frame: Tensor | None = None

    def heard(self, clips: Sequence["Clip"]) -> int:
        """How many of the clips have audio in common with the training audio."""
        return len(self.heard_clips(clips))

    def heard_clips(self, clips: Sequence["Clip"]) -> list[int]:
        heard = {index for index, clip in enumerate(clips) if clip.digest in self.training_digests}
        if self.sketch:
            heard.update(self.sketch.matches([clip.words for clip in clips])[:, 0].tolist())
        return sorted(heard)

    @property
    def digest(self) -> str:
        """A hash that is equal for models with equal settings, weights and training audio."""
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.pipeline.state_dict().items()}
        return _checksum(json.dumps([self.pipeline.settings, sorted(self.training_digests)]), weights)

    @property
    def unheard_note(self) -> str:
        """The note for a run in which `heard` finds nothing."""
        if self.sketch and self.pipeline.takes_audio:
            return "No copy or cut of the model's training audio was found in this audio."
        if not self.pipeline.takes_audio:
            return "None of these sequences equals one that the model was trained on."
        return (
            "None of this audio is an exact copy of the model's training audio. This older model file cannot "
            "recognise quieter, re-encoded or trimmed copies: train again for one that can."
        )


def save_model(path: Path, model: SavedModel) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in model.pipeline.state_dict().items()}
    digests = bytes.fromhex("".join(sorted(model.training_digests)))
    tensors[DIGESTS_KEY] = torch.from_numpy(np.frombuffer(digests, np.uint8).reshape(-1, 8).copy())
    if model.sketch:
        tensors |= {SKETCH_PREFIX + name: torch.from_numpy(array) for name, array in vars(model.sketch).items()}
    if model.typical_frame is not None:
        tensors[TYPICAL_KEY] = model.typical_frame
    header = {
        "format": FORMAT,
        "version": __version__,
        "synthetic": model.synthetic,
        "speech": model.speech,
        "lengths": asdict(model.lengths),
        "streams": model.pipeline.frontend.streams,
        "pipeline": model.pipeline.settings,
    }
    write_file(path, header, tensors)


def load_model(path: Path, check: Callable[[Mapping[str, Any]], None] = lambda settings: None) -> SavedModel:
    """Open a model file. `check` may refuse the pipeline's settings before anything is built or downloaded."""
    header, tensors = read_file(path := model_path(path))
    try:
        if header["format"] == 1:
            header, tensors = _from_format_1(header, tensors)
        check(header["pipeline"])
        digests = frozenset(row.tobytes().hex() for row in tensors.pop(DIGESTS_KEY).numpy())
        sketch, typical = _take_sketch(tensors), tensors.pop(TYPICAL_KEY, None)
        pipeline = RestoredPipeline(header["pipeline"], header["streams"], tensors)
        lengths = Lengths(**header["lengths"])
        return SavedModel(
            pipeline.eval(), digests, bool(header["synthetic"]), bool(header["speech"]), lengths, sketch, typical
        )
    except InputError as error:
        raise InputError(f"{path} cannot be used. {error}") from error
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its settings and weights do not make a model ({error}).") from error


def _take_sketch(tensors: dict[str, Tensor]) -> Sketch | None:
    names = [SKETCH_PREFIX + part.name for part in fields(Sketch)]
    return Sketch(*(tensors.pop(name).numpy() for name in names)) if names[0] in tensors else None


def _from_format_1(header: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Convert format 1, which kept neither the training clips' lengths nor a measure of familiarity."""
    unfitted = nn.ModuleDict({"familiarity": Familiarity(), "target": Classes(header["pipeline"]["labels"])})
    return header | {"lengths": asdict(Lengths())}, tensors | unfitted.state_dict()


def write_file(path: Path, header: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
    text = json.dumps(header)
    content = save(tensors, {HEADER_KEY: text, CHECKSUM_KEY: _checksum(text, tensors)})
    # safetensors writes metadata in a random order, and equal models should be equal files.
    size = int.from_bytes(content[:8], "little")
    index = json.dumps(json.loads(content[8 : 8 + size]), sort_keys=True, separators=(",", ":")).encode().ljust(size)
    write_atomically(path, len(index).to_bytes(8, "little") + index + content[8 + size :])


def read_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors of an intact file of a known format."""
    _require_safetensors(path)
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            ours = metadata.keys() & {HEADER_KEY, CHECKSUM_KEY}
            require(ours, f"{path} holds tensors, but it is not an emotion model.")
            header = json.loads(metadata[HEADER_KEY])
            # Before the checksum, which a newer format may compute in another way.
            require(
                header["format"] <= FORMAT,
                f"{path} has format {header['format']}, from a newer version of emotion. Upgrade to open it.",
            )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except InputError:
        raise
    except (SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or cut off ({error}).") from error
    require(
        metadata.get(CHECKSUM_KEY) == _checksum(metadata[HEADER_KEY], tensors),
        f"{path} is damaged, or was edited: its content does not match its checksum.",
    )
    return header, tensors


def _require_safetensors(path: Path) -> None:
    """Refuse a file that does not begin as safetensors do: with its JSON header's length in eight bytes, then `{`."""
    require(not path.is_dir(), f"{path} is a folder. Name the model.safetensors in it.")
    require(path.is_file(), f"There is no model file at {path}.")
    try:
        with path.open("rb") as file:
            opening = file.read(32)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from None
    if opening[8:9] != b"{" or int.from_bytes(opening[:8], "little") > LARGEST_HEADER:
        require(
            not is_exported(path),
            f"{path} is an exported file, which only predicts and embeds. Use the model that it was made from.",
        )
        kinds = [kind for signatures, kind in OTHER_KINDS.items() if opening.startswith(signatures)]
        raise InputError(f"{path} is not an emotion model{f' but {kinds[0]}' if kinds else ', or it is damaged'}.")


def _checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), tensor.shape]).encode())
        if tensor.numel():
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
