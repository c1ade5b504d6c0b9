"""Finding a camera among those that the producers know."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from genicam import gentl

from node.sources.cameras.capture import CameraError
from node.sources.cameras.settings import GenICam

SEARCH_MS = 1_000
PATH_VARIABLE = "GENICAM_GENTL64_PATH"


@contextmanager
def opened(camera: GenICam) -> Iterator[Any]:
    with ExitStack() as held:
        # Several producers may each find the same camera.
        found: dict[str, Any] = {}
        for file in _producer_files(camera):
            for each in _cameras_of(file, held):
                found.setdefault(each.serial_number, each)
        serials = [serial for serial in found if camera.serial in (None, serial)]
        if len(serials) != 1:
            names = ", ".join(f"{serial} ({each.model})" for serial, each in found.items()) or "none"
            problem = "set `serial` to choose a camera" if serials else f"no camera {camera.serial or ''}"
            raise CameraError(f"{problem.strip()}. Found: {names}")
        device = found[serials[0]].create_device()
        try:
            _open(device, held, gentl.DEVICE_ACCESS_FLAGS_LIST.DEVICE_ACCESS_EXCLUSIVE)
        except (gentl.AccessDeniedException, gentl.ResourceInUseException) as error:
            raise CameraError(f"another program is using camera {serials[0]}") from error
        yield device


def _producer_files(camera: GenICam) -> list[Path]:
    if camera.producer:
        if not camera.producer.is_file():
            raise CameraError(f"there is no GenTL producer {camera.producer}")
        return [camera.producer]
    folders = filter(None, os.environ.get(PATH_VARIABLE, "").split(os.pathsep))
    if not (files := [file for folder in folders for file in sorted(Path(folder).glob("*.cti"))]):
        raise CameraError(f"no GenTL producer is in {PATH_VARIABLE}. Set `producer` to the maker's .cti file")
    return files


def _cameras_of(file: Path, held: ExitStack) -> Iterator[Any]:
    producer = _open(gentl.GenTLProducer.create_producer(), held, str(file))
    system = _open(producer.create_system(), held)
    system.update_interface_info_list(SEARCH_MS)
    for each in system.interface_info_list:
        # One network card that is down must not hide the cameras on the others.
        with suppress(gentl.GenericException):
            interface = _open(each.create_interface(), held)
            interface.update_device_info_list(SEARCH_MS)
            yield from interface.device_info_list


def _open(module: Any, held: ExitStack, *arguments: object) -> Any:
    module.open(*arguments)
    held.callback(module.close)
    return module
