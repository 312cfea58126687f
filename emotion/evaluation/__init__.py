"""Metrics, intervals, calibration and the comparison of runs."""
