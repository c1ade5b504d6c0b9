from pathlib import Path

import numpy as np
import pytest

from engines.data.labelled import Label, LabelledImage
from engines.evaluate.forwarding import forwarding_figures
from engines.evaluate.images import image_figures
from engines.evaluate.judged import Judged
from engines.evaluate.roll import roll_figures
from engines.evaluate.statistics import auroc, rate, share
from engines.models.detector.infer import Detection
from engines.predict import Prediction
from protocol.geometry import PixelBox

SIDE_PX = 1000
FLAW = PixelBox(100, 100, 120, 120)


def judged(labelled=(), reported=(), score=1.0, **prediction):
    labels = tuple(Label("slub", tuple(edge / SIDE_PX for edge in box)) for box in labelled)
    defects = tuple(Detection("slub", 1.0, box) for box in reported)
    image = LabelledImage(Path("a.png"), labels, None)
    return Judged(image, Prediction(score, defects, **prediction), (SIDE_PX, SIDE_PX), SIDE_PX)


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(20, 20, (0.83, 1)), (19, 20, (0.75, 1)), (113, 229, (0.43, 0.56)), (0, 0, (0, 1))],
)
def test_intervals_are_the_ones_that_the_paper_prints(count, total, interval):
    assert (share(count, total).low, share(count, total).high) == pytest.approx(interval, abs=0.005)


def test_no_false_alarm_on_little_cloth_proves_little():
    assert rate(0, exposure=0.01).high == pytest.approx(369, abs=0.5)


def test_auroc_counts_ties_as_half():
    assert auroc(np.array([2, 3]), np.array([1, 2])).value == 0.875


@pytest.mark.parametrize(
    ("reported", "found_as", "false_alarms"),
    [
        pytest.param(PixelBox(96, 96, 128, 128), "slub", 0, id="on-it"),
        pytest.param(PixelBox(121, 100, 140, 120), None, 1, id="beside-it"),
        pytest.param(PixelBox(0, 0, 1000, 256), None, 0, id="far-larger"),
    ],
)
def test_what_counts_as_finding_a_flaw(reported, found_as, false_alarms):
    one = judged([FLAW], [reported])
    assert (one.names_given(), one.false_alarms) == ([("slub", found_as)], false_alarms)


def test_an_image_that_was_not_judged_is_neither_found_nor_passed():
    unjudged = {"score": None, "uninspected_reason": "glare"}
    figures = image_figures([judged([FLAW], **unjudged), judged(**unjudged)])
    assert (figures.verdicts.flawed_flagged.count, figures.verdicts.good_flagged.count) == (0, 1)
    assert figures.auroc.value == 0


def test_the_recall_first_threshold_is_not_set_on_the_images_that_it_judges():
    images = [judged([FLAW], score=score) for score in (1, 5, 6, 7)] + [judged(score=2), judged(score=2)]
    figures = image_figures(images)
    assert (figures.recall_first.flawed_flagged.count, figures.recall_first.good_flagged.count) == (3, 1)
    assert [(row.threshold, row.verdicts.flawed_flagged.count) for row in figures.sweep] == [(2, 3)]


def test_a_roll_is_graded_from_the_labels_and_from_the_engine():
    long_flaw = PixelBox(0, 500, 300, 510)
    roll = roll_figures([judged([FLAW], [FLAW]), judged([long_flaw]), judged(reported=[FLAW]), judged()], 1.0)
    assert (roll.area_m2, roll.flaws_found.count, roll.false_alarms_per_100_m2.value) == (4, 1, 25)
    assert (roll.labelled_points, roll.reported_points, roll.error_in_points) == (5, 2, -3)


def test_the_speed_up_follows_from_the_share_forwarded():
    images = [judged([FLAW], forwarded_px=200_000), judged()]
    figures = forwarding_figures(images, stage_1_s=0.02, stage_2_ms_per_mpx=100)
    assert (figures.images.count, figures.cloth, figures.good_cloth) == (1, 0.1, 0)
    assert figures.predicted_speed_up == pytest.approx(5)
