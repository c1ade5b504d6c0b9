"""Times a backup, a restore and retention on a hub with many records and photos, on SQLite."""

import argparse
import hashlib
import random
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import insert

from hub.backup.restore import restore
from hub.backup.save import back_up
from hub.office import Office
from hub.retention import Retention, retention_state
from hub.settings import HubSettings
from hub.store.tables.records import RecordRow
from protocol.keys import KeyPair
from protocol.records import Segment

PHOTO_BYTES = 8_000
SEGMENT_UM = 250_000
ROWS_PER_COMMIT = 10_000


def fill(office: Office, records: int, photos: int) -> None:
    office.enrol("node", "line", KeyPair.generate().public)
    for first in range(0, records, ROWS_PER_COMMIT):
        with office.database.writing() as session:
            numbers = range(first, min(first + ROWS_PER_COMMIT, records))
            session.execute(insert(RecordRow), [_row(number) for number in numbers])
    chance = random.Random(0)
    for _ in range(photos):
        content = chance.randbytes(PHOTO_BYTES)
        path = office.photos.path(hashlib.sha256(content).hexdigest())
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


def _row(number: int) -> dict[str, object]:
    from_um, to_um = number * SEGMENT_UM, (number + 1) * SEGMENT_UM
    sender = {"node_id": 1, "line_id": 1, "stream": "s", "sequence": number, "written_at": 0.0}
    segment = Segment("camera", 1, from_um, to_um, None, 0, 1_500_000)
    return {**sender, "record": segment, "epoch": 1, "from_um": from_um, "to_um": to_um}


def run_retention_until(settings: HubSettings, photos: int) -> None:
    with Office.open(settings) as office:
        retention, counted = Retention(office), None
        while counted != photos:
            retention.run_round()
            with office.database.reading() as session:
                counted = retention_state(session).photo_count


@contextmanager
def timed(what: str) -> Iterator[None]:
    began_s, began_cpu_s = time.monotonic(), time.process_time()
    yield
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    took = f"{time.monotonic() - began_s:.1f} s, {time.process_time() - began_cpu_s:.1f} s of CPU"
    print(f"{what}: {took}, peak memory so far {peak_mb:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--photos", type=int, default=50_000)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = HubSettings(Path(scratch) / "hub")
        with timed("fill"), Office.open(settings) as office:
            fill(office, size.records, size.photos)
        with timed("count the photos"):
            run_retention_until(settings, size.photos)
        with timed("back up"):
            backup, _ = back_up(settings, Path(scratch))
        with timed(f"restore {backup.stat().st_size / 1e6:.0f} MB into a new folder"):
            restore(HubSettings(Path(scratch) / "restored"), backup)
        half = size.photos // 2
        with timed("remove half of the photos"):
            run_retention_until(replace(settings, photo_quota_gb=(half + 0.5) * PHOTO_BYTES / 1e9), half)


if __name__ == "__main__":
    main()
