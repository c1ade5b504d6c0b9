"""The demo: simulated lines and stations with their past, and the user's own images if they bring some."""

import contextlib
import secrets
import signal
import socket
import sys
import tempfile
import time
import webbrowser
from pathlib import Path

from msgspec.structs import replace

from engines.bundle import Engine
from engines.data import leather, zippers
from engines.learn import learn
from engines.pieces.starters import leather_engine, zipper_engine
from node.pieces.settings import PieceSettings
from node.pieces.simulated import SimulatedPieces
from node.settings import CameraSettings, Files
from node.sources import open_files, sample_frames
from node.sources.simulated import Simulation
from protocol.errors import InputError
from rollsight.demo.mill import Line, Mill
from rollsight.demo.story import tell
from rollsight.self_taught import SAMPLE_PIXELS, learn_from_source

USER = "demo"
MM_PER_PX = 0.5
GOOD_FRAMES = 12
# One line mostly passes and the other mostly fails, and together they leave two cores nearly idle.
# The first changes rolls by itself. The second leaves that to the operator, for hours.
ARTICLES = {
    "Poplin": Simulation(
        seed=9, weave="plain", width_px=1536, flaws_per_frame=0.03, speed_m_per_min=18, frames_per_roll=600
    ),
    "Drill": Simulation(
        seed=2, weave="twill", width_px=1536, flaws_per_frame=0.12, speed_m_per_min=15, frames_per_roll=20_000
    ),
}
# Likewise the zippers' lots follow each other, and the hides' lot waits for the operator.
HIDES = SimulatedPieces("leather", seed=1, flawed_share=0.75, pieces_per_min=4, pieces_per_lot=2_000)
ZIPPERS = SimulatedPieces("zipper", seed=1, flawed_share=0.08, pieces_per_min=40, pieces_per_lot=120)


def run_demo(source: Path | None, mm_per_px: float, port: int, *, open_browser: bool) -> None:
    # Each raises KeyboardInterrupt wherever the demo has got to, and all that was started is unwound.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    _check_is_free(port)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="rollsight-demo-") as folder,
        contextlib.closing(Mill(Path(folder), port)) as mill,
    ):
        lines = [_own_line(source, mm_per_px)] if source else []
        lines += [_simulated_line(f"line-{n}", *each) for n, each in enumerate(ARTICLES.items(), 1)]
        lines += _simulated_stations()
        password = _start(mill, lines)
        print(f"Console:  {mill.console_url}\nUser:     {USER}\nPassword: {password}", flush=True)
        _say("Press Ctrl-C to stop. Nothing is kept.")
        if open_browser:
            webbrowser.open(mill.console_url)
        _watch(mill)


def _say(progress: str) -> None:
    print(progress, file=sys.stderr)


def _check_is_free(port: int) -> None:
    """The hub would find out too, but only after the engines had been learned."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"Port {port} is taken, or not ours to use. Choose another with --port.") from error


def learn_article(simulation: Simulation, mm_per_px: float, *, second_look: bool = False) -> Engine:
    good = replace(simulation, flaws_per_frame=0).web()
    # Far from where the line starts, so that it inspects no frame that was learned.
    frames = [(str(index), good.frame(index)[0]) for index in range(10**6, 10**6 + 50 * GOOD_FRAMES, 50)]
    return learn(frames, mm_per_px, second_look=second_look, quick=True, progress=lambda _: None).engine


def _simulated_line(name: str, article: str, simulation: Simulation) -> Line:
    _say(f"Learning {article} from {GOOD_FRAMES} frames of simulated good cloth")
    return Line(name, article, learn_article(simulation, MM_PER_PX), CameraSettings(MM_PER_PX, simulation))


def _simulated_stations() -> list[Line]:
    _say("Learning Nappa from simulated good leather")
    triggered = PieceSettings("frame")
    return [
        Line("hides", "Nappa", leather_engine(), CameraSettings(leather.MM_PER_PX, HIDES), triggered),
        Line(
            "zippers", "Brass zipper", zipper_engine(), CameraSettings(zippers.MM_PER_PX, ZIPPERS), triggered
        ),
    ]


def _own_line(source: Path, mm_per_px: float) -> Line:
    engine = learn_from_source(
        sample_frames([source], SAMPLE_PIXELS), open_files(source).shape, mm_per_px, second_look=False
    )
    return Line(
        "your-images", source.resolve().stem, engine, CameraSettings(mm_per_px, Files(source.resolve()))
    )


def _start(mill: Mill, lines: list[Line]) -> str:
    password = secrets.token_hex(6)
    for line in lines:
        mill.enrol(line)
        mill.upload(line)
    _say("Making up three weeks of rolls, and a few lots")
    with mill.office() as office:
        office.add_user(USER, password)
        tell(office, lines)
    _say(f"Starting a hub, a worker and {len(lines)} nodes")
    mill.start_hub()
    mill.start_worker()
    for line in lines:
        mill.start_node(line)
    return password


def _watch(mill: Mill) -> None:
    """A node whose files have ended exits with 0. Any other exit ends the demo."""
    while True:
        time.sleep(0.5)
        for child in mill.children.values():
            if status := child.process.poll():
                _say(f"The demo's {child.name} ended with status {status}, so the demo stops.")
                raise SystemExit(1)
