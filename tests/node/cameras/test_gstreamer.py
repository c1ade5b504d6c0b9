import os
import signal

import numpy as np
import psutil
import pytest

from node.sources.cameras import gstreamer
from node.sources.cameras.capture import Capture
from node.sources.cameras.settings import Csi, GStreamer
from tests.node.cameras.watching import watching

# A width whose rows GStreamer pads.
RED = "videotestsrc is-live=true pattern=red ! video/x-raw,format=RGB,width=126,height=96,framerate=25/1"


def launchers():
    return [child for child in psutil.Process().children() if child.name() == gstreamer.LAUNCHER]


@pytest.mark.parametrize(("colour", "level"), [(True, (0, 0, 255)), (False, 76)])
def test_a_pipeline_gives_bgr_or_grey_and_leaves_no_child(colour, level):
    with watching(GStreamer(pipeline=RED, colour=colour)) as watcher:
        capture = watcher.have(2)[1]
    assert capture.load().shape == capture.shape == ((96, 126, 3) if colour else (96, 126))
    assert np.abs(capture.load().astype(int) - level).max() <= 6
    assert not launchers()


def test_a_pipeline_that_hangs_is_killed_and_started_again():
    with watching(GStreamer(pipeline=RED, timeout_s=0.5)) as watcher:
        watcher.next(Capture)
        [hung] = launchers()
        hung.send_signal(signal.SIGSTOP)
        assert "no frame for 0.5 s" in watcher.lost()
        watcher.next(Capture)
        assert not hung.is_running()


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [("nosuchsrc", 'no element "nosuchsrc"'), ("videotestsrc num-buffers=1", "ended"), ("a 'b", "quotation")],
)
def test_a_pipeline_that_fails_says_why(pipeline, cause):
    with watching(GStreamer(pipeline=pipeline)) as watcher:
        assert cause in watcher.lost()


def test_a_csi_camera_runs_with_stand_ins_for_the_jetsons_elements(tmp_path, monkeypatch):
    """NVIDIA's two elements exist only on a Jetson. The rest of the command goes to the real launcher."""
    launcher = tmp_path / "launcher"
    launcher.write_text(f"""#!/bin/bash
printf '%s\\n' "$@" > {tmp_path}/arguments
echo "GST_ARGUS: Creating output stream"
while [ "$1" != "!" ]; do shift; done
rest=("${{@/nvvidconv/videoconvert}}")
exec {gstreamer.LAUNCHER} -q videotestsrc is-live=true "${{rest[@]/(memory:NVMM)/}}"
""")
    launcher.chmod(0o755)
    monkeypatch.setattr(gstreamer, "LAUNCHER", os.fspath(launcher))
    with watching(Csi(sensor=1, width_px=128, height_px=96, exposure_us=250, gain_db=6)) as watcher:
        assert watcher.have(1)[0].shape == (96, 128)
    wanted = {"nvarguscamerasrc", "sensor-id=1", "exposuretimerange=250000 250000", "gainrange=1.995 1.995"}
    assert wanted <= set((tmp_path / "arguments").read_text().splitlines())
