"""GenICam cameras that send the pixels they are given, through a GenTL producer built from producer.c."""

import socket
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harvesters.util.pfnc import dict_by_names

from engines.arrays import Array
from node.sources.cameras.settings import GenICam

XML_AT = 0x1000
REGISTER_BYTES = 8
FORMATS = [name for name in dict_by_names if name.startswith(("Mono", "Bayer", "RGB8", "BGR8", "YUV422_8"))]
FORMATS = [name for name in FORMATS if dict_by_names[name] < 1 << 31]

INTEGERS = ("Width", "Height", "PayloadSize", "TLParamsLocked")
FLOATS = {"ExposureTime": (10, 1e5), "Gain": (0, 24), "AcquisitionLineRate": (1, 8e4)}
CHOICES = {
    "PixelFormat": {name: dict_by_names[name] for name in FORMATS},
    "ExposureAuto": {"Continuous": 0, "Off": 1},
    "TriggerSelector": {"FrameStart": 0, "LineStart": 1},
    "TriggerMode": {"Off": 0, "On": 1},
    "TriggerSource": {"Software": 0, "Line1": 1, "Encoder0": 2},
}
COMMANDS = ("AcquisitionStart", "AcquisitionStop")
ADDRESSES = {
    name: index * REGISTER_BYTES for index, name in enumerate([*INTEGERS, *FLOATS, *CHOICES, *COMMANDS])
}


def _feature(kind: str, name: str, before: str = "", after: str = "") -> str:
    register = "FloatReg" if kind == "Float" else "IntReg"
    return (
        f'<{kind} Name="{name}">{before}<pValue>{name}Reg</pValue>{after}</{kind}>'
        f'<{register} Name="{name}Reg"><Address>{ADDRESSES[name]}</Address><Length>{REGISTER_BYTES}</Length>'
        f"<AccessMode>RW</AccessMode><pPort>Device</pPort><Endianess>LittleEndian</Endianess></{register}>"
    )


def _description() -> bytes:
    features = [_feature("Integer", name) for name in INTEGERS]
    features += [_feature("Command", name, after="<CommandValue>1</CommandValue>") for name in COMMANDS]
    for name, (least, most) in FLOATS.items():
        features.append(_feature("Float", name, after=f"<Min>{least}</Min><Max>{most}</Max>"))
    for name, choices in CHOICES.items():
        entries = (f'<EnumEntry Name="{k}"><Value>{v}</Value></EnumEntry>' for k, v in choices.items())
        features.append(_feature("Enumeration", name, before="".join(entries)))
    guid = "00000000-0000-0000-0000-000000000000"
    return (
        '<?xml version="1.0" encoding="utf-8"?><RegisterDescription ModelName="Rig" VendorName="rollsight" '
        'StandardNameSpace="None" SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" '
        f'MajorVersion="1" MinorVersion="0" SubMinorVersion="0" ProductGuid="{guid}" VersionGuid="{guid}" '
        'xmlns="http://www.genicam.org/GenApi/Version_1_1"><Category Name="Root"/><Port Name="Device"/>'
        f"{''.join(features)}</RegisterDescription>"
    ).encode()


@dataclass(frozen=True)
class RigCamera:
    """It holds only paths, so another process may read it or send through it."""

    settings: GenICam
    memory: Path
    shape: tuple[int, ...]

    def send(
        self,
        pixels: Array,
        number: int,
        rows_lost: int = 0,
        *,
        incomplete: bool = False,
        padding: int = 0,
        at_s: float | None = None,
    ) -> bool:
        """`pixels` are rows as the pixel format lays them out. False if nobody is streaming.

        A frame with `rows_lost` ends early. One that is `incomplete` has lost packets.
        It is stamped as taken now, or at `at_s`.
        """
        rows_px, width_px = self.shape[:2]
        rows = np.ascontiguousarray(pixels[: rows_px - rows_lost]).view(np.uint8)
        content = np.pad(rows.reshape(len(rows), -1), [(0, 0), (0, padding)]).tobytes()
        facts = (
            number,
            round(1e9 * (at_s or time.monotonic())),
            width_px,
            rows_px,
            len(rows),
            padding,
            incomplete,
            len(content),
        )
        with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self.memory.with_suffix(".frames")))
            link.sendall(struct.pack("<8Q", *facts) + content)
            return True
        return False

    def feature(self, name: str) -> float | str:
        layout = "<d" if name in FLOATS else "<Q"
        value: float = struct.unpack_from(layout, self.memory.read_bytes(), ADDRESSES[name])[0]
        return next((entry for entry, code in CHOICES.get(name, {}).items() if code == value), value)

    def unplug(self) -> None:
        self.memory.unlink()


class GenTlRig:
    def __enter__(self) -> "GenTlRig":
        # Its own, since a socket's path must be short.
        self._folder = tempfile.TemporaryDirectory()
        self.producer = Path(self._folder.name) / "rig.cti"
        source, folder = Path(__file__).with_name("producer.c"), f'-DFOLDER="{self._folder.name}"'
        subprocess.run(["cc", "-shared", "-fPIC", folder, "-o", self.producer, source], check=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def camera(self, serial: str, shape: tuple[int, ...], pixel_format: str = "Mono8") -> RigCamera:
        """Plugs one in, fresh from the factory."""
        rows_px, width_px = shape[:2]
        memory = bytearray(XML_AT) + _description()
        for name, value in [
            ("Width", width_px),
            ("Height", rows_px),
            ("PayloadSize", rows_px * (width_px * 3 + 16)),
            ("PixelFormat", dict_by_names[pixel_format]),
        ]:
            struct.pack_into("<Q", memory, ADDRESSES[name], value)
        path = self.producer.with_name(f"{serial}.camera")
        path.with_suffix(".new").write_bytes(memory)
        path.with_suffix(".new").replace(path)
        return RigCamera(GenICam(producer=self.producer, serial=serial), path, shape)
