"""A lead node and a follower as real services, on one line."""

import itertools
import socket
from contextlib import closing

import cv2
from msgspec.structs import replace

from hub.store.rolls import newest_rolls, segments_of
from node.line.position import Led, SetSpeed
from node.settings import KEY_FILE, CameraSettings, Follower, Leading, NodeSettings, Taping
from node.sources.cameras.settings import Watched
from protocol.keys import KeyPair
from rollsight.demo.mill import Line, Mill
from tests.waiting import eventually


def test_both_nodes_cameras_reach_the_hub_on_one_roll(tmp_path, quick_engine, quick_web):
    cameras = {}
    for name, across_mm in (("left", 0), ("right", 180)):
        (tmp_path / name).mkdir()
        cameras[name] = CameraSettings(0.25, Watched(path=tmp_path / name, timeout_s=600), name, across_mm)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    with closing(mill := Mill(tmp_path / "mill", workers=())), mill.office() as office:
        mill.enrol(Line("loom", "Poplin", quick_engine, cameras["left"]))
        lead_key, key = (
            KeyPair.load_or_create(mill.folder / name / KEY_FILE).public for name in ("loom", "other")
        )
        office.enrol("other", "loom", key)
        mill.start_hub()
        lead = NodeSettings(
            state=mill.folder / "loom",
            engines=mill.folder / "engines",
            hub=mill.peer("loom", "hub"),
            camera=cameras["left"],
        )
        led = Led(address=address, public_key=lead_key)
        mill.start(
            "other", "node", replace(lead, state=mill.folder / "other", camera=cameras["right"], position=led)
        )
        leading, tape = Leading(address, (Follower(key, ("right",)),)), Taping(tmp_path / "tapes")
        mill.start("loom", "node", replace(lead, position=SetSpeed(m_per_min=20), lead=leading, tape=tape))
        images, numbers = [quick_web().frame(index)[0] for index in range(6)], itertools.count()

        def screened_by_both():
            number = next(numbers)
            for name in cameras:
                cv2.imwrite(str(tmp_path / "new.bmp"), images[number % len(images)])
                (tmp_path / "new.bmp").rename(tmp_path / name / f"{number}.bmp")
            with office.database.reading() as session:
                for roll in newest_rolls(session):
                    if {each.camera for each in segments_of(session, roll) if each.left_um} == {*cameras}:
                        return roll.started
            return None

        started = eventually(screened_by_both)
    assert (started.cameras, started.length_from) == (("left", "right"), "speed")
    assert list(tape.path.glob("*.tape"))
    assert list(tape.path.glob("frames/*.bmp"))
