"""Builds a pipeline from a file's content, which may come from a stranger."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from emotion.errors import require
from emotion.frontends import FRONT_ENDS, FrontEnd
from emotion.models import Model
from emotion.models.size import loading
from emotion.pipeline.pipeline import Pipeline


def require_safe_to_build(settings: Mapping[str, Any]) -> None:
    """Refuse a pipeline's settings that would, for example, start a download that nobody asked for."""
    frontend = FRONT_ENDS.complete(settings["frontend"])
    # A factory that is a plain function has no such check.
    getattr(FRONT_ENDS.factory(frontend["kind"]), "require_safe_to_build", FrontEnd.require_safe_to_build)(frontend)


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
        require_safe_to_build(settings)
        self._streams = tuple(map(tuple, streams))
        with loading(sum(tensor.numel() for tensor in weights.values())):
            super().__init__(**settings)
        self.load_state_dict(weights)

    def untrained_model(self) -> Model:
        columns = range(self.frontend.width)
        require(
            all(column in columns for stream in self._streams for column in stream),
            "Its streams name columns that its front end lacks.",
        )
        self.frontend.streams = self._streams
        return super().untrained_model()
