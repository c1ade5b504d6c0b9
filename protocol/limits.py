"""Every size that a node and the hub agree on. `docs/protocol.md` says what happens past each."""

from protocol.geometry import UM_PER_M

# A batch is closed once it passes its size, so it can hold that and one record more.
MOST_BATCH_ENTRIES = 200
FULL_BATCH_BYTES = 256 << 10
MOST_RECORD_BYTES = 256 << 10
MOST_PHOTO_BYTES = 1 << 20
MOST_PHOTO_SIDE_PX = 2_048
MOST_HUB_FRAME_BYTES = 2 << 20

MOST_STREAMS_ASKED = 1_000
MOST_RUNS_TOLD = 100_000
MOST_ALARMS = 16
MOST_RECEIPTS = 16
MOST_CAMERAS = 64
LONGEST_NAME = 500
LONGEST_TEXT = 1_000

SEQUENCE_BITS = 40
EPOCH_BITS = 44
LONGEST_SEGMENT_UM = 1_000 * UM_PER_M
WIDEST_WEB_UM = 100 * UM_PER_M
