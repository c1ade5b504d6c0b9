import numpy as np

from engines.data.leather import CLASSES, generated_hide, hide_shape, leather_swatch
from engines.data.zippers import generated_zipper


def test_a_piece_depends_only_on_its_seed():
    for draw in (
        lambda seed: generated_hide(seed, 320, 240)[0],
        lambda seed: generated_zipper(seed, "stain"),
    ):
        assert np.array_equal(draw(1), draw(1))
        assert not np.array_equal(draw(1), draw(2))


def test_a_hide_has_every_class_and_only_on_its_leather():
    mask = generated_hide(3, 800, 600, flaws=5)[1]
    assert np.unique(mask).tolist() == list(range(len(CLASSES) + 1))
    assert hide_shape(3, 800, 600)[mask > 0].all()


def test_a_mask_covers_what_its_flaw_changed():
    for seed in range(10):
        (flawed, mask), flawless = leather_swatch(seed, flaws=1), leather_swatch(seed)[0]
        change = np.abs(flawed.astype(int) - flawless).max(axis=2)
        assert change[mask > 0].mean() > 12
        assert np.count_nonzero(change[mask == 0] > 20) < 0.25 * np.count_nonzero(mask)
