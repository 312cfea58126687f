"""How an LSTM is to be trained."""

from dataclasses import dataclass

from emotion.errors import require_range


@dataclass(frozen=True)
class Recipe:
    """`conf/model/lstm.yaml` says what each setting means."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    priors: str
    label_smoothing: float
    #: In frames.
    crop: int | None
    #: In frames.
    truncation: int | None
    voice_noise: float
    offset_noise: float
    scale_noise: float

    def __post_init__(self) -> None:
        require_range("model.batch_size", self.batch_size, 1)
        require_range("model.label_smoothing", self.label_smoothing, 0, 0.9)
        for name in ("learning_rate", "weight_decay", "voice_noise", "offset_noise", "scale_noise"):
            require_range(f"model.{name}", getattr(self, name), 0, 10)
