import numpy as np
import pytest

from engines.models.screener.infer import Screener
from engines.runtimes.cpu import CPU
from engines.vision.tiles import score_in_tiles


@pytest.mark.parametrize("device", CPU.precisions(), ids=lambda device: device.name)
@pytest.mark.parametrize("shape", [(700, 1300), (33, 901), (512, 512)])
def test_no_score_depends_on_the_tiling(quick_engine, shape, device):
    model, reach_px = Screener(quick_engine.on(device)), quick_engine.manifest.screener.reach_px
    picture = np.random.default_rng(0).normal(128, 8, shape).astype(np.uint8)
    whole = score_in_tiles(model, picture, reach_px)
    assert whole.shape[1:] == (-(-shape[0] // 8), -(-shape[1] // 8))
    assert np.allclose(score_in_tiles(model, picture, reach_px, (448, 480)), whole, atol=1e-3)
