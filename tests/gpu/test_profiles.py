import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.runtimes.tensorrt.profiles import covers, widened

PICTURE = {"picture": (None, 1, None, None)}


@pytest.mark.parametrize(
    ("declared", "shape", "smallest", "largest"),
    [
        pytest.param((None, 1, None, None), (1, 1, 128, 128), (1, 1, 32, 32), (1, 1, 1024, 1024), id="crop"),
        pytest.param(
            (1, 1, None, None), (1, 1, 256, 3000), (1, 1, 32, 32), (1, 1, 1024, 4096), id="line-scan"
        ),
        pytest.param((None, 1, 70, 70), (2, 1, 70, 70), (1, 1, 70, 70), (16, 1, 70, 70), id="batch"),
    ],
)
def test_a_first_plan_covers_far_more_than_it_was_asked_for(declared, shape, smallest, largest):
    [bounds] = widened({}, {"picture": declared}, {"picture": shape}).values()
    assert (bounds.smallest, bounds.largest) == (smallest, largest)


def test_a_coarse_map_keeps_its_proportion_to_the_picture():
    declared = {"picture": (1, 1, None, None), "light": (1, 1, None, None), "gain": (1,)}
    profile = widened({}, declared, {"picture": (1, 1, 96, 1280), "light": (1, 1, 3, 40), "gain": (1,)})
    assert set(profile) == {"picture", "light"}
    for picture, light in zip(profile["picture"], profile["light"], strict=True):
        assert picture[2:] == tuple(32 * size for size in light[2:])


@given(st.lists(st.tuples(st.integers(1, 64), st.integers(1, 128)), min_size=1, max_size=200))
def test_any_run_of_frames_needs_only_a_few_plans_and_the_last_covers_all(sizes):
    calls = [{"picture": (1, 1, 32 * rows, 32 * columns)} for rows, columns in sizes]
    profile, builds = widened({}, PICTURE, calls[0]), 1
    for shapes in calls:
        if not covers(profile, shapes):
            profile, builds = widened(profile, PICTURE, shapes), builds + 1
    assert builds <= 4
    assert all(covers(profile, shapes) for shapes in calls)
    assert covers(profile, {"picture": profile["picture"].usual})
