"""The hub's background jobs, each in a thread of its own."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread

from sqlalchemy.exc import OperationalError

from hub.articles.lessons import advance_lessons
from hub.floor.alarms import AlarmWatch
from hub.jobs.collecting import collect_frames
from hub.jobs.dispatcher import Dispatcher
from hub.jobs.drift import measure_signs
from hub.jobs.orders import retrain_where_due
from hub.lots.counting import count_stale_lots
from hub.office import Office
from hub.retention import Retention
from hub.rollout import undo_abandoned
from hub.rollout.catching_up import CatchingUp
from hub.store.figures import refresh_stale_figures
from hub.webhooks.sending import send_due
from protocol.watchdog import Watch

log = logging.getLogger(__name__)

# Resting in proportion holds a chore to a fifth of a core, however much it has to do.
REST_PER_SECOND_OF_WORK_S = 4
REST_AFTER_A_FAILURE_S = 5.0
RETENTION_EVERY_S = 5.0
LONGEST_STOP_S = 2.0


@dataclass(frozen=True)
class Chore:
    # Follows "Cannot" in the log.
    job: str
    run_round: Callable[[], object]
    shortest_rest_s: float
    close: Callable[[], None] = lambda: None


def chores_of(office: Office) -> list[Chore]:
    dispatcher = Dispatcher(office)
    return [
        Chore("update the list of rolls", lambda: refresh_stale_figures(office.database), 0.3),
        Chore("count lots", lambda: count_stale_lots(office.database), 0.3),
        Chore("remove old photos", Retention(office).run_round, RETENTION_EVERY_S),
        Chore("run jobs", dispatcher.run_round, 0.3, dispatcher.close),
        Chore("start retraining", lambda: retrain_where_due(office), 5.0),
        Chore("collect clean cloth", lambda: collect_frames(office), 1.0),
        Chore("measure drift", lambda: measure_signs(office.database), 10.0),
        Chore("keep the alarms up to date", AlarmWatch(office.database).run_round, 1.0),
        Chore("learn articles", lambda: advance_lessons(office), 1.0),
        Chore("send webhooks", lambda: send_due(office.database), 0.5),
        Chore("roll back abandoned roll-outs", lambda: undo_abandoned(office), 5.0),
        Chore("give machines their engines", CatchingUp(office).run_round, 5.0),
    ]


def _cpu_s() -> float:
    """With that of child processes, to which a chore may hand its work."""
    return time.thread_time() + os.times().children_user


class Chores:
    def __init__(self, chores: list[Chore], watch: Watch, hub_stopping: Event) -> None:
        self._hub_stopping = hub_stopping
        self._closing = Event()
        self._threads = [
            Thread(target=self._repeat, args=(chore, watch), name=chore.job, daemon=True) for chore in chores
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Waits for each round to end, unless the hub is stopping: a round cut short loses nothing."""
        self._closing.set()
        give_up_at_s = time.monotonic() + LONGEST_STOP_S
        for thread in self._threads:
            while thread.is_alive() and not (self._hub_stopping.is_set() and time.monotonic() > give_up_at_s):
                thread.join(0.1)

    def _repeat(self, chore: Chore, watch: Watch) -> None:
        rest_s = 0.0
        while not self._closing.wait(rest_s):
            began_s = _cpu_s()
            rest_s = REST_AFTER_A_FAILURE_S
            try:
                with watch:
                    chore.run_round()
                rest_s = max(chore.shortest_rest_s, REST_PER_SECOND_OF_WORK_S * (_cpu_s() - began_s))
            except OperationalError as error:
                log.error("Cannot %s: %s", chore.job, error.orig)
            except Exception:
                log.exception("Cannot %s", chore.job)
        chore.close()
