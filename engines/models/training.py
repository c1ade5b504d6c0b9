"""What all torch training shares: a schedule driven by minutes or steps, progress, and ONNX export."""

import ctypes
import io
import logging
import math
import platform
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import timm
import torch
from torch import Tensor, nn

from engines.runtimes.graph import OPSET
from protocol.errors import InputError

WARM_UP_SHARE = 0.04
FINAL_RATE_SHARE = 0.02
LARGEST_GRADIENT_NORM = 10.0
REPORT_EVERY_S = 30.0

log = logging.getLogger(__name__)
# It warns of each pretrained layer that we leave out on purpose.
logging.getLogger("timm").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Budget:
    """How long to train: `steps` if given, which is repeatable, or else `minutes` from `started_s`."""

    minutes: float = math.inf
    steps: int | None = None
    started_s: float = field(default_factory=time.monotonic)
    # Told the share that is done, and the loss, after each step of `fit`.
    on_step: Callable[[float, float], None] | None = None

    def keeping_back(self, seconds: float) -> "Budget":
        """The same, ending early enough for the work that follows training."""
        return replace(self, minutes=self.minutes - seconds / 60)

    def share(self, share: float) -> "Budget":
        """This share of the time that is left, from now. Steps are for each run, and are not shared."""
        now_s = time.monotonic()
        return replace(self, minutes=share * (self.minutes - (now_s - self.started_s) / 60), started_s=now_s)

    def progress(self) -> Iterator[float]:
        """Before each step, the share of the training that is done. There is always one step."""
        if self.steps is not None:
            yield from (step / self.steps for step in range(self.steps))
            return
        begun_s = time.monotonic()
        deadline_s = self.started_s + self.minutes * 60
        yield 0.0
        while (now_s := time.monotonic()) < deadline_s:
            yield (now_s - begun_s) / (deadline_s - begun_s)


def rate_share(progress: float) -> float:
    """A short linear warm-up, then half a cosine."""
    warmth = min(1.0, 0.1 + progress / WARM_UP_SHARE)
    return warmth * (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * (1 + math.cos(math.pi * progress)) / 2)


def pretrained(name: str, **options: Any) -> Any:
    """One of timm's networks, with its ImageNet weights."""
    # It warns at length of the layers that we leave out.
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=True, **options)
    # The hub's client and its HTTP library have no narrower base in common.
    except Exception as error:
        raise InputError(
            f"Cannot get the weights timm/{name} from huggingface.co ({type(error).__name__}). "
            "Connect once, or point HF_HOME at a copy of the cache."
        ) from error


def fast_precision() -> torch.autocast:
    """bfloat16 on a CPU that has it, where plain convolutions run twice as fast; else no change."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def adamw(rates: Mapping[nn.Module, float], weight_decay: float = 0.05) -> torch.optim.Optimizer:
    """AdamW with a peak learning rate for each part. Biases and norms do not decay."""
    groups = [
        {
            "params": [weights for weights in part.parameters() if (weights.ndim > 1) == decays],
            "lr": rate,
            "weight_decay": weight_decay if decays else 0.0,
        }
        for part, rate in rates.items()
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def _keep_freed_memory() -> None:
    """Otherwise glibc returns each large tensor to the kernel, which costs a fifth of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_loss: Callable[[float], Tensor],
    budget: Budget,
) -> int:
    """Train until the budget is spent, and return the steps taken. The network is left in eval mode.

    `batch_loss` is given the progress, 0 to 1, and returns the loss on a fresh batch.
    """
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    recent_losses: list[float] = []
    reported_s = time.monotonic()
    steps = 0
    _keep_freed_memory()
    network.train()
    for steps, progress in enumerate(budget.progress(), start=1):
        for group, peak_rate in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * rate_share(progress)
        loss = batch_loss(progress)
        if not loss.isfinite():
            raise InputError(f"Training broke down at step {steps}: the loss is not finite.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT_NORM)
        optimiser.step()

        recent_losses.append(loss.item())
        if budget.on_step:
            budget.on_step(progress, recent_losses[-1])
        if time.monotonic() - reported_s >= REPORT_EVERY_S:
            mean_loss = sum(recent_losses) / len(recent_losses)
            log.info("Training: %.0f%% done, step %d, loss %.4g", 100 * progress, steps, mean_loss)
            recent_losses, reported_s = [], time.monotonic()
    network.eval()
    return steps


def export_onnx(
    network: nn.Module, example: Tensor, outputs: tuple[str, ...] = ("output",), free_size: bool = True
) -> bytes:
    """A float32 graph with one input, "picture", shaped like `example`: (batch, channels, rows, columns)."""
    free_axes = {"picture": {0: "batch", 2: "rows", 3: "columns"}} if free_size else None
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # Only the older, tracing exporter can write opset 13, and it says at length that it is old.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=["picture"],
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return graph.getvalue()
