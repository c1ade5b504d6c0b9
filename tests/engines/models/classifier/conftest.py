import cv2
import numpy as np
import pytest
import torch

from engines.data.classed import Example, Examples


@pytest.fixture(scope="session")
def band():
    """Makes 96 x 48 px of coarse grain, with a white spot at a column if one is given."""

    def make(seed, spot_column=None, columns=96):
        grain = np.random.default_rng(seed).normal(100, 12, (12, columns // 4))
        picture = cv2.resize(grain, (columns, 48)).astype(np.uint8)
        return picture if spot_column is None else cv2.circle(picture, (spot_column, 24), 6, 255, -1)

    return make


@pytest.fixture(scope="session")
def bands(band):
    good = [Example(band(seed), "good", f"{seed // 2}") for seed in range(12)]
    spotted = [Example(band(50 + seed, 12 + 9 * seed), "spot", f"{seed // 2}") for seed in range(8)]
    return Examples(good + spotted, "good")


@pytest.fixture
def grad_cam():
    """By its definition: each map, times the mean gradient of a logit over that map."""

    def of(logits, maps):
        gradients = [torch.autograd.grad(logit, maps, retain_graph=True)[0][0] for logit in logits[0]]
        return torch.stack([(each.sum((1, 2), keepdim=True) * maps[0]).sum(0) for each in gradients])

    return of
