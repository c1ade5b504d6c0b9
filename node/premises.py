"""What a node and a worker both start from: a key, a device, its engines and a watchdog."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from threading import Event

from engines.cores import usable_cores
from engines.runtimes.device import Device
from node.fetching import Fetcher
from node.heat import HeatWatch
from node.settings import MachineSettings
from node.shelf import Shelf
from node.threads import in_background
from node.watches import Watches
from protocol.keys import KeyPair
from protocol.watchdog import Watchdog

log = logging.getLogger(__name__)

# One batch is made ready while another is computed. More would only make the batches smaller.
THREADS_FOR_A_GPU = 2


@dataclass(frozen=True)
class Premises:
    keys: KeyPair
    device: Device
    examining_threads: int
    shelf: Shelf
    heat: HeatWatch
    watchdog: Watchdog
    watches: Watches

    @classmethod
    @contextmanager
    def open(cls, settings: MachineSettings, stopping: Event) -> Iterator["Premises"]:
        keys, heat = settings.keys(), HeatWatch()
        threads = usable_cores() if settings.device == "cpu" else THREADS_FOR_A_GPU
        fetcher = Fetcher(settings.fetched, settings.hub, keys)
        with (
            settings.open_device() as device,
            Watchdog(stopping, is_excused=lambda: device.busy_with is not None) as watchdog,
            in_background(heat, stopping),
            in_background(fetcher, stopping),
        ):
            shelf = Shelf(settings.engine_folder, device, fetcher)
            watches = Watches(watchdog, settings.timeout_s)
            yield cls(keys, device, threads, shelf, heat, watchdog, watches)


def log_failed_examination(error: Exception) -> None:
    _log_once(str(error))


# A missing engine fails every request in the same way, and once is enough for the log.
@lru_cache(maxsize=1)
def _log_once(cause: str) -> None:
    log.error("Cannot examine a region: %s", cause)
