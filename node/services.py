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
from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.messages import Examine, Examined, FromHub, Status
from protocol.records import Record, RollEnded, RollStarted, Segment
from protocol.sockets import Link, Listener

log = logging.getLogger(__name__)

CUT_SHORT = "the node stopped before the roll ended"
# How much cloth followed is not known. A token length keeps the roll from passing.
CUT_SHORT_UM = 100 * UM_PER_MM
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
        self._uplink = Uplink(to_hub, self._outbox, self._status, self._recipes.want)
        self._dispatcher = Dispatcher(to_worker, settings.worker_timeout_s)
        mounted = Camera(camera.name, camera.mm_per_px, round(camera.across_mm * UM_PER_MM))
        self._recorder = Recorder(mounted, self._outbox.epoch, self._write)
        self._readings = [(time.monotonic(), 0)]

    def run(self, stopping: Event) -> None:
        """Returns once stopped, or once the source has ended and the hub has every record."""
        self._end_open_roll()
        with in_background(self._uplink, stopping), in_background(self._dispatcher, stopping):
            Pipeline(
                self._source, self._recipes.for_next_roll, self._dispatcher, self._recorder, stopping
            ).run()
            self._end_open_roll()
            give_up_at_s = time.monotonic() + LAST_DELIVERY_S
            while not self._outbox.all_delivered():
                if stopping.is_set() and time.monotonic() > give_up_at_s:
                    return
                time.sleep(0.1)

    def _write(self, record: Record, photos: Mapping[str, bytes]) -> None:
        self._outbox.write(record, photos)
        self._uplink.wake()
        if isinstance(record, RollStarted):
            log.info("Roll %s started", record.number)

    def _end_open_roll(self) -> None:
        """Ends a roll that a stop or a crash cut short, so that it never passes for a whole one."""
        roll, last = self._outbox.latest()
        if not isinstance(roll, RollStarted) or isinstance(last, RollEnded):
            return
        from_um = last.to_um if isinstance(last, Segment) else roll.at_um
        for camera in roll.cameras:
            self._write(Segment(camera, roll.epoch, from_um, from_um + CUT_SHORT_UM, CUT_SHORT), {})
        self._write(RollEnded(roll.roll_id, roll.epoch, from_um + CUT_SHORT_UM), {})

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

    def stage_for(engine_id: str) -> SecondStage:
        with loading:
            return load(engine_id)

    with closing(Listener[Examine].bind(settings.listen, Examine, settings.keys(), names.get)) as listener:
        listening(listener.address)
        with in_background(Worker(listener, stage_for), stopping):
            stopping.wait()


def _open_source(camera: CameraSettings) -> Source:
    if isinstance(camera.source, Files):
        return open_files(camera.source.path)
    return SimulatedSource(camera.source, camera.mm_per_px)
