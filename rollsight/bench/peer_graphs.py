"""The peers' networks, as float32 ONNX. They are untrained, since weights do not change speed."""

import importlib.util
from pathlib import Path

YOLO, AUTOENCODER, PADIM = "yolov5n.onnx", "autoencoder.onnx", "padim.onnx"
TILE_PX = 256


def _padim() -> bytes:
    import torch
    from anomalib.models.image.padim.torch_model import PadimModel

    from engines.models.training import export_onnx

    model = PadimModel(backbone="resnet18.a1_in1k", pre_trained=False, n_features=100).train()
    with torch.no_grad():
        model(torch.rand(4, 3, TILE_PX, TILE_PX))
        model.fit()
    return export_onnx(model, torch.zeros(1, 3, TILE_PX, TILE_PX), ("score", "map"), free_size=False)


def write_peer_graphs(folder: Path) -> None:
    """Only those whose libraries are installed."""
    if not importlib.util.find_spec("torch"):
        return
    import torch

    from engines.models.autoencoder.network import Autoencoder
    from engines.models.detector.yolov5 import untrained_graph
    from engines.models.training import export_onnx

    (folder / YOLO).write_bytes(untrained_graph())
    autoencoder = export_onnx(Autoencoder(1.0, attention=True), torch.zeros(1, 1, TILE_PX, TILE_PX))
    (folder / AUTOENCODER).write_bytes(autoencoder)
    if importlib.util.find_spec("anomalib"):
        (folder / PADIM).write_bytes(_padim())
