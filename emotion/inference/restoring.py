"""Builds a pipeline from a file's content, which may come from a stranger."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from emotion.errors import require
from emotion.frontends import FRONT_ENDS
from emotion.frontends.whisper_checkpoint import require_no_unasked_download
from emotion.models import Model
from emotion.pipeline.pipeline import Pipeline

ALLOCATORS = {torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn, torch.triu_indices}
#: What building a model may allocate besides twice the numbers in its file, for constants and drafts.
SPARE_NUMBERS = 1_000_000


class RestoredPipeline(Pipeline):
    """A pipeline with the saved streams, whatever its front end's now are, and no larger than its saved weights."""

    def __init__(
        self, settings: Mapping[str, Any], streams: Sequence[Sequence[int]], weights: Mapping[str, Tensor]
    ) -> None:
        labels = settings["labels"]
        require(
            labels and all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels),
            "Its labels are not distinct names.",
        )
        frontend = FRONT_ENDS.complete(settings["frontend"])
        if frontend["kind"] == "whisper":
            require_no_unasked_download(frontend["name"], frontend["revision"])
        self._streams = tuple(map(tuple, streams))
        self._allowance = 2 * sum(tensor.numel() for tensor in weights.values()) + SPARE_NUMBERS
        super().__init__(**settings)
        self.load_state_dict(weights)

    def untrained_model(self) -> Model:
        columns = range(self.frontend.width)
        require(
            all(column in columns for stream in self._streams for column in stream),
            "Its streams name columns that its front end lacks.",
        )
        self.frontend.streams = self._streams
        with _Rationed(self._allowance):
            return super().untrained_model()


class _Rationed(TorchFunctionMode):
    """Refuses new tensors, before they take any memory, once they add up to more than so many numbers."""

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.left = numbers

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in ALLOCATORS:
            self.left -= func(*args, **kwargs | {"device": "meta"}).numel()
            require(self.left >= 0, "Its settings ask for a far larger model than its weights make.")
        return func(*args, **kwargs)
