import json

from engines.evaluate.statistics import Estimate, share
from rollsight.papers.table import Comparison, Figure, written

COMPARISON = Comparison(
    "A paper",
    [
        Figure("Recall", 1.0, share(19, 20), ".0%"),
        Figure("mAP50", 0.742, Estimate(0.7, 0.65, 0.75)),
        Figure("Weights", None, 41_000, ",.0f"),
        Figure("On a Jetson", 13.45, None),
    ],
    ["A short run."],
)


def test_each_kind_of_figure_stands_beside_the_papers():
    assert written(COMPARISON, as_json=False).splitlines() == [
        "A paper",
        "",
        "              Paper    Here  95% interval",
        "Recall         100%     95%  75% to 100% (19 of 20)",
        "mAP50         0.742   0.700  0.650 to 0.750",
        "Weights           -  41,000",
        "On a Jetson  13.450       -",
        "",
        "A short run.",
    ]


def test_json_keeps_the_counts():
    recall = json.loads(written(COMPARISON, as_json=True))["figures"][0]
    assert (recall["paper"], recall["here"]["count"], recall["here"]["total"]) == (1.0, 19, 20)
