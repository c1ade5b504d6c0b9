import msgspec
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
