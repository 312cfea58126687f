"""Speech emotion recognition: `train` a recogniser, or `load` a saved one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emotion.installs import needing_full_install

if TYPE_CHECKING:
    from emotion.errors import InputError
    from emotion.experiment import train
    from emotion.inference.recognizer import Recognizer, load

__version__ = "0.1.0"
__all__ = ["InputError", "Recognizer", "load", "train"]

# Imported on first use, so that `--help` waits for no torch and prediction for no Lightning.
_HOMES = {
    "InputError": "emotion.errors",
    "Recognizer": "emotion.inference.recognizer",
    "load": "emotion.inference.recognizer",
    "train": "emotion.experiment",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emotion' has no attribute '{name}'")
    with needing_full_install(f"emotion.{name}"):
        return getattr(import_module(_HOMES[name]), name)
