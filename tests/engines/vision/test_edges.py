import numpy as np
import pytest

from engines.data.cloth import draw_cloth, random_article
from engines.data.noise import smooth_noise
from engines.vision.edges import find_edges
from engines.vision.survey import survey

SHAPE = (512, 1600)
RNG = np.random.default_rng(4)
CLOTH = 120 * draw_cloth(random_article(RNG, "twill"), SHAPE, RNG)
BACKGROUNDS = {
    "black": 0,
    "backlit": 255,
    "dark and noisy": 25 + 2 * RNG.standard_normal(SHAPE),
    "roller as bright as the cloth": 120 + 8 * smooth_noise(RNG, SHAPE, 3, 150),
}


def edges_of(levels):
    return find_edges(survey(np.clip(levels, 0, 255).astype(np.uint8)), SHAPE)


@pytest.mark.parametrize("background", BACKGROUNDS.values(), ids=BACKGROUNDS)
@pytest.mark.parametrize("slope", [0, 0.04])
@pytest.mark.parametrize(("left_px", "right_px"), [(200, 1450), (40, 500), (1000, 1560)])
def test_edges_are_found_just_inside_the_cloth(background, slope, left_px, right_px):
    drift = slope * np.arange(SHAPE[0])
    columns = np.arange(SHAPE[1]) - drift[:, None]
    edges = edges_of(np.where((columns >= left_px) & (columns < right_px), CLOTH, background))
    for inset in (edges.left_px - left_px - drift, right_px + drift - edges.right_px):
        assert 0 <= inset.min() <= inset.max() <= 18


def test_a_lens_that_dims_and_softens_the_sides_makes_no_edge():
    falling = 1 - 0.7 * np.linspace(-1, 1, SHAPE[1]) ** 2
    edges = edges_of((120 + (CLOTH - 120) * falling) * (0.5 + falling / 2))
    assert not edges.left_is_seen
    assert not edges.right_is_seen


def test_a_dark_band_within_the_cloth_makes_no_edge():
    banded = CLOTH.copy()
    banded[:, 300:500] = 10
    assert edges_of(banded).inner == slice(0, SHAPE[1])
