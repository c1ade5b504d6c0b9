"""TensorRT, strictly: each version has only its own calls, and fails as quietly as the real one does.

ONNX Runtime computes the results. FP16 by the builder's flag is imitated by rounding them.
"""

import enum
import os
import pickle
import signal
import sys
import time
from types import SimpleNamespace

import fake_control
import numpy as np
import onnxruntime
from pycuda import driver

__version__ = os.environ["FAKE_TENSORRT_VERSION"]
_VERSION = tuple(map(int, __version__.split(".")[:2]))
_HAS_OLD_CALLS, _HAS_NEW_CALLS, _STRONGLY_TYPED = _VERSION < (10, 0), _VERSION >= (8, 5), _VERSION >= (11, 0)

BuilderFlag = enum.Enum("BuilderFlag", "TF32" if _STRONGLY_TYPED else "TF32 FP16")
NetworkDefinitionCreationFlag = enum.IntEnum("Flag", {} if _STRONGLY_TYPED else {"EXPLICIT_BATCH": 0})
if _HAS_NEW_CALLS:
    MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")


def _error(text, result):
    print("[TRT] [E]", text, file=sys.stderr, flush=True)
    return result


def _session(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _hang_if_told(fault):
    if fake_control.strikes(fault):
        fake_control.note("hanging")
        time.sleep(3600)


class Logger:
    ERROR = 1

    def __init__(self, severity):
        pass


class OnnxParser:
    def __init__(self, network, logger):
        self._network, self._errors = network, []

    num_errors = property(lambda self: len(self._errors))

    def get_error(self, index):
        return self._errors[index]

    def parse(self, graph):
        if _HAS_OLD_CALLS and self._network.flags != 1:
            self._errors.append("only networks with an explicit batch dimension are supported")
        elif b"NonZero" in graph and not _HAS_NEW_CALLS:
            self._errors.append("No importer registered for op: NonZero")
        else:
            self._network.graph = graph
        return not self._errors


class _Profile:
    def __init__(self):
        self.bounds = {}

    def set_shape(self, name, smallest, usual, largest):
        if not np.all(np.diff([smallest, usual, largest], axis=0) >= 0):
            raise RuntimeError("Shape provided for opt is inconsistent with other shapes.")
        self.bounds[name] = (smallest, largest)


class _Config:
    __slots__ = ["bounds", "flags", "max_workspace_size" if _HAS_OLD_CALLS else "unused"]

    def __init__(self):
        self.flags, self.bounds = {"TF32"}, {}

    def set_flag(self, flag):
        self.flags.add(flag.name)

    def clear_flag(self, flag):
        self.flags.discard(flag.name)

    def add_optimization_profile(self, profile):
        self.bounds = profile.bounds
        return 0

    if _HAS_NEW_CALLS:

        def set_memory_pool_limit(self, pool, size):
            assert pool is MemoryPoolType.WORKSPACE


class Builder:
    def __init__(self, logger):
        driver.need_context()
        self.create_builder_config, self.create_optimization_profile = _Config, _Profile

    def create_network(self, flags):
        assert _HAS_OLD_CALLS or flags == 0
        return SimpleNamespace(flags=flags, graph=None)

    def build_serialized_network(self, network, config):
        fp16 = "FP16" in config.flags or (_STRONGLY_TYPED and b".fp16" in network.graph)
        assert fp16 or "TF32" not in config.flags
        fake_control.note("build fp16" if fp16 else "build float32")
        _hang_if_told("hang-in-build")
        if fake_control.strikes("refuse-build"):
            return _error("Could not find any implementation for node", None)
        for tensor in _session(network.graph).get_inputs():
            if tensor.name not in config.bounds and not all(isinstance(size, int) for size in tensor.shape):
                return _error("Network has dynamic inputs, but no optimization profile", None)
        is_wrong = fp16 and fake_control.has("wrong-fp16")
        return memoryview(pickle.dumps((__version__, network.graph, config.bounds, fp16, is_wrong)))


class Runtime:
    def __init__(self, logger):
        driver.need_context()

    def deserialize_cuda_engine(self, plan):
        driver.need_context()
        version, *rest = pickle.loads(plan)
        if version != __version__ or fake_control.strikes("refuse-plan"):
            return _error("Version tag does not match", None)
        return _Engine(*rest)


class _Engine:
    def __init__(self, graph, bounds, fp16, is_wrong):
        self.session, self.bounds, self.fp16, self.is_wrong = _session(graph), bounds, fp16, is_wrong
        self.inputs = {tensor.name: tensor.shape for tensor in self.session.get_inputs()}
        self.outputs = [tensor.name for tensor in self.session.get_outputs()]
        # TensorRT does not promise the graph's order.
        self.names = [*self.inputs, *self.outputs][::-1]
        if _HAS_OLD_CALLS:
            self.num_bindings, self.get_binding_name = len(self.names), self.names.__getitem__
        if _HAS_NEW_CALLS:
            self.num_io_tensors = len(self.names)

    def create_execution_context(self):
        return None if fake_control.strikes("out-of-memory") else _Context(self)


class _Context:
    def __init__(self, engine):
        self._engine, self._shapes, self._addresses, self._is_running = engine, {}, {}, False
        self._output_shapes = {}
        names = engine.names
        if _HAS_OLD_CALLS:
            self.set_binding_shape = lambda index, shape: self._set_shape(names[index], shape)
            self.get_binding_shape = lambda index: self._shape(names[index])
            self.execute_async_v2 = lambda bindings, handle: self._enqueue(
                {name: bindings[index] for index, name in enumerate(names)}, handle
            )
        if _HAS_NEW_CALLS:
            self.set_input_shape, self.get_tensor_shape = self._set_shape, self._shape
            self.set_tensor_address = self._set_address
            self.execute_async_v3 = lambda handle: self._enqueue(dict(self._addresses), handle)

    def _check_idle(self):
        driver.need_context()
        assert not self._is_running, "an execution context was used while it ran"

    def _set_shape(self, name, shape):
        self._check_idle()
        smallest, largest = self._engine.bounds.get(name) or [self._engine.inputs[name]] * 2
        if not np.all(np.diff([smallest, shape, largest], axis=0) >= 0):
            return _error("the shape does not satisfy the optimization profile", False)
        self._shapes[name] = shape
        return True

    def _set_address(self, name, address):
        self._check_idle()
        self._addresses[name] = address
        return type(address) is int and name in self._engine.names

    def _shape(self, name):
        key = tuple(sorted(self._shapes.items()))
        if key not in self._output_shapes:
            blanks = {each: np.zeros(shape, np.float32) for each, shape in self._shapes.items()}
            self._output_shapes[key] = [output.shape for output in self._engine.session.run(None, blanks)]
        return self._output_shapes[key][self._engine.outputs.index(name)]

    def _enqueue(self, addresses, handle):
        self._check_idle()
        if set(addresses) != set(self._engine.names) or fake_control.strikes("refuse-run"):
            return _error("Cuda Runtime (unspecified launch failure)", False)
        self._is_running = True
        driver.streams[handle].waiting.append(lambda: self._compute(addresses, handle))
        return True

    def _compute(self, addresses, handle):
        if fake_control.strikes("crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        _hang_if_told("hang")
        if fake_control.strikes("await-another-copy"):
            while not any(other.waiting for other in list(driver.streams.values()) if other.handle != handle):
                time.sleep(0.01)
            fake_control.note("overlap")
        feed = {
            name: driver.floats_at(addresses[name], np.prod(shape)).reshape(shape)
            for name, shape in self._shapes.items()
        }
        for index, result in enumerate(self._engine.session.run(None, feed)):
            result = result.astype(np.float16) if self._engine.fp16 else result
            target = driver.floats_at(addresses[self._engine.outputs[index]], result.size)
            target[:] = result.ravel() * (0.5 if self._engine.is_wrong else 1)
        self._is_running = False
