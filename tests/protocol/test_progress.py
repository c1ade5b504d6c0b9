import itertools
import logging

import pytest

from protocol.progress import REPORT_EVERY_S, with_progress


@pytest.mark.parametrize(
    ("step_s", "total", "lines"),
    [
        pytest.param(0, 2, [], id="short-work-is-silent"),
        pytest.param(REPORT_EVERY_S, 2, ["Reading: 1 of 2", "Reading: 2 of 2"], id="long-work"),
        pytest.param(REPORT_EVERY_S, None, ["Reading: 1 so far", "Reading: 2 so far"], id="unknown-total"),
    ],
)
def test_long_work_says_how_far_it_has_got(caplog, step_s, total, lines):
    caplog.set_level(logging.INFO, "protocol.progress")
    assert list(with_progress("ab", "Reading", total, itertools.count(0, step_s).__next__)) == ["a", "b"]
    assert caplog.messages == lines
