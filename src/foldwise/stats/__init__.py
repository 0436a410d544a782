"""Kernel ridge, mixtures, calibration, metrics and intervals, on plain arrays."""
