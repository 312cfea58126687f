"""What a run tells TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from emotion.evaluation.charts import confusion_image
from emotion.evaluation.wording import flattened

SCORES = ("uar", "accuracy", "macro_f1", "calibration_error")


class Monitor:
    def __init__(self, folder: Path) -> None:
        self._writer = SummaryWriter(str(folder), flush_secs=5)

    def log_epoch(self, fit: str, epoch: int, figures: Mapping[str, float]) -> None:
        for figure, value in figures.items():
            self._writer.add_scalar(f"{figure}/{fit}", value, epoch)

    def log_result(self, metrics: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        scores = {f"test/{name}": metrics[name] for name in SCORES}
        if metrics["validation_uar"] is not None:
            scores["validation/uar"] = metrics["validation_uar"]
        context = {name: metrics[name] for name in ("synthetic", "shares_speakers")}
        # `add_hparams` would put these in a second run with a timestamp for its name.
        for summary in hparams(flattened(settings) | context, scores):
            self._writer._get_file_writer().add_summary(summary)
        for name, value in scores.items():
            self._writer.add_scalar(name, value, 0)
        for fold in metrics["folds"]:
            self._writer.add_scalar("test/uar_by_fold", fold["uar"], fold["fold"])
        self._writer.add_image("test/confusion", confusion_image(metrics), 0, dataformats="HWC")

    def close(self) -> None:
        self._writer.close()
