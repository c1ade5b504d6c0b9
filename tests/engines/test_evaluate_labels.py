import io
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from engines.data.classed import Example
from engines.evaluate.labels import UNINSPECTED, Answer, label_report
from engines.evaluate.plots import label_plots


def answer(true, given, score, group=""):
    return Answer(Example(Path(f"{true}.png"), true, group), given, score)


def test_the_papers_measures_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    true = rng.choice(["good", "rough", "split"], 80)
    given = np.where(rng.random(80) < 0.7, true, rng.choice(["good", "rough", "split"], 80))
    flawed, flagged = true != "good", given != "good"
    scores = (flagged + rng.random(80)).round(1) / 2
    report = label_report(list(map(answer, true.tolist(), given.tolist(), scores)), "good", [])
    assert report.accuracy.value == pytest.approx(metrics.accuracy_score(true, given))
    assert report.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(true, given))
    assert [list(row.values()) for row in report.confusion.values()] == metrics.confusion_matrix(
        true, given
    ).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(flawed, flagged),
        "balanced_accuracy": metrics.balanced_accuracy_score(flawed, flagged),
        "tpr": metrics.recall_score(flawed, flagged),
        "tnr": metrics.recall_score(~flawed, ~flagged),
        "ppv": metrics.precision_score(flawed, flagged),
        "npv": metrics.precision_score(~flawed, ~flagged),
        "f1": metrics.f1_score(flawed, flagged),
        "kappa": metrics.cohen_kappa_score(flawed, flagged),
        "auc": metrics.roc_auc_score(flawed, scores),
    }
    assert {name: getattr(report.verdicts, name).value for name in expected} == pytest.approx(expected)


def test_a_picture_that_was_not_judged_is_wrong_whatever_its_class():
    report = label_report([answer(name, UNINSPECTED, None) for name in ("good", "rough")], "good", [])
    assert (report.accuracy.count, report.verdicts.accuracy.count, report.verdicts.auc.value) == (0, 0, 0)
    assert len(report.uninspected) == 2


def test_copies_of_one_photograph_do_not_narrow_the_interval():
    def interval(is_grouped):
        pairs = [("good", "good"), ("rough", "rough")] * 4 + [("good", "rough"), ("rough", "good")]
        answers = [answer(*pair, 0.5, str(number) * is_grouped) for number, pair in enumerate(pairs)] * 10
        estimate = label_report(answers, "good", []).balanced_accuracy
        return estimate.high - estimate.low

    assert interval(True) > 2 * interval(False)


def test_ten_right_answers_do_not_prove_perfection():
    report = label_report([answer("good", "good", 0), answer("rough", "rough", 1)] * 5, "good", [])
    assert report.balanced_accuracy.low == report.verdicts.balanced_accuracy.low == report.accuracy.low < 0.7


def test_dollar_signs_in_a_name_are_plotted_as_they_are():
    name = "$5_$ rayé"
    report = label_report([answer(name, name, 0.9), answer("good", "good", 0.1)], "good", [])
    for _, figure in label_plots(report):
        figure.savefig(drawn := io.BytesIO(), dpi=20)
        assert drawn.getvalue().startswith(b"\x89PNG")
