"""OpenCV's real Video4Linux code, over a stand-in for the kernel's driver."""

import json
import os
import subprocess
import sys
from pathlib import Path

from node.sources.cameras.settings import Usb
from tests.node.cameras.watching import watching

SESSION = """
import json, os
from node.sources.cameras.settings import Usb
from tests.node.cameras.watching import watching

device, seen = os.environ["V4L2_DEVICE"], {}
with watching(Usb(device=device, pixel_format="YUYV")) as watcher:
    seen["colour"] = watcher.have(1)[0].load().shape
with watching(Usb(device=device, pixel_format="GREY", exposure_us=7700)) as watcher:
    captures = watcher.have(12)[4:12]
    seen["grey"], seen["level"] = captures[0].load().shape, captures[0].load().mean()
    seen["lost"] = sum(each.frames_lost for each in captures)
    os.rename(device, device + ".away")
    seen["unplugged"] = watcher.lost("plugged")
    os.rename(device + ".away", device)
    watcher.have(len(watcher.captures) + 1)
with watching(Usb(device=device, width_px=1920, height_px=1080)) as watcher:
    seen["refused"] = watcher.lost()
print(json.dumps(seen))
"""


def test_a_usb_camera_is_set_up_read_unplugged_and_found_again(tmp_path):
    driver, device = tmp_path / "v4l2.so", tmp_path / "video0"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, Path(__file__).with_name("v4l2.c")], check=True)
    device.touch()
    environment = {**os.environ, "LD_PRELOAD": str(driver), "V4L2_DEVICE": str(device)}
    root = Path(__file__).parents[3]
    seen = json.loads(subprocess.check_output([sys.executable, "-c", SESSION], env=environment, cwd=root))
    assert (seen["colour"], seen["grey"], seen["level"], seen["lost"]) == ([96, 128, 3], [96, 128], 77, 2)
    assert f"there is no {device}" in seen["unplugged"]
    assert "does not take width_px = 1920" in seen["refused"]
    assert "128 x 96 px" in seen["refused"]


def test_a_file_that_is_no_camera_is_named(tmp_path):
    (device := tmp_path / "video1").touch()
    with watching(Usb(device=str(device))) as watcher:
        assert f"{device} is in use, or is no camera" in watcher.lost()
