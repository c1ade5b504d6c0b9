"""The fuzzer's targets, on seeded damage to their seeds. Each target makes its own assertions."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fuzz import TARGETS

edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=4)), max_size=3)
EXTREMES = [
    None,
    True,
    -1,
    0,
    2**63,
    2**64 - 1,
    -(2**63),
    1e308,
    float("nan"),
    "",
    "\0",
    "x" * 999,
    b"",
    [],
    {},
]


@pytest.mark.parametrize("name", TARGETS)
@given(st.data(), edits)
def test_damaged_bytes_are_read_or_refused(name, data, edits):
    damaged = bytearray(data.draw(st.sampled_from(TARGETS[name].seeds)))
    for share, removed, inserted in edits:
        at = int(share * len(damaged))
        damaged[at : at + removed] = inserted
    TARGETS[name].run(bytes(damaged))


def variants(value, extreme):
    """Every copy of it that has one part replaced."""
    yield extreme
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in variants(value[key], extreme):
                changed = value.copy()
                changed[key] = part
                yield changed


@pytest.mark.parametrize("name", ["codec", "record"])
@pytest.mark.parametrize("extreme", EXTREMES, ids=lambda each: repr(each)[:20])
def test_an_extreme_value_in_any_field_is_read_or_refused(name, extreme):
    for seed in TARGETS[name].seeds:
        for variant in variants(msgspec.msgpack.decode(seed), extreme):
            TARGETS[name].run(msgspec.msgpack.encode(variant))
