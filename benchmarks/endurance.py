"""A real node's memory over a long run, with stage 2 in the node: python -m benchmarks.endurance [MINUTES]"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from engines.learn import learn
from node.settings import CameraSettings
from node.sources.simulated import Simulation
from rollsight.demo.mill import Line, Mill

MM_PER_PX = 0.25
# Two frames a second. Drawing them costs far more than inspecting them.
SIMULATION = Simulation(seed=7, width_px=4096, speed_m_per_min=7.68, frames_per_roll=600)
READINGS = 12


def main(folder: Path, minutes: float) -> None:
    frames = [(str(index), SIMULATION.web().frame(index)[0]) for index in range(100_000, 100_010)]
    camera = CameraSettings(name="top", mm_per_px=MM_PER_PX, source=SIMULATION)
    line = Line("line", "plain", learn(frames, MM_PER_PX).engine, camera)
    with closing(Mill(folder, workers=())) as mill:
        mill.enrol(line)
        mill.start_hub()
        mill.start_node(line)
        processes = {name: psutil.Process(child.process.pid) for name, child in mill.children.items()}
        for reading in range(1, READINGS + 1):
            time.sleep(minutes * 60 / READINGS)
            sizes = (f"{name} {each.memory_info().rss / 1e6:.0f} MB" for name, each in processes.items())
            print(f"{minutes * reading / READINGS:4.0f} min:", ", ".join(sizes), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), float(sys.argv[1]) if sys.argv[1:] else 60)
