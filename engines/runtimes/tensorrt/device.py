"""A GPU, through TensorRT."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from engines.runtimes.device import Device, Model
from engines.runtimes.tensorrt.model import TensorRtModel
from engines.runtimes.tensorrt.plans import Plans
from engines.runtimes.tensorrt.supervisor import Supervisor

_MOST_REMEMBERED_MODELS = 16
# Older GPUs have no FP16 arithmetic. The first Jetson Nano is exactly this.
_FP16_FROM_CAPABILITY = [5, 3]


@dataclass(frozen=True)
class TensorRt:
    _supervisor: Supervisor
    _plans: Plans
    _model_for: Callable[[bytes, bool], Model]
    fp16: bool = False

    @property
    def name(self) -> str:
        platform = self._supervisor.platform
        return f"TensorRT {platform['version']} on {platform['gpu']}, {'FP16' if self.fp16 else 'float32'}"

    @property
    def busy_with(self) -> str | None:
        if self._plans.is_building:
            return "building a TensorRT plan, which takes minutes"
        return self._supervisor.busy_with

    def precisions(self) -> Sequence[Device]:
        has_fp16 = self._supervisor.platform["capability"] >= _FP16_FROM_CAPABILITY
        return [replace(self, fp16=fp16) for fp16 in ((True, False) if has_fp16 else (False,))]

    def load(self, model: bytes) -> Model:
        return self._model_for(model, self.fp16)


@contextmanager
def open_tensorrt(python: Path, cache: Path) -> Iterator[Device]:
    """`python` has tensorrt and pycuda. Plans are kept in the folder `cache`."""
    with (
        closing(Supervisor(python)) as supervisor,
        closing(Plans(cache, python, supervisor.platform)) as plans,
    ):
        # So that a stage runs the very model that was proven, which remembers what it answered then.
        @lru_cache(_MOST_REMEMBERED_MODELS)
        def model_for(graph: bytes, fp16: bool) -> Model:
            return TensorRtModel(graph, fp16, supervisor, plans)

        yield TensorRt(supervisor, plans, model_for)
