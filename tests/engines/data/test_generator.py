import numpy as np
import pytest

from engines.data.cloth import KINDS, draw_cloth, random_article
from engines.data.flaws import FLAWS, paint
from engines.data.web import GeneratedWeb


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_cloth_has_texture_and_a_mean_near_one(kind):
    rng = np.random.default_rng(1)
    cloth = draw_cloth(random_article(rng, kind), (150, 333), rng)
    assert (cloth.shape, cloth.dtype) == ((150, 333), np.float32)
    assert cloth.mean() == pytest.approx(1, abs=0.15)
    assert 0.01 < cloth.std() < 0.7


@pytest.mark.parametrize("name", FLAWS)
@pytest.mark.parametrize("shape", [(32, 32), (200, 300)])
def test_a_flaw_changes_the_cloth_most_where_it_says(name, shape):
    rng = np.random.default_rng(2)
    good = draw_cloth(random_article(rng, "twill"), shape, rng)
    for _ in range(10):
        cloth = good.copy()
        cover = paint(cloth, FLAWS[name], 0.3, rng).cover(shape) > 0
        change = np.abs(cloth - good)
        assert change[cover].mean() > change[~cover].sum() / max(1, (~cover).sum())


def test_a_frame_depends_only_on_seed_and_index():
    one, other = (GeneratedWeb(3, "jersey", 512, flaws_per_frame=2) for _ in range(2))
    one.frame(0)
    assert np.array_equal(one.frame(5)[0], other.frame(5)[0])
    assert not np.array_equal(one.frame(5)[0], one.frame(6)[0])
