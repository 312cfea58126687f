"""The DataModule and the LightningModules, for the commands and for a `Trainer` of your own."""

from emotion.training.augmentation import Augmentation
from emotion.training.datamodule import SpeechDataModule
from emotion.training.gradient_module import GradientModule
from emotion.training.self_fitting import MixtureModule, SelfFittingModule

__all__ = ["Augmentation", "GradientModule", "MixtureModule", "SelfFittingModule", "SpeechDataModule"]
