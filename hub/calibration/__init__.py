"""Calibrating cameras from the console, and keeping a copy of every calibration."""
