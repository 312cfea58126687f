"""What every front end offers."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from emotion.errors import require_range
from emotion.frontends.cue_names import numbered
from emotion.registry import Registry, Settings

Streams = tuple[tuple[int, ...], ...]


class FrontEnd(nn.Module):
    """Turns a padded batch of waveforms into a padded batch of feature frames.

    `forward(waveforms [batch, samples], lengths [batch]) -> (features [batch, time, width], frames [batch])`.
    An item's features depend neither on the other items nor on what its padding holds, and are zero after its end.
    """

    #: False where the input is a sequence [time, columns] of features already.
    takes_audio: ClassVar[bool] = True
    #: Whether its frames come from a pretrained network, and so carry their context without a reservoir.
    pretrained: ClassVar[bool] = False
    #: Whether `fit_scaling` must see each training set.
    fits_scaling: ClassVar[bool] = False
    #: Whether it has an ONNX form.
    exportable: ClassVar[bool] = False

    sample_rate: int
    #: Seconds from one frame to the next.
    hop: float
    #: The fewest samples that give one frame.
    shortest: int
    #: Groups of columns, each of which drives reservoirs of its own.
    streams: Streams
    #: The column, if there is one, that is high in voiced frames and low in others.
    voicing: int | None = None
    centre: Tensor
    spread: Tensor

    @classmethod
    def require_safe_to_build(cls, settings: Settings) -> None:
        """Raise an `InputError` for settings, complete with defaults, that a stranger's model file must not choose."""

    def declare_scaling(self, centre: Sequence[float] | Tensor, spread: Sequence[float] | Tensor) -> None:
        """State each column's typical value and variation on levelled speech. Both go into the model file."""
        self.register_buffer("centre", torch.as_tensor(centre, dtype=torch.float32))
        self.register_buffer("spread", torch.as_tensor(spread, dtype=torch.float32))

    def declare_streams(self, stream_width: int | None) -> None:
        """Give each stream so many neighbouring columns, or with None one stream all. Declare the scaling first."""
        columns, size = tuple(range(self.width)), self.width if stream_width is None else stream_width
        require_range("stream_width", size, 1, whole=True)
        self.streams = tuple(columns[start : start + size] for start in columns[::size])

    def cue_name(self, columns: Sequence[int]) -> str:
        """What a stream, or a single column, holds, in plain words. Explanations add up those that share a name."""
        return f"column{'s' * (len(columns) > 1)} {numbered(columns)}"

    def resolved_settings(self) -> Settings:
        """What settings that were left open came to, such as a download's revision. The model file records these."""
        return {}

    def fit_scaling(self, sequences: Iterable[Tensor]) -> None:
        """Learn `centre` and `spread` from training inputs, where they cannot be declared."""

    @property
    def learns_by_gradients(self) -> bool:
        return any(weights.requires_grad for weights in self.parameters())

    @property
    def frozen(self) -> bool:
        """Whether training leaves it as it is, so that its output can be cached."""
        return not (self.fits_scaling or self.learns_by_gradients)

    @property
    def working_width(self) -> int:
        """The numbers that it holds at once for each frame, which bound a batch."""
        return self.width

    @property
    def width(self) -> int:
        """The number of columns that `scale` returns."""
        return len(self.centre)

    def scale(self, features: Tensor) -> Tensor:
        """Bring features to about zero mean and unit deviation, frame by frame."""
        return (features - self.centre) / self.spread


FRONT_ENDS: Registry[FrontEnd] = Registry("front end", "emotion.frontends")
