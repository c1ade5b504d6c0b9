"""A simulated machine, end to end: three cameras, an encoder and a stop signal, on real servers.

The cloth speeds up, stops, backs up and runs on, and frames are dropped. The left camera streams H.264
over RTSP, and the others are GenICam cameras. A Modbus server holds the count and takes the stop.
"""

import argparse
import socket
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
from msgspec.structs import replace
from pymodbus.pdu import ModbusPdu

from benchmarks.rigs.cloth import SPOT_RADIUS_PX, Lens, Spot, spotted
from benchmarks.rigs.gentl import GenTlRig, RigCamera
from benchmarks.rigs.plc import READ_HOLDING, Plc
from benchmarks.rigs.rtsp import Feed, RtspServer
from engines.bundle import Engine
from engines.data.web import GeneratedWeb
from engines.learn import learn
from hub.changes import TERMINAL
from hub.floor.commands import give, latest_command, running_roll
from hub.lines import line_named, line_states
from hub.store.rolls import newest_rolls, summary_of
from node.line.position import Led, ModbusCounter, OwnMotion, Position
from node.settings import KEY_FILE, CameraSettings, Follower, Leading, NodeSettings
from node.signals import settings as wiring
from node.sources.camera import mounted
from protocol.commands import NextRoll
from protocol.geometry import UM_PER_M, UM_PER_MM
from protocol.keys import KeyPair
from protocol.recipe import StopRules
from protocol.roll.summary import RollSummary
from rollsight.demo.mill import Mill

LINE, MM_PER_PX, UM_PER_PX = "frame", 0.5, 500
WEB_PX, CLOTH_PX, SHAPE = 1400, 1288, (256, 512)
# Each camera's first column, and how far upstream it lies. The middle one sees the cloth first.
VIEWS = {"left": (0, -120), "middle": (444, 0), "right": (888, -120)}
FRAMES_PER_S = 20
MM_PER_COUNT = 0.05
LEAD_IN_UM = 200_000
# Seconds, and the speed in m/min that is reached by their end.
RIDE = [
    (2, 8),
    (2, 8),
    (2, 24),
    (3, 24),
    (1, 0),
    (2, 0),
    (1, -12),
    (1.5, -12),
    (1, 0),
    (2, 30),
    (5, 30),
    (2, 0),
]
# It takes the roll's end past the cameras that lie downstream.
RUN_OUT = [(1, 10), (1, 0)]
DROPPED_ONE_IN = 23
STOP, CLEAR_STOP = 0, 0
PATIENCE_S = 120


def places_um(ride: Sequence[tuple[float, float]]) -> Any:
    """For each millisecond."""
    times_s, speeds = np.cumsum([0, *(each for each, _ in ride)]), [0, *(each for _, each in ride)]
    return np.cumsum(np.interp(np.arange(0, times_s[-1], 0.001), times_s, speeds)) * UM_PER_M / 60_000


def await_(look: Callable[[], Any]) -> Any:
    give_up_at_s = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        if time.monotonic() > give_up_at_s:
            raise TimeoutError("The line did not get there.")
        time.sleep(0.2)
    return seen


class CountingPlc(Plc):
    """Its one register is a counter, which is up to date whenever it is read."""

    at_um: Callable[[float], float] = staticmethod(lambda _: 0.0)

    def _note(self, is_sending: bool, pdu: ModbusPdu) -> ModbusPdu:
        if is_sending and pdu.function_code == READ_HOLDING:
            # Sixteen bits, so it wraps every 3.3 m.
            pdu.registers = [round(self.at_um(time.monotonic()) / UM_PER_MM / MM_PER_COUNT) % 65_536]
        return super()._note(is_sending, pdu)


class Machine:
    """It shows each camera the cloth where it is at that moment, and clears each stop."""

    def __init__(self, plc: Plc, lenses: list[Lens], feeds: list[Feed | RigCamera]) -> None:
        self._plc, self._lenses, self._feeds = plc, lenses, feeds
        self._ride = (0.0, np.array([float(LEAD_IN_UM)]))
        self._stopping = Event()
        self._threads = [
            Thread(target=self._clear_stops),
            *(Thread(target=self._film, args=[n]) for n in range(3)),
        ]
        # For each camera, when it took each frame that it sent, and where the cloth was.
        self.taken: list[list[tuple[float, float]]] = [[] for _ in lenses]
        self._zero_s = time.monotonic()
        for thread in self._threads:
            thread.start()

    def at_um(self, at_s: float) -> float:
        from_s, places = self._ride
        return float(places[min(max(int((at_s - from_s) * 1000), 0), len(places) - 1)])

    def run(self, ride: Sequence[tuple[float, float]]) -> None:
        places = self.at_um(time.monotonic()) + places_um(ride)
        self._ride = (time.monotonic(), places)
        time.sleep(len(places) / 1000 + 1)

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _clear_stops(self) -> None:
        is_clearing = False
        while not self._stopping.wait(0.1):
            last = self._plc.changes[-1:]
            if is_clearing != (
                is_clearing := bool(last) and last[0][2] and time.monotonic() > last[0][0] + 0.4
            ):
                self._plc.set_input(CLEAR_STOP, is_clearing)

    def _film(self, camera: int) -> None:
        while True:
            number = int((time.monotonic() - self._zero_s) * FRAMES_PER_S) + 1
            due_s = self._zero_s + number / FRAMES_PER_S
            at_um = self.at_um(due_s)
            picture = self._lenses[camera].picture(at_um)
            if self._stopping.wait(due_s - time.monotonic()):
                return
            if (number + 7 * camera) % DROPPED_ONE_IN:
                if isinstance(feed := self._feeds[camera], Feed):
                    feed.send(picture, number)
                else:
                    feed.send(picture, number, at_s=due_s)
                self.taken[camera].append((due_s, at_um))


def start_line(
    mill: Mill, engine: Engine, cameras: list[CameraSettings], position: Position, plc: Plc, nodes: int
) -> None:
    engine.save(mill.folder / "engines" / "plain.engine")
    keys = {
        name: KeyPair.load_or_create(mill.folder / name / KEY_FILE).public
        for name in ("lead", "other")[:nodes]
    }
    with mill.office() as office:
        for name, key in keys.items():
            office.enrol(name, LINE, key)
        office.set_recipe(LINE, "plain", engine.id, stops=StopRules(any_flaw=True))
    mill.start_hub()
    signals = wiring.SignalSettings(
        plc=wiring.Plc("127.0.0.1", plc.port),
        stop=wiring.Point(coil=STOP),
        clear_stop=wiring.Point(discrete_input=CLEAR_STOP),
    )
    lead = NodeSettings(
        state=mill.folder / "lead",
        engines=mill.folder / "engines",
        hub=mill.peer("lead", "hub"),
        camera=tuple(cameras),
        position=position,
        signals=signals,
    )
    if nodes == 2:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
        led = Led(address=address, public_key=keys["lead"])
        other = replace(
            lead,
            state=mill.folder / "other",
            camera=cameras[-1],
            position=led,
            signals=wiring.SignalSettings(),
        )
        mill.start("other", "node", other)
        leading = Leading(address, (Follower(keys["other"], (cameras[-1].name,)),))
        lead = replace(lead, camera=tuple(cameras[:-1]), lead=leading)
    mill.start("lead", "node", lead)


def run_roll(mill: Mill, machine: Machine) -> RollSummary:
    with mill.office() as office:

        def read(look: Callable[[Any], Any]) -> Any:
            with office.database.reading() as session:
                return look(session)

        def outcome(session: Any) -> object:
            latest = latest_command(session, line_named(session, LINE))
            return latest and latest.outcome

        def command(starts: NextRoll | None) -> None:
            with office.database.writing() as session:
                line = line_named(session, LINE)
                give(session, TERMINAL, line, str(uuid.uuid4()), running_roll(session, line), starts)
            await_(lambda: read(outcome))

        def roll(session: Any) -> RollSummary | None:
            summaries = (summary_of(session, row) for row in newest_rolls(session) if row.number == "R1")
            return next(
                (each for each in summaries if each.has_ended and not each.cloth.awaited_cameras), None
            )

        await_(lambda: read(newest_rolls))
        await_(
            lambda: read(
                lambda session: all("no roll was" in each for each in line_states(session)[0].problems)
            )
        )
        time.sleep(2)
        command(NextRoll("R1"))
        machine.run(RIDE)
        command(None)
        machine.run(RUN_OUT)
        summary: RollSummary = await_(lambda: read(roll))
        return summary


def stop_delays_ms(machine: Machine, plc: Plc, spots: list[Spot]) -> Iterator[float]:
    """From the first frame of any camera that shows a whole spot to the stop at the server."""
    stops_s = [at_s for at_s, coil, is_on in plc.changes if coil == STOP and is_on]
    for spot in spots:
        shown_s = min(
            next(
                at_s
                for at_s, at_um in taken
                if at_um / UM_PER_PX + along_px + SHAPE[0] >= spot.row_px + SPOT_RADIUS_PX
            )
            for taken, (left_px, along_px) in zip(machine.taken, VIEWS.values(), strict=True)
            if left_px <= spot.column_px < left_px + SHAPE[1]
        )
        # Part of a spot is often enough, a frame earlier.
        yield next((1000 * (at_s - shown_s) for at_s in stops_s if -0.3 < at_s - shown_s < 1), float("inf"))


def measure(cloth: Any, engine: Engine, by: str, nodes: int) -> str:
    first_px, length_um = LEAD_IN_UM // UM_PER_PX + SHAPE[0], places_um(RIDE)[-1]
    shares, columns_px = (0.06, 0.3, 0.52, 0.74, 0.95), (200, 478, 700, 922, 1200)
    spots = [
        Spot(first_px + round(share * length_um / UM_PER_PX), x)
        for share, x in zip(shares, columns_px, strict=True)
    ]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plc, server, rig = (
            stack.enter_context(CountingPlc()),
            stack.enter_context(RtspServer()),
            stack.enter_context(GenTlRig()),
        )
        feeds: list[Feed | RigCamera] = [stack.enter_context(server.publish("left", SHAPE, FRAMES_PER_S))]
        feeds += [rig.camera(name, SHAPE) for name in list(VIEWS)[1:]]
        cameras = [
            CameraSettings(MM_PER_PX, feed.settings, name, left_px * MM_PER_PX, along_px * MM_PER_PX)
            for feed, (name, (left_px, along_px)) in zip(feeds, VIEWS.items(), strict=True)
        ]
        web = spotted(cloth, spots)
        lenses = [Lens(web, mounted(camera), SHAPE) for camera in cameras]
        machine = stack.enter_context(closing(Machine(plc, lenses, feeds)))
        plc.at_um = machine.at_um
        encoder = ModbusCounter(
            host="127.0.0.1", port=plc.port, mm_per_count=MM_PER_COUNT, bits=16, most_m_per_min=60
        )
        mill = stack.enter_context(closing(Mill(folder, workers=())))
        start_line(mill, engine, cameras, encoder if by == "encoder" else OwnMotion(), plc, nodes)
        roll = run_roll(mill, machine)
    on_roll = [Spot(spot.row_px - first_px, spot.column_px) for spot in spots]
    miss_mm = max(
        min((spot.miss_mm(each, MM_PER_PX) for each in roll.defects), default=np.inf) for spot in on_roll
    )
    delays_ms = list(stop_delays_ms(machine, plc, spots))
    print(f"Stops, in ms: {[round(each, 0) for each in delays_ms]}", file=sys.stderr)
    for stretch in roll.uninspected:
        print(f"Uninspected: {stretch.from_um} to {stretch.to_um} um, {stretch.description}", file=sys.stderr)
    cells = (
        by,
        str(nodes),
        f"{100 * (roll.length_um / length_um - 1):+.3f}% of {length_um / UM_PER_M:.2f} m",
        f"{len(roll.defects)} of {len(spots)}",
        f"{miss_mm:.1f} mm",
        f"{(roll.width_um or 0) / UM_PER_MM - CLOTH_PX * MM_PER_PX:+.1f} mm",
        f"{roll.uninspected_um / UM_PER_MM:.0f} mm",
        f"{statistics.median(delays_ms):.0f}, {max(delays_ms):.0f} ms",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--by", choices=["encoder", "motion"], nargs="+", default=["encoder", "motion"])
    parser.add_argument("--nodes", type=int, choices=[1, 2], nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    rows_px = round((2 * LEAD_IN_UM + places_um(RIDE).max() + places_um(RUN_OUT)[-1]) / UM_PER_PX) + SHAPE[0]
    cloth = GeneratedWeb(7, "plain", WEB_PX, rows_px).frame(0)[0]
    others = GeneratedWeb(7, "plain", WEB_PX, SHAPE[0])
    frames = [(str(index), others.frame(index)[0]) for index in range(1_000, 1_600, 50)]
    engine = learn(frames, MM_PER_PX, second_look=False, quick=True).engine
    print("| By | Nodes | Length | Defects | Worst place | Width | Uninspected | Stop: median, worst |")
    print("|---|---|---|---|---|---|---|---|")
    for by in arguments.by:
        for nodes in arguments.nodes:
            print(measure(cloth, engine, by, nodes), flush=True)


if __name__ == "__main__":
    main()
