"""Waveforms in, feature frames out."""

from emotion.frontends.base import FRONT_ENDS, FrontEnd

__all__ = ["FRONT_ENDS", "FrontEnd"]
