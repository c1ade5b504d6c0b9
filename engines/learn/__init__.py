"""Makes an engine for a new article from frames of good material, without torch."""

from engines.learn.lesson import Frames
from engines.learn.reviewed import Reviewed
from engines.learn.steps import Learned, good_swatches, learn, screener_of

__all__ = ["Frames", "Learned", "Reviewed", "good_swatches", "learn", "screener_of"]
