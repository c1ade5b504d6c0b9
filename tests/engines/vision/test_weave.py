import pytest

from engines.learn.look import measure_look
from engines.vision.cloth import find_cloth
from engines.vision.health import is_other_weave
from engines.vision.images import list_images, read_image
from engines.vision.survey import grey_of
from engines.vision.weave import spectra

FABRICS = ["aitex/00", "aitex/02", "aitex/04", "tilda-stains/c1r1", "tilda-stains/c1r3"]


def cloths_in(folder):
    return [find_cloth(grey_of(read_image(path))) for path in list_images(folder)]


@pytest.fixture(scope="module")
def clean(real_data):
    return {fabric: cloths_in(real_data / fabric / "clean") for fabric in FABRICS}


@pytest.mark.parametrize("fabric", FABRICS)
def test_real_fabrics_know_their_own_weave(real_data, clean, fabric):
    look = measure_look(cloths_in(real_data / fabric / "learn"))
    others = {
        name: [is_other_weave(spectra(each.grey, each.edges.inner), look) for each in own]
        for name, own in clean.items()
    }
    assert not any(others.pop(fabric))
    if fabric.startswith("aitex"):
        assert all(sum(verdicts) > 0.7 * len(verdicts) for verdicts in others.values())
