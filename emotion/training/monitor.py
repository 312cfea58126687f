"""What a run tells TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from emotion.evaluation.charts import confusion_image
from emotion.evaluation.wording import as_text, dotted

SCORES = ("uar", "accuracy", "macro_f1", "calibration_error")


class Monitor:
    """The HParams tab shows the first few tags in alphabetical order, so the scores are named to precede the curves."""

    def __init__(self, folder: Path) -> None:
        self._writer = SummaryWriter(str(folder), flush_secs=5)

    def log_epoch(self, fit: str, epoch: int, figures: Mapping[str, float]) -> None:
        for figure, value in figures.items():
            name = figure if figure.startswith("validation") else f"training_{figure}"
            self._writer.add_scalar(f"{name}/{fit}", value, epoch)

    def log_result(self, metrics: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        scores = {f"test/{name}": metrics[name] for name in SCORES}
        if metrics["validation_uar"] is not None:
            scores["selection/validation_uar"] = metrics["validation_uar"]
        # Numbers stay numbers, so that their columns can be sorted and plotted.
        columns = {
            name: value if type(value) in (int, float) else as_text(value) for name, value in dotted(settings).items()
        }
        columns |= {name: metrics[name] for name in ("synthetic", "shares_speakers")}
        # `add_hparams` would make a second run with a timestamp for its name, and would also declare the tab's columns.
        # TensorBoard heeds only one run's declaration. Without any, it takes every run's settings, the varied first.
        _, *session = hparams(columns, scores)
        assert self._writer.file_writer
        for summary in session:
            self._writer.file_writer.add_summary(summary)
        for name, value in scores.items():
            self._writer.add_scalar(name, value, 0)
        for fold in metrics["folds"]:
            self._writer.add_scalar("test/uar_by_fold", fold["uar"], fold["fold"])
        self._writer.add_image("test/confusion", confusion_image(metrics), 0, dataformats="HWC")

    def close(self) -> None:
        self._writer.close()
