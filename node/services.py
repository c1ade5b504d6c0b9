"""A node, put together from its settings."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from threading import Event

from node.calibration.calibrator import Calibrator
from node.controls import Controls
from node.conveyor import Conveyor
from node.desk import Desk
from node.dispatch import Dispatcher
from node.dyeing import Dyeing
from node.lanes import Courier, own_worker
from node.line.encoders import Encoder
from node.line.follower import Follower, Obedience
from node.line.lead import Lead
from node.line.position import Led, ModbusCounter, SerialCounter
from node.line.seams import SeamCutter
from node.marks import Marks
from node.metrics import NodeMetrics
from node.mount import Mount
from node.outbox import Outbox
from node.panel.repertoire import Repertoire
from node.pieces.pipeline import PiecePipeline
from node.pieces.sources import PieceCamera, ResumedLots, open_piece_files
from node.pieces.triggers import Sensor
from node.pipeline import Pipeline
from node.premises import Premises, log_failed_examination
from node.recipes import Recipes
from node.recorder import Recorder
from node.sampling import Sampler, Viewfinder
from node.settings import Files, NodeSettings, Peer
from node.signals.gate import Gate
from node.sources.camera import Resumed, keeps_count, mounted, odometer_for, open_cameras, source_id
from node.sources.frame import Source
from node.sources.live import LiveSource
from node.speed import Speedometer
from node.stored_frames import FrameKeeper
from node.tape import Tape
from node.threads import Service, in_background
from node.uplink import Uplink
from protocol.examining import Examined
from protocol.geometry import UM_PER_M
from protocol.messages import FromHub, Status, Wanted
from protocol.metrics import serving_metrics
from protocol.records import Record, RollStarted
from protocol.sockets import Link

log = logging.getLogger(__name__)

# How long a stopping node goes on sending. The rest waits on disk for its next start.
LAST_DELIVERY_S = 2.0
# The speed that the hub is told is the mean over this long.
CLOTH_WINDOW_S, PIECES_WINDOW_S = 4.0, 60.0


class Node:
    def __init__(
        self, settings: NodeSettings, premises: Premises, resources: ExitStack, stopping: Event
    ) -> None:
        self._settings, self._premises, self._stopping = settings, premises, stopping
        hub, for_pieces = settings.hub, settings.pieces is not None
        self._calibrator = Calibrator(settings, premises.keys)
        mounts = [mounted(each, self._calibrator.in_use.get(each.name)) for each in settings.cameras]
        self.odometer = odometer_for(mounts)
        self._sensor = Sensor(settings.pieces.sensor_delay_ms / 1_000 if settings.pieces else 0)
        self._source = self._open_source(mounts)
        self._live = self._source if isinstance(self._source, LiveSource | PieceCamera) else None
        if self._live:
            self._calibrator.watch(self._live.cameras, mounts)

        self._outbox = Outbox(settings.state / "outbox.sqlite", settings.outbox_quota_mb * 1_000_000)
        resources.callback(self._outbox.close)
        to_hub = Link[FromHub].connect(hub.address, FromHub, premises.keys, hub.public_key)
        resources.callback(to_hub.close)
        self._metrics = NodeMetrics(settings.state, [mount.name for mount in mounts], for_pieces=for_pieces)
        self._tape = settings.tape and Tape(settings.tape.path, settings.tape.quota_mb * 1_000_000, mounts)
        self._follower: Follower | None = None
        if isinstance(settings.position, Led):
            self._follower = Follower(settings.position, premises.keys, self.odometer, self._own_trouble)
        self.recorder = self._resumed_recorder(mounts)

        bookmark, repertoire = self.recorder.marks.now, Repertoire(settings.state)
        self._recipes = Recipes(
            settings.state,
            premises.shelf,
            hub.public_key,
            [mount.mm_per_px for mount in mounts],
            bookmark.roll.recipe if bookmark.roll else None,
            leads=not self._follower,
            unfinished_dye=repertoire.dye_of(bookmark.roll),
            for_pieces=for_pieces,
        )
        self._dispatcher = Dispatcher(settings.timeout_s)
        self._couriers = [self._courier_to(worker) for worker in settings.workers]
        self._gate = self._wired_gate()
        self._pipeline = self._resumed_pipeline()
        self._pieces = self._pipeline if isinstance(self._pipeline, PiecePipeline) else None
        self._speedometer = Speedometer(PIECES_WINDOW_S if for_pieces else CLOTH_WINDOW_S)

        conductor, tap = self._pipeline.conductor, self._pipeline.tap
        self._desk = Desk(conductor, self._recipes, bookmark.applied_ids)
        self._sampler = Sampler(tap, hub, premises.keys, mounts[0].mm_per_px)
        self._dyeing = Dyeing(conductor, tap, self._recipes, lambda: mounts[0].calibration)
        shape = () if for_pieces else None if self._live else self._source.shape
        self._frame_keeper = FrameKeeper(settings.state, tap, shape)
        self._at_the_machine: list[Service] = []
        # The line's other nodes, or this one's obedience to its lead.
        self._others: Lead | Obedience | None = None
        self._join_the_line(settings)
        self._controls = self._wired_controls(repertoire)
        self._at_the_machine += self._controls.services
        self._uplink = Uplink(to_hub, self._outbox, self._status, self._want, Viewfinder(tap).picture)
        read = partial(self._metrics.readings, self._pipeline, self._dispatcher, self._outbox, premises.heat)
        resources.enter_context(serving_metrics("node", settings, settings.state, read))

    def _open_source(self, mounts: Sequence[Mount]) -> Source:
        cameras, pieces = self._settings.cameras, self._settings.pieces
        if pieces and isinstance(files := cameras[0].source, Files):
            return open_piece_files(files.path, pieces.arrive)
        source = open_cameras(cameras, self._settings.position, self.odometer, mounts=mounts)
        if pieces and isinstance(source, LiveSource):
            return PieceCamera(source, mounts[0].name, pieces.arrive, self._sensor)
        return source

    def _resumed_recorder(self, mounts: Sequence[Mount]) -> Recorder:
        settings, camera = self._settings, self._settings.cameras[0]
        marks = Marks(
            self._store,
            self._outbox.new_epoch,
            None if self._follower else self._outbox.bookmark(),
            source_id(camera, settings.pieces),
            keeps_count=keeps_count(camera),
        )
        return Recorder(mounts, marks, other_cameras=settings.other_cameras, simulated=self._source.simulated)

    def _resumed_pipeline(self) -> Conveyor:
        source, marks = self._source, self.recorder.marks
        next_setup = self._recipes.for_live_cloth if source.live else self._recipes.for_next_roll
        parts = next_setup, self._dispatcher, self.recorder, self._stopping, self._premises.watches
        if self._settings.pieces:
            return PiecePipeline(ResumedLots(source, marks), *parts, gate=self._gate)
        recorded_px = self.recorder.tracks[0].mount.rows_px(marks.into_roll_um)
        return Pipeline(
            Resumed(source, marks.now.rolls_ended, recorded_px), *parts, keeps_frames=bool(self._tape)
        )

    def _wired_gate(self) -> Gate | None:
        def is_blind() -> bool:
            return self._pipeline.conductor.running.setup is None or bool(self._live and self._live.trouble)

        signals = self._settings.signals
        if signals.gate is None:
            return None
        is_for_good, is_real = bool(signals.accept), not signals.dry_run
        return Gate(signals.gate, self.odometer, is_blind, is_for_good=is_for_good, is_real=is_real)

    def _wired_controls(self, repertoire: Repertoire) -> Controls:
        controls = Controls(
            self._settings,
            repertoire,
            self._pipeline,
            self._desk,
            self.odometer,
            lambda: self.trouble,
            self._gate,
            self._sensor,
        )
        self.recorder.listeners.append(controls.hear)
        if self._pieces:
            self._pieces.listeners.append(controls.hear_of_piece)
        return controls

    def _join_the_line(self, settings: NodeSettings) -> None:
        conductor, listeners, services = (
            self._pipeline.conductor,
            self.recorder.listeners,
            self._at_the_machine,
        )
        if isinstance(settings.position, SerialCounter | ModbusCounter):
            services.append(Encoder(settings.position, self.odometer))
        if self._follower:
            self._others = Obedience(self._follower, conductor, self._recipes)
            services += [self._follower, self._others]
        elif self._live:
            conductor.on_mark = self.odometer.start_roll
        else:
            listeners.append(lambda verdict: self.odometer.note(time.monotonic(), verdict.stretch.to_um))
        if settings.lead:
            keys, signature_of = self._premises.keys, self._recipes.signature_of
            self._others = Lead(settings.lead, keys, self.odometer, conductor, self.recorder, signature_of)
            services.append(self._others)
        if settings.seam_starts_roll:
            listeners.append(SeamCutter(conductor))
        if self._tape:
            listeners.append(self._tape.hear)
            services.append(self._tape)

    @property
    def trouble(self) -> str | None:
        """Why some of the cloth's width is not being inspected."""
        return (self._follower.trouble if self._follower else None) or self._own_trouble()

    def _own_trouble(self) -> str | None:
        parts = (self._live, self._others, self._pieces or self.recorder)
        return next((trouble for part in parts if part and (trouble := part.trouble)), None)

    def run(self) -> None:
        """Returns once stopped, or once the source has ended and the hub has every record."""
        premises, watches, stopping = self._premises, self._premises.watches, self._stopping
        services: list[Service] = [
            self._uplink,
            self._recipes,
            self._desk,
            self._dyeing,
            self._sampler,
            self._calibrator,
            self._frame_keeper,
            *self._couriers,
            *self._at_the_machine,
        ]
        with ExitStack() as running:
            for service in services:
                running.enter_context(in_background(service, stopping))
            with own_worker(
                self._dispatcher,
                premises.shelf.second_stage,
                log_failed_examination,
                stopping,
                watches,
                premises.examining_threads,
            ):
                premises.watchdog.ready()
                self._pipeline.run()
            self._deliver(stopping)

    def _want(self, wanted: Wanted) -> None:
        self._metrics.post.set(wanted.post)
        self._recipes.want(wanted)
        self._sampler.wanted = wanted.sample
        self._calibrator.wanted = wanted
        self._controls.want(wanted)
        for command in wanted.commands:
            self._desk.take(command)

    def _store(self, record: Record, photos: Mapping[str, bytes], bookmark: bytes) -> None:
        (self._follower.store if self._follower else self._outbox.write)(record, photos, bookmark)
        if self._tape:
            self._tape.note(record)
        self._metrics.count(record)
        if isinstance(record, RollStarted):
            log.info("%s %s started", "Lot" if self._pieces else "Roll", record.number)

    def _deliver(self, stopping: Event) -> None:
        if not stopping.is_set():
            log.info("All of the source is inspected. The node exits once the hub has the results.")
        while not (self._outbox.all_delivered() or stopping.is_set()):
            time.sleep(0.1)
        give_up_at_s = time.monotonic() + LAST_DELIVERY_S
        while not self._outbox.all_delivered() and time.monotonic() < give_up_at_s:
            time.sleep(0.1)

    def _courier_to(self, worker: Peer) -> Courier:
        keys = self._premises.keys
        return Courier(
            self._dispatcher,
            f"the worker at {worker.address}",
            lambda: closing(Link[Examined].connect(worker.address, Examined, keys, worker.public_key)),
            self._premises.watches.dispatch,
            lambda: worker.public_key in self._recipes.worker_keys,
        )

    def _status(self) -> Status:
        """The uplink asks every second, connected or not, which shows that it is not stuck."""
        premises = self._premises
        premises.watches.uplink.beat()
        alarms = (
            *self._controls.alarms,
            premises.heat.alarm,
            self._calibrator.alarm,
            # A new line has no recipe yet, which must not hide what is wrong with its camera.
            self._live.trouble if self._live and self._recipes.trouble else None,
            self._tape.alarm if self._tape else None,
            *(courier.trouble for courier in self._couriers),
        )
        pieces = self._pieces
        rate = self._speedometer.per_min(pieces.counted if pieces else self.recorder.seen_um / UM_PER_M)
        self._calibrator.speed_m_per_min = speed = 0.0 if pieces else rate
        return Status(
            self._source.simulated,
            speed,
            premises.device.busy_with or self._recipes.trouble or self.trouble,
            tuple(filter(None, alarms)),
            self._recipes.device,
            time.monotonic(),
            self._desk.receipts,
            self._dyeing.latest,
            self._recipes.ready_engine_id,
            stop=self._controls.stop,
            pieces_per_min=rate if pieces else None,
        )


def run_node(settings: NodeSettings, stopping: Event) -> None:
    with Premises.open(settings, stopping) as premises, ExitStack() as resources:
        Node(settings, premises, resources, stopping).run()
