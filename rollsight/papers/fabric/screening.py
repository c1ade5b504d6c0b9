"""The paper's tables 3 and 4, and its section 6.5: what stage 1 flags on the benchmark."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import stats

from engines.arrays import Array, Image
from engines.evaluate.statistics import Share, auroc, share
from engines.vision.images import read_image
from engines.vision.survey import grey_of
from rollsight.papers.fabric.autoencoder import Screen
from rollsight.papers.fabric.data import Images
from rollsight.papers.table import Figure

# The paper gives its thresholds, but not what they are of. Here they are shares of edge pixels.
CANNY_ROWS = ((0.0009, 16 / 20, 0.104), (0.12, 7 / 20, 0.550))
CANNY_HYSTERESIS = (100, 200)


def screening_figures(benchmark: Images, base: Screen, modified: Screen) -> tuple[list[Figure], float]:
    """Also the threshold, which is chosen as the paper does: on the benchmark, to flag every flawed image."""
    flawed = np.array([bool(image.labels) for image in benchmark])
    scorers: list[Callable[[Image], float]] = [_edge_share, base.score, modified.score]
    images = (read_image(image.path) for image in benchmark)
    edges, base_scores, scores = np.array([[score(image) for score in scorers] for image in images]).T
    threshold = float(scores[flawed].min())
    by_base, flagged = base_scores >= threshold, scores >= threshold
    by_reference = scores >= modified.reference_threshold

    def rate(name: str, paper: float | None, is_so: Array) -> Figure:
        return Figure(name, paper, share(int(is_so.sum()), len(is_so)), ".1%")

    figures = []
    for edge_share, papers_recall, papers_accuracy in CANNY_ROWS:
        figures += [
            rate(f"Canny at {edge_share}: recall", papers_recall, (edges > edge_share)[flawed]),
            rate(f"Canny at {edge_share}: accuracy", papers_accuracy, (edges > edge_share) == flawed),
        ]
    base_alarms, alarms = (
        share(int(each[~flawed].sum()), int((~flawed).sum())) for each in (by_base, flagged)
    )
    return [
        *figures,
        Figure("Base autoencoder: weights", 39_987, base.weights, ",.0f"),
        rate("Base autoencoder: recall", 19 / 20, by_base[flawed]),
        Figure("Base autoencoder: false positives", 140 / 229, base_alarms, ".1%"),
        rate("Base autoencoder: accuracy", 0.434, by_base == flawed),
        Figure("Base autoencoder: AUROC", None, auroc(base_scores[flawed], base_scores[~flawed])),
        Figure("Modified autoencoder: weights", 41_441, modified.weights, ",.0f"),
        rate("Modified autoencoder: recall", 20 / 20, flagged[flawed]),
        Figure("Modified autoencoder: false positives", 113 / 229, alarms, ".1%"),
        rate("Modified autoencoder: accuracy", 0.546, flagged == flawed),
        Figure("Modified autoencoder: AUROC", None, auroc(scores[flawed], scores[~flawed])),
        Figure("Their false positives differ: p", 0.011, two_proportions_p(base_alarms, alarms)),
        Figure("Threshold, chosen on the benchmark", 0.00245, threshold, ".5f"),
        rate("Forwarded to stage 2", 0.534, flagged),
        rate("False alarms among those forwarded", 0.850, ~flawed[flagged]),
        Figure("Reference threshold, from clean images", 0.0189, modified.reference_threshold, ".5f"),
        rate("At the reference threshold: recall", None, by_reference[flawed]),
        rate("At the reference threshold: false positives", None, by_reference[~flawed]),
    ], threshold


def two_proportions_p(first: Share, second: Share) -> float:
    """The two-sided z-test, which is the chi-squared test with no correction."""
    if first.value == second.value:
        return 1.0
    table = [[each.count, each.total - each.count] for each in (first, second)]
    return float(stats.chi2_contingency(table, correction=False).pvalue)


def _edge_share(image: Image) -> float:
    return float(np.mean(cv2.Canny(grey_of(image), *CANNY_HYSTERESIS) > 0))
