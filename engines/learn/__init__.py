"""Makes an engine for a new article from frames of good material, without torch."""

from engines.learn.steps import Learned, learn

__all__ = ["Learned", "learn"]
