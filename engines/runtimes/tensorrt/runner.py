"""The only code that touches TensorRT and pycuda.

JetPack has TensorRT for its system Python alone, so this file runs on Python 3.6 to 3.12 and imports nothing
of ours. Each argument is a lane, "CONNECTION,MEMORY": two file descriptors. A lane answers one JSON request
at a time, and its float32 tensors lie end to end in its shared memory.

Most of TensorRT's calls report failure by what they return, so every result is checked.
"""

# ruff: noqa: UP006, UP035

import hashlib
import io
import json
import os
import sys
import threading
from collections import OrderedDict
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Dict, List, Tuple

import numpy as np

# What the builder may try out. The first Jetson Nano has 2 or 4 GB for everything.
WORKSPACE_BYTES = 256 << 20
MOST_LOADED_PLANS = 12
_DIGEST_BYTES = 32

Message = Dict[str, Any]


def require(succeeded: Any, failure: str) -> None:
    if not succeeded:
        raise RuntimeError(failure)


def is_strongly_typed(trt: Any) -> bool:
    """From version 11, a plan computes in the types that its graph has."""
    return not hasattr(trt.BuilderFlag, "FP16")


def build(trt: Any, graph: bytes, profile: Dict[str, Any], fp16: bool) -> bytes:
    """`profile` has the smallest, usual and largest shape of each input whose shape is free."""
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    is_version_8 = trt.__version__.startswith("8.")
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_version_8 else 0
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError("TensorRT cannot read the graph: " + "; ".join(errors))
    config = builder.create_builder_config()
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    else:
        config.max_workspace_size = WORKSPACE_BYTES
    if fp16 and not is_strongly_typed(trt):
        config.set_flag(trt.BuilderFlag.FP16)
    # It is on by default, and keeps no more digits than FP16.
    if not fp16 and hasattr(trt.BuilderFlag, "TF32"):
        config.clear_flag(trt.BuilderFlag.TF32)
    if profile:
        shapes = builder.create_optimization_profile()
        for name, bounds in profile.items():
            shapes.set_shape(name, *map(tuple, bounds))
        require(config.add_optimization_profile(shapes) >= 0, f"TensorRT refused the shapes {profile}")
    plan = builder.build_serialized_network(network, config)
    require(plan is not None, "TensorRT could not build a plan")
    return bytes(plan)


class Plan:
    """A plan on the GPU, with its one execution context. Hold `lock` from `shape` until it has computed."""

    def __init__(self, path: str, engine: Any) -> None:
        self.path = path
        self.lock = threading.Lock()
        self._engine = engine
        self._context = engine.create_execution_context()
        require(self._context is not None, "the GPU has no room for the plan")
        self._by_name = hasattr(engine, "num_io_tensors")
        if not self._by_name:
            self._bindings = [engine.get_binding_name(index) for index in range(engine.num_bindings)]

    def shape(self, inputs: Dict[str, List[int]], outputs: List[str]) -> List[List[int]]:
        """Sets the inputs' shapes, and gives those of the outputs."""
        context = self._context
        for name, shape in inputs.items():
            if self._by_name:
                accepted = context.set_input_shape(name, tuple(shape))
            else:
                accepted = context.set_binding_shape(self._bindings.index(name), tuple(shape))
            require(accepted, f"the plan does not take the shape {shape}")
        if self._by_name:
            shapes = [list(context.get_tensor_shape(name)) for name in outputs]
        else:
            shapes = [list(context.get_binding_shape(self._bindings.index(name))) for name in outputs]
        require(all(size > 0 for shape in shapes for size in shape), f"the outputs' shapes are {shapes}")
        return shapes

    def enqueue(self, addresses: Dict[str, int], stream: Any) -> None:
        if self._by_name:
            for name, address in addresses.items():
                require(self._context.set_tensor_address(name, address), f"the plan has no tensor {name}")
            queued = self._context.execute_async_v3(stream.handle)
        else:
            in_order = [addresses[name] for name in self._bindings]
            queued = self._context.execute_async_v2(in_order, stream.handle)
        require(queued, "TensorRT could not run the plan")


class Gpu:
    """What the lanes share."""

    def __init__(self) -> None:
        self.trt: Any = import_module("tensorrt")
        self.cuda: Any = import_module("pycuda.driver")
        self.cuda.init()
        self.device = self.cuda.Device(0)
        # The one that TensorRT itself uses.
        self.context = self.device.retain_primary_context()
        self._logger = self.trt.Logger(self.trt.Logger.ERROR)
        self._runtime: Any = None
        self._plans: OrderedDict[str, Plan] = OrderedDict()
        self._plans_lock, self._loading = threading.Lock(), threading.Lock()

    def describe(self) -> Message:
        return {
            "version": self.trt.__version__,
            "gpu": self.device.name(),
            "capability": list(self.device.compute_capability()),
            "strongly_typed": is_strongly_typed(self.trt),
        }

    def build(self, graph: str, plan: str, profile: Dict[str, Any], fp16: bool) -> Message:
        content = build(self.trt, Path(graph).read_bytes(), profile, fp16)
        Path(plan).write_bytes(hashlib.sha256(content).digest() + content)
        return {}

    def load(self, model: str, plan: str) -> Message:
        """It replaces the model's last plan. TensorRT trusts a plan, so it never sees a damaged one."""
        with self._loading:
            if self.loaded(model, plan):
                return {"loaded": True}
            stored = Path(plan).read_bytes()
            digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
            self._runtime = self._runtime or self.trt.Runtime(self._logger)
            is_whole = hashlib.sha256(content).digest() == digest
            engine = self._runtime.deserialize_cuda_engine(content) if is_whole else None
            if engine is None:
                return {"loaded": False}
            ready = Plan(plan, engine)
            with self._plans_lock:
                self._plans[model] = ready
                if len(self._plans) > MOST_LOADED_PLANS:
                    self._plans.popitem(last=False)
            return {"loaded": True}

    def loaded(self, model: str, plan: str) -> Any:
        with self._plans_lock:
            if model not in self._plans or self._plans[model].path != plan:
                return None
            self._plans.move_to_end(model)
            return self._plans[model]


class Lane:
    """A stream with buffers of its own, so that it copies while another lane computes."""

    def __init__(self, gpu: Gpu, memory: io.FileIO) -> None:
        self._gpu, self._cuda, self._memory = gpu, gpu.cuda, memory
        self._stream = self._cuda.Stream()
        # By default a wait spins, and a Jetson has no core to spare.
        self._computed, self._copied = (self._cuda.Event(self._cuda.event_flags.BLOCKING_SYNC) for _ in "12")
        self._buffers: Dict[int, Tuple[Any, Any]] = {}

    def run(self, model: str, plan: str, inputs: List[Tuple[str, List[int]]], outputs: List[str]) -> Message:
        ready = self._gpu.loaded(model, plan)
        if ready is None:
            return {"loaded": False}
        addresses = {}
        self._memory.seek(0)
        for index, (name, shape) in enumerate(inputs):
            on_host, on_gpu = self._buffer(index, shape)
            require(self._memory.readinto(on_host) == on_host.nbytes, "the input is cut short")
            self._cuda.memcpy_htod_async(on_gpu, on_host, self._stream)
            addresses[name] = int(on_gpu)
        with ready.lock:
            shapes = ready.shape(dict(inputs), outputs)
            results = [self._buffer(len(inputs) + index, shape) for index, shape in enumerate(shapes)]
            addresses.update((name, int(results[index][1])) for index, name in enumerate(outputs))
            ready.enqueue(addresses, self._stream)
            self._computed.record(self._stream)
            for on_host, on_gpu in results:
                self._cuda.memcpy_dtoh_async(on_host, on_gpu, self._stream)
            self._copied.record(self._stream)
            self._computed.synchronize()
        self._copied.synchronize()
        self._memory.seek(0)
        for on_host, _ in results:
            require(self._memory.write(on_host) == on_host.nbytes, "the shared memory is full")
        return {"loaded": True, "shapes": shapes}

    def _buffer(self, index: int, shape: List[int]) -> Tuple[Any, Any]:
        """Page-locked memory for exactly that shape, and as much on the GPU. Both only ever grow."""
        count = int(np.prod(shape))
        if index not in self._buffers or self._buffers[index][0].size < count:
            self._buffers.pop(index, None)
            on_host = self._cuda.pagelocked_empty(count, np.float32)
            self._buffers[index] = (on_host, self._cuda.mem_alloc(on_host.nbytes))
        on_host, on_gpu = self._buffers[index]
        return on_host[:count], on_gpu


def serve(gpu: Gpu, connection: Connection, memory: io.FileIO) -> None:
    gpu.context.push()
    try:
        lane = Lane(gpu, memory)
        actions: Dict[str, Any] = {
            "describe": gpu.describe,
            "build": gpu.build,
            "load": gpu.load,
            "run": lane.run,
        }
        while True:
            request = json.loads(connection.recv_bytes())
            connection.send_bytes(json.dumps(actions[request.pop("action")](**request)).encode())
    # After most CUDA errors a process is of no more use. The parent reads our last words, and starts another.
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        # Leaving at once spares us a clean-up that could hang. The driver frees all that we held.
        os._exit(1)


def main() -> None:
    gpu = Gpu()
    for lane in sys.argv[1:]:
        connection, memory = map(int, lane.split(","))
        threading.Thread(target=serve, args=(gpu, Connection(connection), io.FileIO(memory, "r+"))).start()
    # This ends when the parent does, even if that is killed in the middle of a build.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
