"""The child process: one connection to a GenICam camera, and its frames down a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from genicam import genapi, gentl
from harvesters.core import RemoteDevice

from node.sources.cameras.capture import CameraError
from node.sources.cameras.gentl.devices import opened
from node.sources.cameras.gentl.features import configure, lock_for_streaming
from node.sources.cameras.gentl.messages import Arrived, Failed, Idle, Message, write
from node.sources.cameras.gentl.pixels import PixelFormat
from node.sources.cameras.settings import GenICam
from node.sources.cameras.timing import CameraClock

BUFFERS = 16
WAIT_MS = 200
# GigE Vision 1 counts from 1 to this, and round again.
LAST_SHORT_ID = 0xFFFF

_ERRORS = (gentl.GenericException, genapi.GenericException)


def serve(camera: GenICam, pipe: BinaryIO) -> None:
    try:
        with opened(camera) as device:
            nodes = RemoteDevice(module=device, parent=None).node_map
            try:
                configure(nodes, camera)
                with _streaming(device, nodes) as arrivals:
                    for message in _messages(arrivals, nodes):
                        write(pipe, message)
            finally:
                nodes.disconnect()
    except _ERRORS as error:
        write(pipe, Failed(f"its GenTL producer says: {' '.join(str(error).split())}"))
    except CameraError as error:
        write(pipe, Failed(str(error)))


@contextmanager
def _streaming(device: Any, nodes: Any) -> Iterator[Any]:
    with ExitStack() as held:

        def undo(step: Callable[..., object], *arguments: object) -> None:
            held.callback(_if_it_can, step, *arguments)

        stream = device.create_data_stream()
        stream.open(device.data_stream_ids[0])
        undo(stream.close)
        size_bytes = stream.payload_size if stream.defines_payload_size() else nodes.PayloadSize.value
        # The tokens own the memory, so they must outlive the stream.
        tokens = [gentl.BufferToken(bytes(size_bytes), index) for index in range(BUFFERS)]
        buffers = [stream.announce_buffer(token) for token in tokens]
        for buffer in buffers:
            undo(stream.revoke_buffer, buffer)
            stream.queue_buffer(buffer)
        undo(stream.flush_buffer_queue, gentl.ACQ_QUEUE_TYPE_LIST.ACQ_QUEUE_ALL_DISCARD)
        arrivals = gentl.EventManagerNewBuffer(stream.register_event(gentl.EVENT_TYPE_LIST.EVENT_NEW_BUFFER))
        undo(arrivals.unregister_event)
        lock_for_streaming(nodes, True)
        undo(lock_for_streaming, nodes, False)
        stream.start_acquisition(gentl.ACQ_START_FLAGS_LIST.ACQ_START_FLAGS_DEFAULT, -1)
        undo(stream.stop_acquisition, gentl.ACQ_STOP_FLAGS_LIST.ACQ_STOP_FLAGS_KILL)
        nodes.AcquisitionStart.execute()
        undo(nodes.AcquisitionStop.execute)
        yield arrivals


def _if_it_can(step: Callable[..., object], *arguments: object) -> None:
    """A camera that has gone cannot be told to stop, but all else must still be let go."""
    with suppress(*_ERRORS):
        step(*arguments)


def _messages(arrivals: Any, nodes: Any) -> Iterator[Message]:
    rows_px, width_px = nodes.Height.value, nodes.Width.value
    pixel_format = PixelFormat.of(nodes.PixelFormat.get_int_value())
    clock, last_id, number = CameraClock(), None, 0
    while True:
        try:
            arrivals.update_event_data(WAIT_MS)
        except gentl.TimeoutException:
            # Silence may be a stopped line, but only if the camera still answers a read past the cache.
            nodes.Width.get_value(False, True)
            yield Idle()
            continue
        buffer = arrivals.buffer
        at_s = clock.taken_at_s(_told(buffer, "timestamp_ns", 0) / 1e9 or None)
        frame_id = _told(buffer, "frame_id", (last_id or 0) + 1)
        number, last_id = frame_id if last_id is None else number + _ids_apart(last_id, frame_id), frame_id
        yield _with_pixels(Arrived(pixel_format, rows_px, width_px, at_s, number), buffer)
        buffer.parent.queue_buffer(buffer)


def _ids_apart(last_id: int, frame_id: int) -> int:
    """Not above zero if the camera began to count afresh."""
    has_wrapped = frame_id < LAST_SHORT_ID // 8 and LAST_SHORT_ID * 7 // 8 < last_id <= LAST_SHORT_ID
    return frame_id - last_id + (LAST_SHORT_ID + (frame_id == 0) if has_wrapped else 0)


def _told(buffer: Any, fact: str, otherwise: int) -> int:
    """Producers need not tell all."""
    try:
        return int(getattr(buffer, fact))
    except gentl.GenericException:
        return otherwise


def _with_pixels(frame: Arrived, buffer: Any) -> Arrived:
    if not buffer.is_complete():
        # Lost packets may lie anywhere, and there the buffer still holds an older frame.
        return frame
    width_px, rows_px = (
        _told(buffer, "width", 0) or frame.width_px,
        _told(buffer, "height", 0) or frame.rows_px,
    )
    rows_had = min(rows_px, _told(buffer, "delivered_image_height", 0) or rows_px)
    raw = np.frombuffer(buffer.raw_buffer, np.uint8)[_told(buffer, "image_offset", 0) :]
    if padding := _told(buffer, "padding_x", 0):
        stride = frame.pixel_format.size_bytes(width_px) + padding
        raw = raw[: rows_had * stride].reshape(rows_had, stride)[:, :-padding].flatten()
    content = raw[: frame.pixel_format.size_bytes(rows_had * width_px)].data
    return msgspec.structs.replace(
        frame, rows_px=rows_px, width_px=width_px, rows_had=rows_had, content=content
    )


if __name__ == "__main__":
    settings = msgspec.json.decode(sys.argv[1], type=GenICam, dec_hook=lambda _, path: Path(path))
    with open(int(sys.argv[2]), "wb") as to_parent:  # noqa: PTH123
        serve(settings, to_parent)
