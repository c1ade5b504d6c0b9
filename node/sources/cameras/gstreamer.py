"""GStreamer pipelines, a Jetson's CSI camera among them.

Only the system's `gst-launch-1.0` has the board's plug-ins. Raw frames come from it in Matroska, which
carries their size and time.
"""

import shlex
import shutil
from contextlib import suppress

import av

from node.sources.cameras.camera import Connection
from node.sources.cameras.capture import CameraError
from node.sources.cameras.child import Child
from node.sources.cameras.decoding import decoded
from node.sources.cameras.settings import Csi, GStreamer

LAUNCHER = "gst-launch-1.0"


def connect(camera: Csi | GStreamer) -> Connection:
    if shutil.which(LAUNCHER) is None:
        raise CameraError(f"{LAUNCHER} is not installed. Debian has it in gstreamer1.0-tools")
    source = csi_pipeline(camera) if isinstance(camera, Csi) else camera.pipeline
    layout = "BGR" if camera.colour else "GRAY8"
    tail = f"! videoconvert ! video/x-raw,format={layout} ! matroskamux streamable=true timecodescale=100000"
    command = [LAUNCHER, "--quiet", "--no-fault", *shlex.split(f"{source} {tail} ! fdsink sync=false")]
    with Child(lambda descriptor: [*command, f"fd={descriptor}"]) as child:
        with suppress(av.FFmpegError), av.open(child, "r", "matroska", {"probesize": "32"}) as container:
            for capture in decoded(container):
                child.patience_s = camera.timeout_s
                yield capture
        raise CameraError(f"GStreamer {child.cause_of_silence(line=0)}")


def csi_pipeline(camera: Csi) -> str:
    source = f"nvarguscamerasrc sensor-id={camera.sensor} tnr-mode=0 ee-mode=0"
    if camera.exposure_us is not None:
        exposure_ns = round(camera.exposure_us * 1000)
        source += f" exposuretimerange='{exposure_ns} {exposure_ns}'"
    if camera.gain_db is not None:
        gain = f"{10 ** (camera.gain_db / 20):.3f}"
        source += f" gainrange='{gain} {gain}' ispdigitalgainrange='1 1'"
    if camera.colour:
        # A fixed white balance, for daylight. An automatic one would turn every dye towards grey.
        source += " wbmode=5"
    size = f"width={camera.width_px},height={camera.height_px},framerate={camera.frames_per_s}/1"
    layout = "BGRx" if camera.colour else "GRAY8"
    return f"{source} ! video/x-raw(memory:NVMM),{size} ! nvvidconv ! video/x-raw,format={layout}"
