"""The recipe that the hub wants, kept on disk so that the line runs without the hub."""

import logging
import time
from pathlib import Path

import msgspec

from engines.vision.cascade import FirstStage
from node.screening import Setup
from node.shelf import proven_engine
from protocol.errors import InputError
from protocol.recipe import Recipe

log = logging.getLogger(__name__)

RETRY_AFTER_S = 2.0


class Recipes:
    def __init__(self, cache: Path, engines: Path, mm_per_px: float) -> None:
        self._cache = cache
        self._engines = engines
        self._mm_per_px = mm_per_px
        self._setup: Setup | None = None
        self._retry_at_s = 0.0
        self._wanted: Recipe | None = None
        self.trouble: str | None = "waiting for a recipe from the hub"
        try:
            self._wanted = msgspec.json.decode(cache.read_bytes(), type=Recipe)
        except (OSError, msgspec.DecodeError):
            log.info("No recipe is cached: waiting for one from the hub")

    def want(self, recipe: Recipe) -> None:
        if recipe != self._wanted:
            partial = self._cache.with_suffix(".partial")
            partial.write_bytes(msgspec.json.encode(recipe))
            partial.replace(self._cache)
            self._wanted, self._retry_at_s = recipe, 0.0

    def for_next_roll(self) -> Setup | None:
        """The wanted recipe. If that cannot run here, the last one that could, and `trouble` says why."""
        wanted = self._wanted
        if self._setup is not None and self._setup.recipe == wanted:
            self.trouble = None
        elif wanted is not None and time.monotonic() >= self._retry_at_s:
            self._apply(wanted)
        return self._setup

    def _apply(self, recipe: Recipe) -> None:
        try:
            engine = proven_engine(self._engines, recipe.engine_id)
            self._setup = Setup(recipe, FirstStage(engine, recipe.sensitivity, self._mm_per_px))
        except InputError as error:
            trouble = f"cannot run {recipe.article}, version {recipe.version}: {error}"
            if trouble != self.trouble:
                log.error("The node %s", trouble)
            self.trouble, self._retry_at_s = trouble, time.monotonic() + RETRY_AFTER_S
        else:
            log.info("Running %s, version %d", recipe.article, recipe.version)
            self.trouble = None
