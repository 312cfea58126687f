"""Speech emotion recognition: `train` a recogniser, or `load` a saved one."""

__version__ = "0.1.0"
