import numpy as np
import pytest

from engines import references
from engines.learn import integers
from engines.models.screener.examples import generated_swatches
from engines.models.screener.infer import INT8_SCREENER_NAME, SCREENER_NAME
from engines.models.screener.quantise import quantised
from engines.references import SURE_SCORE, prove
from engines.runtimes.cpu import CPU, CPU_INT8
from engines.vision.scorer import Scorer

SWATCHES = generated_swatches(4, np.random.default_rng(0))


@pytest.fixture
def integers_are_faster(monkeypatch):
    monkeypatch.setattr(references, "integers_pay", lambda _: True)


def half_blind(screener, swatches, levels_per_grain):
    return quantised(screener, swatches, 4 * levels_per_grain)


def test_integers_score_cloth_and_flaws_as_floats_do(quick_engine, quick_web):
    scorers = [Scorer(quick_engine.on(device)) for device in (CPU_INT8, CPU)]
    frames = [quick_web(0.7).frame(index)[0] for index in range(30)]
    peaks = np.array([[scorer.score(frame).scores.max() for frame in frames] for scorer in scorers])
    assert peaks[1].min() < 0 < SURE_SCORE < peaks[1].max()
    assert not np.array_equal(*peaks)
    assert np.abs(np.subtract(*peaks.clip(max=SURE_SCORE))).max() < 1.25


@pytest.mark.usefixtures("integers_are_faster")
def test_integers_are_used_only_if_they_give_the_reference_answers(quick_engine):
    assert prove(quick_engine).device is CPU_INT8
    levels_per_grain = quick_engine.manifest.screener.look.levels_per_grain
    graph = half_blind(quick_engine.files[SCREENER_NAME], SWATCHES, levels_per_grain)
    assert prove(quick_engine.changed("spoilt", {INT8_SCREENER_NAME: graph})).device is CPU


def test_an_engine_without_integers_runs_in_floats(quick_engine):
    assert prove(quick_engine.without(INT8_SCREENER_NAME).changed("floats only", {})).device is CPU


def test_learning_keeps_no_integer_screener_that_scores_differently(quick_engine, monkeypatch):
    monkeypatch.setattr(integers, "quantised", half_blind)
    assert integers.with_integer_screener(quick_engine, SWATCHES) is None
