"""What the hub wants of this node, and the recipe that is ready for the next roll."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock

from msgspec import Struct
from msgspec.structs import replace

from engines.vision.dye import DyeMeter, dyed
from node.fetching import BEING_FETCHED
from node.remembered import Remembered
from node.screening import BLIND, Setup
from node.shelf import Shelf
from protocol.errors import InputError
from protocol.messages import Wanted
from protocol.recipe import NO_RECIPE, Dye, Recipe, StopRules
from protocol.signing import check_engine_signature

log = logging.getLogger(__name__)

ORDERS_FILE = "wanted.json"
PREPARE_EVERY_S = 0.5
# How long a live camera waits at the start for a recipe, before its cloth is recorded as uninspected.
FIRST_RECIPE_WAIT_S = 30.0


class _Orders(Struct, frozen=True):
    recipe: Recipe | None
    # By engine id. Earlier ones are kept, since a roll is resumed with the recipe that it began with.
    signatures: dict[str, str]
    worker_keys: tuple[str, ...]


def _orders_in(state: Path) -> Remembered[_Orders]:
    return Remembered(state / ORDERS_FILE, _Orders(None, {}, ()))


def last_wanted(state: Path) -> Recipe | None:
    return _orders_in(state).latest.recipe


class Recipes:
    """As a service it loads a new recipe during the roll before, so that the cloth need not wait for it."""

    def __init__(
        self,
        state: Path,
        shelf: Shelf,
        hub_key: str,
        mm_per_px: Sequence[float],
        unfinished: Recipe | None = None,
        *,
        leads: bool = True,
        unfinished_dye: Dye | None = None,
        for_pieces: bool = False,
    ) -> None:
        """`mm_per_px` is each camera's. `unfinished` is the recipe of a roll that the last run left open."""
        self._orders = _orders_in(state)
        self._shelf = shelf
        self._hub_key = hub_key
        self._mm_per_px = mm_per_px
        self._leads = leads
        self._for_pieces = for_pieces
        self._unfinished_dye = unfinished_dye
        self._unfinished = None if unfinished == NO_RECIPE else unfinished
        self._ordering = Lock()
        self._blind_from_s = time.monotonic() + FIRST_RECIPE_WAIT_S
        self._preparing = Lock()
        self._stopping = Event()
        self._ready: Setup | None = None
        self.trouble: str | None = "waiting for a recipe from the hub"
        # What runs the engine that was last set up.
        self.device: str | None = None

    @property
    def worker_keys(self) -> tuple[str, ...]:
        return self._orders.latest.worker_keys

    @property
    def ready_engine_id(self) -> str | None:
        return self._ready.recipe.engine_id if self._ready else None

    def want(self, wanted: Wanted) -> None:
        with self._ordering:
            recipe, signatures = self._orders.latest.recipe, self._orders.latest.signatures
            if wanted.recipe is not None:
                recipe = wanted.recipe
                signatures = signatures | {recipe.engine_id: wanted.engine_signature}
            self._orders.set(_Orders(recipe, signatures, wanted.worker_keys))
        if recipe is None and self._blind_from_s:
            self._blind_from_s = 0.0
            log.warning(
                "The hub has no recipe for this line. Start a roll in the console, or use set-recipe."
            )

    def for_live_cloth(self) -> Setup | None:
        return self.for_next_roll() or (BLIND if time.monotonic() >= self._blind_from_s else None)

    def for_next_roll(self) -> Setup | None:
        """The wanted recipe. If that cannot run here, the last one that could, and `trouble` says why."""
        with self._preparing:
            if unfinished := self._unfinished:
                self._unfinished = None
                self._prepare(unfinished)
                if self._ready and self._unfinished_dye:
                    return self.set_up(unfinished, self._unfinished_dye)
            if not (unfinished and self._ready):
                self._prepare(self._orders.latest.recipe)
            return self._ready

    def set_up(
        self,
        recipe: Recipe,
        dye: Dye | None = None,
        signature: str | None = None,
        *,
        any_colour: bool = False,
    ) -> Setup:
        """Any thread may call it. Without a signature, the hub must have given one before.

        With `any_colour` and no dye, as for a colourway that is still to calibrate, no colour is wrong.
        """
        if self._for_pieces and recipe.material == "cloth":
            raise InputError(f"{recipe.article} is cloth, and this node is set up for pieces.")
        if not self._for_pieces and recipe.material != "cloth":
            raise InputError(f"{recipe.article} comes as pieces, so the node's settings need [pieces].")
        known = self.signature_of(recipe)
        check_engine_signature(self._hub_key, recipe.engine_id, signature or known)
        if signature and signature != known:
            with self._ordering:
                orders = self._orders.latest
                self._orders.set(
                    replace(orders, signatures=orders.signatures | {recipe.engine_id: signature})
                )
        engine = self._shelf.engine(recipe.engine_id)
        if not self._for_pieces:
            engine = dyed(engine, dye, any_colour=any_colour)
        setup = Setup.of(recipe, engine, self._mm_per_px, dye, leads=self._leads)
        if recipe.stops != StopRules() or self._for_pieces:
            # No stop or gate can wait for models to load. A node may leave them to its workers.
            with suppress(InputError):
                self._shelf.second_stage(recipe.engine_id).load()
        self.device = engine.device.name
        return dataclasses.replace(setup, any_colour=any_colour and dye is None)

    def signature_of(self, recipe: Recipe) -> str:
        return self._orders.latest.signatures.get(recipe.engine_id, "")

    def meter_for(self, recipe: Recipe) -> DyeMeter:
        return DyeMeter(self._shelf.engine(recipe.engine_id), self._mm_per_px[0])

    def run(self) -> None:
        while not self._stopping.wait(PREPARE_EVERY_S):
            with self._preparing:
                if self._unfinished is None:
                    self._prepare(self._orders.latest.recipe)

    def stop(self) -> None:
        self._stopping.set()

    def _prepare(self, recipe: Recipe | None) -> None:
        if recipe is None:
            return
        try:
            if self._ready is None or self._ready.recipe != recipe:
                self._ready = self.set_up(recipe)
                log.info("Ready to run %s, version %d", recipe.article, recipe.version)
            self.trouble = None
        except InputError as error:
            trouble = f"cannot run {recipe.article}, version {recipe.version}: {error}"
            if trouble != self.trouble and BEING_FETCHED not in trouble:
                log.error("The node %s", trouble)
            self.trouble = trouble
