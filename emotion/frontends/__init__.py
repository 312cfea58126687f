"""Waveforms in, feature frames out."""

from emotion.frontends.acoustic import Acoustic
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.lyon import Lyon
from emotion.frontends.mfcc import MFCC
from emotion.frontends.rasta_plp import RastaPLP

__all__ = ["FRONT_ENDS", "MFCC", "Acoustic", "FrontEnd", "Lyon", "RastaPLP"]
