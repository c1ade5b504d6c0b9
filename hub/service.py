"""The running hub: the ingest process, the console and the chores, and the watch over them."""

import gc
import logging
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from hub import accounts, locks
from hub.chores import Chores, chores_of
from hub.grafana.annotations import annotating
from hub.ingest_process import HubFailedError, IngestProcess
from hub.metrics import hub_readings
from hub.office import Office, make_folder
from hub.settings import HubSettings
from hub.web.server import Console
from protocol.metrics import serving_metrics
from protocol.watchdog import Watchdog

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.25
# Far past the longest wait for the database.
INGEST_IS_STUCK_AFTER_S = 120.0
CONSOLE_IS_STUCK_AFTER_S = 120.0
CHORE_IS_STUCK_AFTER_S = 600.0


def run_hub(settings: HubSettings, stop: threading.Event, on_ready: Callable[[str, str], None]) -> None:
    """Runs until `stop` is set. At each start, `on_ready` gets the console's URL and the nodes' address."""
    make_folder(settings)
    with Watchdog(stop) as watchdog:
        console_watch = watchdog.watch("the console", CONSOLE_IS_STUCK_AFTER_S)
        chore_watch = watchdog.watch("a background job", CHORE_IS_STUCK_AFTER_S)
        while _wait_out_a_restore(settings, stop):
            with (
                locks.running(settings.folder),
                Office.open(settings) as office,
                closing(Console(office, console_watch)) as console,
                closing(IngestProcess(settings)) as ingest,
                closing(Chores(chores_of(office), chore_watch, stop)),
                serving_metrics("hub", settings, settings.folder, partial(hub_readings, office)),
                annotating(office),
            ):
                collect_garbage_less_often()
                _say_if_empty(office)
                on_ready(console.url, ingest.address)
                watchdog.ready()
                _supervise(settings, ingest, console, stop)
            # Ports that the system picked stay the same after a restore.
            settings = replace(settings, nodes_address=ingest.address, console_port=console.port)


def collect_garbage_less_often() -> None:
    """Reading a long roll makes tens of thousands of objects, and each full collection would walk all that
    the hub has imported."""
    gc.freeze()
    gc.set_threshold(50_000)


def _say_if_empty(office: Office) -> None:
    with office.database.reading() as session:
        if accounts.has_users(session):
            return
    log.warning("Nobody can log in yet. Add the first admin with `rollsight hub add-user`.")
    if not office.database.is_sqlite and office.settings.sqlite_file.exists():
        log.warning(
            "%s is not in use. Move its data with `backup` and `restore`.", office.settings.sqlite_file
        )


def _wait_out_a_restore(settings: HubSettings, stop: threading.Event) -> bool:
    """False if the hub is to stop instead."""
    if locks.is_pause_wanted(settings.folder):
        log.info("Paused while a backup is restored. Nodes keep their results meanwhile.")
    while locks.is_pause_wanted(settings.folder) and not stop.wait(LOOK_EVERY_S):
        pass
    return not stop.is_set()


def _supervise(settings: HubSettings, ingest: IngestProcess, console: Console, stop: threading.Event) -> None:
    steps, still_for_s = ingest.steps, 0.0
    while not stop.wait(LOOK_EVERY_S) and not locks.is_pause_wanted(settings.folder):
        # Counted in looks, so that a suspended machine does not wake to find ingest stuck.
        steps, still_for_s = (
            (steps, still_for_s + LOOK_EVERY_S) if ingest.steps == steps else (ingest.steps, 0.0)
        )
        if ingest.exit_code is not None:
            raise HubFailedError(f"The hub stopped because ingest died, with exit code {ingest.exit_code}.")
        if still_for_s > INGEST_IS_STUCK_AFTER_S:
            raise HubFailedError(
                f"The hub stopped because ingest was stuck for {INGEST_IS_STUCK_AFTER_S:g} s."
            )
        if not console.is_running:
            raise HubFailedError("The hub stopped because its console died.")
