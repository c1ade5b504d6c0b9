"""The paper's tables 5 and 6: stage 2 on the validation images."""

import numpy as np

from engines.evaluate.classes import box_figures
from engines.evaluate.statistics import share
from engines.models.detector.infer import Detector
from engines.models.detector.quality import best_cut_off, detect_and_match, pooled
from engines.vision.images import read_image
from rollsight.papers.fabric.data import Images
from rollsight.papers.table import Figure

# The paper's section 4.4.
CONFIDENCE = 0.25


def detector_figures(validation: Images, detector: Detector) -> list[Figure]:
    each = [detect_and_match(detector, image, read_image(image.path)) for image in validation]
    boxes, matches = box_figures(each), pooled(each)
    # YOLOv5 gives precision and recall at the cut-off with the best F1.
    right = matches.right[matches.scores >= (best_cut_off(matches) or CONFIDENCE), 0]
    flawed = np.array([bool(image.labels) for image in validation])
    correct = flawed == np.array([(one.scores >= CONFIDENCE).any() for one in each])
    return [
        Figure("Detector: mAP50", 0.742, boxes.map50),
        Figure("Detector: mAP50-95", 0.363, boxes.map50_95),
        *(Figure(f"Detector: AP50 of {name}", None, value) for name, value in boxes.ap50.items()),
        Figure("Detector: precision of boxes", 0.825, share(right.sum(), len(right))),
        Figure("Detector: recall of boxes", 0.637, share(right.sum(), len(matches.label_classes))),
        *(
            Figure(f"Detector: {name}", paper, share(are_right.sum(), len(are_right)), ".1%")
            for name, paper, are_right in (
                ("flawed images flagged", 171 / 172, correct[flawed]),
                ("clean images passed", 28 / 30, correct[~flawed]),
                ("accuracy on images", 199 / 202, correct),
            )
        ),
    ]
