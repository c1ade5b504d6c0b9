"""Measures an engine on labelled images."""

from engines.evaluate.report import Report, evaluate

__all__ = ["Report", "evaluate"]
