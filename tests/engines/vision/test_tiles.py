import numpy as np
import pytest

from engines.runtimes.onnx_runtime import Session
from engines.vision.tiles import score_in_tiles


@pytest.mark.parametrize("shape", [(700, 1300), (33, 901), (512, 512)])
def test_no_score_depends_on_the_tiling(quick_engine, shape):
    model, reach_px = Session(quick_engine.files["screener.onnx"]), quick_engine.manifest.screener.reach_px
    picture = np.random.default_rng(0).normal(0, 3, shape).astype(np.float32)
    whole = score_in_tiles(model, picture, reach_px)
    assert whole.shape[1:] == (-(-shape[0] // 8), -(-shape[1] // 8))
    assert np.allclose(score_in_tiles(model, picture, reach_px, (448, 480)), whole, atol=1e-3)
