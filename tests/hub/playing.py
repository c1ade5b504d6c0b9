"""Stands in for a node, over a socket or straight into the store."""

import hashlib
import io
import uuid

import msgspec
from PIL import Image
from sqlalchemy import select

from hub.lots.counting import count_stale_lots
from hub.store.figures import refresh_stale_figures
from hub.store.records import store_batch
from hub.store.rolls import newest_rolls, summary_of
from hub.store.tables.lines import NodeRow
from protocol.keys import KeyPair
from protocol.messages import Batch, Entry, FromHub
from protocol.sockets import Link
from tests.waiting import eventually

PASSWORD = "correct horse"


def batch(*records, first=0, stream="s", sent_s=0.0, **more):
    packed = (msgspec.Raw(msgspec.msgpack.encode(record)) for record in records)
    return Batch(stream, sent_s, tuple(Entry(at, 0.0, each) for at, each in enumerate(packed, first)), **more)


def a_photo(grey=128, side=32):
    jpeg = io.BytesIO()
    Image.new("L", (side, side), grey).save(jpeg, "JPEG")
    return hashlib.sha256(jpeg.getvalue()).hexdigest(), jpeg.getvalue()


def store(office, *batches):
    """As the node `loom-pc` of `Line 1`."""
    office.enrol("loom-pc", "Line 1", KeyPair(b"k" * 32).public)
    with office.database.writing() as session:
        for each in batches:
            store_batch(session, session.scalar(select(NodeRow).filter_by(name="loom-pc")), each)


def report(office, *records):
    store(office, batch(*records, stream=uuid.uuid4().hex))
    refresh_stale_figures(office.database)
    count_stale_lots(office.database)


def roll_summaries(office):
    """Newest first."""
    with office.database.reading() as session:
        return [summary_of(session, roll) for roll in newest_rolls(session)]


class PlayedNode:
    def __init__(self, address, keys, hub_key):
        self.keys = keys
        self.link = Link.connect(address, FromHub, keys, hub_key)
        self.close = self.link.close

    def send(self, message, payload=None):
        eventually(lambda: self.link.send(message, payload) or self.link.receive(0.02))

    def answer(self):
        return eventually(lambda: self.link.receive(0.1))

    def ask(self, message, payload=None):
        self.send(message, payload)
        return self.answer()
