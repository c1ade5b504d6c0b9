import numpy as np
import pytest

from engines.vision.cascade import FirstStage
from engines.vision.dye import DyeMeter, dyed
from engines.vision.health import UnfitFrameError
from protocol.recipe import Sensitivity


def darker(frame):
    return (frame * 0.13).round().astype(np.uint8)


def test_a_dark_colourway_is_inspected_once_calibrated_and_a_dead_lamp_is_still_not(quick_engine, quick_web):
    good, flawed = darker(quick_web().frame(1)[0]), darker(quick_web().frame(2)[0])
    flawed[100:114, 300:314] = 1
    assert FirstStage(quick_engine, Sensitivity(), 0.25).screen(good).uninspected_reason == "dark picture"
    meter = DyeMeter(quick_engine, 0.25)
    fitted = dyed(quick_engine, meter.measure(good))
    stage = FirstStage(fitted, Sensitivity(), 0.25)
    assert (fitted.id, stage.screen(good).uninspected_reason, stage.screen(good).regions) == (
        quick_engine.id,
        None,
        [],
    )
    assert [region.box.x0 // 100 for region in stage.screen(flawed).regions] in ([2], [3])
    assert stage.screen(good // 4).uninspected_reason
    with pytest.raises(UnfitFrameError):
        meter.measure(good // 4)
