"""A node and a worker, put together from their settings."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import lru_cache
from threading import Event, Lock

from engines.vision.cascade import SecondStage
from node.dispatch import Dispatcher
from node.outbox import Outbox
from node.pipeline import Pipeline
from node.recipes import Recipes
from node.recorder import Camera, Recorder
from node.settings import CameraSettings, Files, NodeSettings, WorkerSettings
from node.shelf import proven_engine
from node.sources import open_files
from node.sources.frame import Source
from node.sources.simulated import SimulatedSource
from node.threads import in_background
from node.uplink import Uplink
from node.worker import Worker
from protocol.examining import Examine, Examined
from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.messages import FromHub, Status
from protocol.records import Record, RollEnded, RollStarted
from protocol.sockets import Link, Listener

log = logging.getLogger(__name__)

# How long a stopping node goes on sending. The rest waits on disk for its next start.
LAST_DELIVERY_S = 2.0
MOST_LOADED_ENGINES = 8
SPEED_WINDOW_S = 4.0


class Node:
    def __init__(self, settings: NodeSettings, resources: ExitStack) -> None:
        keys, camera, hub, worker = settings.keys(), settings.camera, settings.hub, settings.worker
        self._source = _open_source(camera)
        self._outbox = Outbox(settings.state / "outbox.sqlite", settings.outbox_quota_mb * 1_000_000)
        resources.callback(self._outbox.close)
        to_hub = Link[FromHub].connect(hub.address, FromHub, keys, hub.public_key)
        resources.callback(to_hub.close)
        to_worker = Link[Examined].connect(worker.address, Examined, keys, worker.public_key)
        resources.callback(to_worker.close)
        self._recipes = Recipes(settings.state / "recipe.json", settings.engines, camera.mm_per_px)
        self._uplink = Uplink(
            to_hub, self._outbox, self._status, lambda w: self._recipes.want(w.recipe) if w.recipe else None
        )
        self._open_roll = self._outbox.bookmark()
        self._dispatcher = Dispatcher(to_worker, settings.worker_timeout_s)
        self._end_open_rolls()
        mounted = Camera(camera.name, camera.mm_per_px, round(camera.across_mm * UM_PER_MM))
        self._recorder = Recorder(mounted, self._outbox.new_epoch(), self._write)
        self._readings = [(time.monotonic(), 0)]

    def run(self, stopping: Event) -> None:
        """Returns once stopped, or once the source has ended and the hub has every record."""
        with in_background(self._uplink, stopping), in_background(self._dispatcher, stopping):
            Pipeline(
                self._source, self._recipes.for_next_roll, self._dispatcher, self._recorder, stopping
            ).run()
            self._end_open_rolls()
            give_up_at_s = time.monotonic() + LAST_DELIVERY_S
            while not self._outbox.all_delivered():
                if stopping.is_set() and time.monotonic() > give_up_at_s:
                    return
                time.sleep(0.1)

    def _write(self, record: Record, photos: Mapping[str, bytes]) -> None:
        if isinstance(record, RollStarted | RollEnded):
            self._open_roll = record.roll_id.encode() if isinstance(record, RollStarted) else None
        self._outbox.write(record, photos, self._open_roll)
        if isinstance(record, RollStarted):
            log.info("Roll %s started", record.number)

    def _end_open_rolls(self) -> None:
        """How much cloth followed a stop or a crash is unknown. An end mark in a new epoch says just that."""
        if self._open_roll:
            self._write(RollEnded(self._open_roll.decode(), self._outbox.new_epoch(), at_um=0), {})

    def _status(self) -> Status:
        now_s, now_um = time.monotonic(), self._recorder.odometer_um
        then_s, then_um = self._readings[0]
        self._readings = [each for each in self._readings if each[0] > now_s - SPEED_WINDOW_S]
        self._readings.append((now_s, now_um))
        speed_m_per_min = (now_um - then_um) / UM_PER_M * 60 / max(now_s - then_s, 1e-3)
        trouble = self._recipes.trouble or self._dispatcher.trouble or self._recorder.trouble
        return Status(self._source.simulated, round(speed_m_per_min, 1), trouble)


def run_node(settings: NodeSettings, stopping: Event) -> None:
    with ExitStack() as resources:
        Node(settings, resources).run(stopping)


def run_worker(settings: WorkerSettings, stopping: Event, listening: Callable[[str], None]) -> None:
    """`listening` is told the address, once nodes can connect."""
    names = {key: name for name, key in settings.nodes.items()}
    loading = Lock()

    @lru_cache(MOST_LOADED_ENGINES)
    def load(engine_id: str) -> SecondStage:
        return SecondStage(proven_engine(settings.engines, engine_id))

    # A missing engine fails every request in the same way, and once is enough for the log.
    @lru_cache(maxsize=1)
    def log_failure(cause: str) -> None:
        log.error("Cannot examine a region: %s", cause)

    def stage_for(engine_id: str) -> SecondStage:
        with loading:
            return load(engine_id)

    with closing(Listener[Examine].bind(settings.listen, Examine, settings.keys(), names.get)) as listener:
        listening(listener.address)
        worker = Worker(listener, stage_for, lambda error: log_failure(str(error)))
        with in_background(worker, stopping):
            stopping.wait()


def _open_source(camera: CameraSettings) -> Source:
    if isinstance(camera.source, Files):
        return open_files(camera.source.path)
    return SimulatedSource(camera.source, camera.mm_per_px)
