"""Cross-validation, fitting and calibration. Only this package knows Lightning."""
