"""One graph in one precision, with a plan for the shapes that it has been given."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from engines.arrays import Array
from engines.runtimes.device import DeviceError
from engines.runtimes.tensorrt.plans import Plans
from engines.runtimes.tensorrt.process import Runner
from engines.runtimes.tensorrt.profiles import Profile, covers, declared_inputs, widened
from engines.runtimes.tensorrt.supervisor import START_PATIENCE_S, Supervisor

log = logging.getLogger(__name__)

# Two of these fit in the time that a node's watchdog allows a frame.
RUN_PATIENCE_S = 10.0
# A stage proves itself on its reference pictures before any other, so these calls are on those.
_REMEMBERED_CALLS = 3
# Of an output's largest value, or of 1 if that is more.
_TOLERANCE = 0.03


@dataclass(frozen=True)
class _Plan:
    path: Path
    fp16: bool
    profile: Profile


class _UnloadableError(DeviceError):
    """The plan's file is gone, damaged or made for something else."""


class TensorRtModel:
    def __init__(self, graph: bytes, fp16: bool, supervisor: Supervisor, plans: Plans) -> None:
        self._graph, self._fp16, self._supervisor, self._plans = graph, fp16, supervisor, plans
        self._sha256 = hashlib.sha256(graph).hexdigest()
        parsed = onnx.load_from_string(graph).graph
        self._declared = declared_inputs(parsed)
        for tensor in (*(each for each in parsed.input if each.name in self._declared), *parsed.output):
            if tensor.type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
                raise DeviceError(f"TensorRT is given only float32, which the graph's {tensor.name} is not")
        self._outputs = [tensor.name for tensor in parsed.output]
        self._plan: _Plan | None = None
        self._widening = threading.Lock()
        self._first_calls: list[tuple[list[Array], list[Array]]] = []

    def __call__(self, *inputs: Array) -> list[Array]:
        outputs = self._run(self._plan_for(inputs), inputs)
        if len(self._first_calls) < _REMEMBERED_CALLS:
            self._first_calls.append(([each.copy() for each in inputs], [each.copy() for each in outputs]))
        return outputs

    def _plan_for(self, inputs: Sequence[Array]) -> _Plan:
        shapes = {name: tensor.shape for name, tensor in zip(self._declared, inputs, strict=True)}
        for name, sizes in self._declared.items():
            given = shapes[name]
            if len(given) != len(sizes) or any(s not in (None, g) for s, g in zip(sizes, given, strict=True)):
                raise ValueError(f"The graph's {name} has the shape {sizes}, not {given}.")
        with self._widening:
            if self._plan is None or not covers(self._plan.profile, shapes):
                profile = widened(self._plan.profile if self._plan else {}, self._declared, shapes)
                self._plan = self._proven_plan(profile)
            return self._plan

    def _proven_plan(self, profile: Profile) -> _Plan:
        """A wider plan has other kernels, so it must repeat the answers that the first was proven by."""
        for fp16 in (True, False) if self._fp16 else (False,):
            plan = _Plan(self._plans.path(self._sha256, fp16, profile), fp16, profile)
            self._plans.ensure(plan.path, self._graph, fp16, profile)
            if all(_agree(self._run(plan, inputs), outputs) for inputs, outputs in self._first_calls):
                return plan
            log.warning("The plan %s gives other answers, and is not used", plan.path)
        raise DeviceError("TensorRT's plan for this size gives other answers on the reference pictures")

    def _run(self, plan: _Plan, inputs: Sequence[Array]) -> list[Array]:
        try:
            return self._supervisor.attempt(lambda runner: self._run_on(runner, plan, inputs))
        except _UnloadableError as error:
            log.warning("Building again, as %s", error)
            self._plans.replace(plan.path, self._graph, plan.fp16, plan.profile)
            return self._supervisor.attempt(lambda runner: self._run_on(runner, plan, inputs))

    def _run_on(self, runner: Runner, plan: _Plan, inputs: Sequence[Array]) -> list[Array]:
        which = {"model": f"{self._sha256} {self._fp16}", "plan": str(plan.path)}
        shapes = [(name, tensor.shape) for name, tensor in zip(self._declared, inputs, strict=True)]
        request = {"action": "run", "inputs": shapes, "outputs": self._outputs, **which}
        reply = runner.ask(request, RUN_PATIENCE_S, *inputs)
        while not reply["loaded"]:
            with self._supervisor.taking_long("loading a TensorRT plan"):
                load = {"action": "load", **which}
                if not (plan.path.exists() and runner.ask(load, START_PATIENCE_S)["loaded"]):
                    raise _UnloadableError(f"TensorRT cannot load the plan {plan.path}")
                # A plan's first run starts the libraries that it calls.
                reply = runner.ask(request, START_PATIENCE_S, *inputs)
        return list(reply["tensors"])


def _agree(outputs: Sequence[Array], proven: Sequence[Array]) -> bool:
    return all(
        np.abs(new - old).max() <= _TOLERANCE * max(1, np.abs(old).max())
        for new, old in zip(outputs, proven, strict=True)
    )
