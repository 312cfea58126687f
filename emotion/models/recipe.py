"""How a model is trained by gradients."""

from dataclasses import dataclass

from emotion.errors import require_range


@dataclass(frozen=True)
class Recipe:
    """`conf/model/lstm.yaml` says what each setting means. The defaults serve a model that states no recipe."""

    learning_rate: float = 0.001
    weight_decay: float = 0.01
    batch_size: int = 32
    priors: str = "equal"
    label_smoothing: float = 0.1
    #: In frames.
    crop: int | None = None
    #: In frames.
    truncation: int | None = None
    voice_noise: float = 0.0
    offset_noise: float = 0.0
    scale_noise: float = 0.0
    #: The speeds of the plain copies that it gets by default.
    speeds: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_range("model.batch_size", self.batch_size, 1)
        require_range("model.label_smoothing", self.label_smoothing, 0, 0.9)
        for name in ("learning_rate", "weight_decay", "voice_noise", "offset_noise", "scale_noise"):
            require_range(f"model.{name}", getattr(self, name), 0, 10)
