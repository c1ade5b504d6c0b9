"""The running hub: the ingest process, the console's thread, and the figures in between."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from sqlalchemy.exc import OperationalError

from hub import auth
from hub.ingest_process import HubFailedError, IngestProcess
from hub.office import Office
from hub.settings import HubSettings
from hub.store.figures import refresh_stale_figures
from hub.web.server import Console

log = logging.getLogger(__name__)

SHORTEST_REST_S = 0.3
# Figures are derived from whole rolls. Resting in proportion holds that to a fifth of a core at any length.
REST_PER_SECOND_OF_WORK_S = 4


def run_hub(settings: HubSettings, stop: threading.Event, on_ready: Callable[[str, str], None]) -> None:
    """Runs until `stop` is set. `on_ready` gets the console's URL and the address for nodes."""
    with (
        Office.open(settings) as office,
        closing(Console(office, settings.console_host, settings.console_port)) as console,
        closing(IngestProcess(settings)) as ingest,
    ):
        if not auth.has_users(office.database):
            log.warning("Nobody can log in yet. Add a user with `rollsight hub add-user`.")
        on_ready(console.url, ingest.address)
        rest_s = 0.0
        while not stop.wait(rest_s):
            if ingest.exit_code is not None:
                raise HubFailedError(
                    f"The hub stopped because ingest died, with exit code {ingest.exit_code}."
                )
            if not console.is_running:
                raise HubFailedError("The hub stopped because its console died.")
            began_s = time.thread_time()
            try:
                refresh_stale_figures(office.database)
            except OperationalError as error:
                log.error("Cannot update the list of rolls: %s", error.orig)
            rest_s = max(SHORTEST_REST_S, REST_PER_SECOND_OF_WORK_S * (time.thread_time() - began_s))
