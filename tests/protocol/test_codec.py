import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.codec import VERSION, BadMessageError, Decoder, encode
from protocol.geometry import PixelBox, WebBox
from protocol.messages import Batch, Hello, Photo, Status, ToHub
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment, Sighting
from tests.hub.playing import batch

SIGHTING = Sighting("hole", 3.5, "布.png", PixelBox(1, 2, 3, 4), WebBox(5, 6, 7, 8))
RECORDS = (
    RollStarted("id", "R-1", 1, 0, ("top",), Recipe("twill", 1, "abc")),
    Segment("top", 1, 0, 10**13, None, sightings=(SIGHTING,)),
    RollEnded("id", 1, 10**13),
)
BATCH = batch(*RECORDS)


def header(version, message):
    return msgspec.msgpack.encode([version, message])


@pytest.mark.parametrize("message", [Hello(("a", "b")), BATCH, Status(True, 12.5, "dark")], ids=type)
def test_a_message_comes_back_the_same(message):
    assert Decoder(ToHub).decode(encode(message)) == (message, b"", VERSION)


def test_a_payload_is_not_copied():
    pixels = bytearray(b"pixels")
    payload = Decoder(ToHub).decode(encode(Photo("abc"), memoryview(pixels))).payload
    assert payload.obj is pixels


def test_unknown_fields_are_ignored():
    frames = [header(VERSION, {"type": "photo", "sha256": "abc", "from_next_year": 1})]
    assert Decoder(ToHub).decode(frames)[0] == Photo("abc")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        pytest.param([], "1 or 2 frames", id="no-frames"),
        pytest.param([header(99, {})], "version 99", id="newer-version"),
        pytest.param([header(VERSION, {"type": "wanted"})], "wanted", id="wrong-direction"),
        pytest.param([header(VERSION, {"type": "photo"})], "sha256", id="missing-field"),
        pytest.param([encode(BATCH)[0][:-3]], "truncated", id="cut-off"),
    ],
)
def test_a_bad_message_is_rejected_with_its_cause(frames, cause):
    with pytest.raises(BadMessageError, match=cause):
        Decoder(ToHub).decode(frames)


@given(st.integers(0, len(encode(BATCH)[0]) - 1), st.integers(0, 255))
def test_a_damaged_header_is_a_batch_or_a_named_error(position, byte):
    damaged = bytearray(encode(BATCH)[0])
    damaged[position] = byte
    try:
        outcome = Decoder(ToHub).decode([bytes(damaged)]).message
    except BadMessageError as error:
        outcome = error
    assert isinstance(outcome, Batch | BadMessageError)


texts, counts = st.text(max_size=20), st.integers(-(2**63), 2**63 - 1)
numbers = st.floats(allow_nan=False)
boxes = st.builds(PixelBox, counts, counts, counts, counts)
sightings = st.builds(
    Sighting, texts, numbers, texts, boxes, st.builds(WebBox, counts, counts, counts, counts)
)
segments = st.builds(
    Segment, texts, counts, counts, counts, st.none() | texts, sightings=st.lists(sightings).map(tuple)
)


@given(st.lists(segments, min_size=1, max_size=3), st.binary())
def test_any_batch_and_payload_come_back_the_same(records, payload):
    decoded = Decoder(ToHub).decode(encode(batch(*records), payload))
    assert [
        msgspec.msgpack.decode(entry.record, type=Segment) for entry in decoded.message.entries
    ] == records
    assert decoded.payload == payload


def test_a_message_nested_without_end_is_rejected():
    with pytest.raises(BadMessageError, match="recursion"):
        Decoder(ToHub).decode([b"\x92\x01" + b"\x91" * 10**6])


def test_a_numpy_number_is_sent_as_a_plain_one():
    status = Status(np.bool_(True), np.float32(1.5))
    assert Decoder(ToHub).decode(encode(status)).message == Status(True, 1.5)
