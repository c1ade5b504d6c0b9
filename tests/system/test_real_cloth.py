"""The floor on real cloth, for the starter as it ships. `benchmarks.accuracy` measures all of `learn`."""

from benchmarks.accuracy import flaw_masks, is_found
from engines.learn import learn
from engines.predict import Predictor
from engines.vision.images import list_images, read_image
from protocol.recipe import Sensitivity


def test_most_flaws_are_found_and_clean_strips_pass(real_data):
    found = []
    for fabric in sorted((real_data / "aitex").iterdir()):
        good = [(path.name, read_image(path)) for path in list_images(fabric / "learn")]
        engine = learn(good, None, second_look=False, quick=True).engine
        keen, default = Predictor(engine, Sensitivity(200)), Predictor(engine)
        for path, mask in flaw_masks(fabric).items():
            found.append(is_found(mask, [defect.box for defect in keen.predict(read_image(path)).defects]))
        for path in list_images(fabric / "clean"):
            prediction = default.predict(read_image(path))
            assert (prediction.defects, prediction.uninspected_reason) == ((), None), path
    assert sum(found) > len(found) / 2
