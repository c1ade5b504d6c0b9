"""A real outbox and uplink, with made-up results, and the hub's real ingest process."""

import socket
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

from msgspec.structs import replace
from sqlalchemy import func, select

from hub.ingest_process import IngestProcess
from hub.lines import line_states
from hub.office import Office
from hub.settings import HubSettings
from hub.store.tables.records import RecordRow
from node.outbox import Outbox
from node.threads import in_background
from node.uplink import Uplink
from protocol.keys import KeyPair
from protocol.messages import FromHub, Status
from protocol.sockets import Link
from tests.hub.playing import a_photo, roll_summaries
from tests.protocol.roll.made import ended, segment, sighting, started, um
from tests.waiting import eventually

NODE = KeyPair.generate()


class Hub:
    def __init__(self, folder):
        self.settings = HubSettings(folder, nodes_address="tcp://127.0.0.1:*")
        with self.office() as office:
            office.enrol("loom", "Line 1", NODE.public)
            self.key = office.public_key
        self.start()

    def start(self):
        self.ingest = IngestProcess(self.settings)
        self.address = self.ingest.address
        self.settings = replace(self.settings, nodes_address=self.address)

    def kill(self):
        self.ingest._process.kill()
        self.close()

    def close(self):
        self.ingest.close()

    def office(self):
        return Office.open(self.settings)

    def record_count(self):
        with self.office() as office, office.database.reading() as session:
            return session.scalar(select(func.count(RecordRow.id)))

    def problems(self):
        with self.office() as office, office.database.reading() as session:
            return " ".join(line_states(session)[0].problems)

    def rolls(self):
        with self.office() as office:
            return {roll.started.number: roll for roll in roll_summaries(office)}

    def assert_whole(self, **lengths_m):
        """Just these rolls, as `run_roll` made them, with each flaw once and its photo."""
        rolls = self.rolls()
        states = {
            number: (roll.has_ended, roll.length_um, roll.uninspected) for number, roll in rolls.items()
        }
        assert states == {number: (True, um(length_m), ()) for number, length_m in lengths_m.items()}
        with self.office() as office:
            for roll in rolls.values():
                [defect] = roll.defects
                [seen] = defect.sightings
                assert office.photos.read(seen.photo_sha256)


@contextmanager
def running_node(folder, hub, address=None, quota_bytes=10**8):
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        outbox = stack.enter_context(closing(Outbox(folder / "outbox.sqlite", quota_bytes)))
        link = stack.enter_context(closing(Link.connect(address or hub.address, FromHub, NODE, hub.key)))
        uplink = Uplink(link, outbox, lambda: Status(False, 30), lambda _: None)
        stack.enter_context(in_background(uplink, threading.Event()))
        outbox.link, outbox.uplink = link, uplink
        yield outbox


def run_roll(outbox, number, length_m):
    """A metre to a segment, and one flaw. `number` is a letter."""
    epoch = outbox.new_epoch()
    name, jpeg = a_photo(grey=2 * ord(number))
    outbox.write(started(0, number, epoch=epoch), {})
    outbox.write(segment(0, 1, sighting(0.5, photo_sha256=name), epoch=epoch), {name: jpeg})
    for at in range(1, length_m):
        outbox.write(segment(at, at + 1, epoch=epoch), {})
    outbox.write(ended(length_m, number, epoch), {})


def delivered(outbox):
    return eventually(outbox.all_delivered)


class Cable:
    """Relays TCP. `go_dead` makes the connections so far swallow everything, without closing them."""

    def __init__(self, to_address):
        self._to = "127.0.0.1", int(to_address.rpartition(":")[2])
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self._ends, self._dead = [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def go_dead(self):
        self._dead.update(self._ends)

    def close(self):
        for end in (self._server, *self._ends):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = self._server.accept()[0], socket.create_connection(self._to)
                self._ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if source not in self._dead:
                    target.sendall(data)
