"""pycuda, strictly. Nothing queued on a stream happens until something waits for it."""

import itertools
import threading
import weakref
from types import SimpleNamespace

import fake_control
import numpy as np

event_flags = SimpleNamespace(BLOCKING_SYNC=1)
streams = weakref.WeakValueDictionary()
_allocations = weakref.WeakValueDictionary()
_numbers = itertools.count(1)
_thread = threading.local()
_initialised = []


class LogicError(Exception):
    pass


def need_context():
    if not getattr(_thread, "contexts", 0):
        raise LogicError("no currently active context")


def init():
    if fake_control.has("no-gpu"):
        raise RuntimeError("cuInit failed: no CUDA-capable device is detected")
    _initialised.append(True)


class _Context:
    def push(self):
        _thread.contexts = getattr(_thread, "contexts", 0) + 1


class Device:
    def __init__(self, ordinal):
        if not _initialised or ordinal != 0:
            raise LogicError("cuDeviceGet failed")

    def name(self):
        return "Other GPU" if fake_control.has("other-gpu") else "Fake GPU"

    def compute_capability(self):
        return (5, 2) if fake_control.has("no-fp16") else (5, 3)

    def retain_primary_context(self):
        return _Context()


class _PageLocked(np.ndarray):
    """Its slices are of this class too, and own no data, which a copy would."""


def pagelocked_empty(shape, dtype):
    need_context()
    return np.full(shape, np.nan, dtype).view(_PageLocked)


class _Allocation:
    def __init__(self, size):
        self.address = next(_numbers) << 32
        self.floats = np.full(size // 4, np.nan, np.float32)
        _allocations[self.address] = self

    def __int__(self):
        return self.address


def mem_alloc(size):
    need_context()
    return _Allocation(size)


def floats_at(address, count):
    if address not in _allocations or _allocations[address].floats.size < count:
        raise LogicError("an illegal memory access was encountered")
    return _allocations[address].floats[:count]


class Stream:
    def __init__(self):
        need_context()
        self.handle = next(_numbers)
        self.waiting = []
        self.done = 0
        streams[self.handle] = self

    def run_until(self, count):
        need_context()
        while self.done < count:
            self.done += 1
            self.waiting.pop(0)()

    def synchronize(self):
        self.run_until(self.done + len(self.waiting))


class Event:
    def __init__(self, flags=0):
        need_context()

    def record(self, stream):
        self._stream, self._count = stream, stream.done + len(stream.waiting)

    def synchronize(self):
        self._stream.run_until(self._count)


def _check_copy(on_host):
    need_context()
    if not isinstance(on_host, _PageLocked) or on_host.flags.owndata or not on_host.flags.c_contiguous:
        raise LogicError("an asynchronous copy needs page-locked memory")


def memcpy_htod_async(on_gpu, on_host, stream):
    _check_copy(on_host)
    address = int(on_gpu)
    stream.waiting.append(lambda: np.copyto(floats_at(address, on_host.size), on_host.ravel()))


def memcpy_dtoh_async(on_host, on_gpu, stream):
    _check_copy(on_host)
    address = int(on_gpu)
    stream.waiting.append(lambda: np.copyto(on_host.ravel(), floats_at(address, on_host.size)))
