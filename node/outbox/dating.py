"""How long ago an earlier run of the node was, on a board whose clock may say 1970 or step either way."""

from node.outbox.rows import Stream

# The start of 2020. A board with no clock battery boots long before it.
EARLIEST_TRUE_DATE_UNIX_S = 1_577_836_800
LONGEST_TIME_OFF_S = 180 * 86_400


def clock_of_earlier_run_s(stream: Stream, run_since_s: float, now_unix_s: float) -> float:
    """What its clock would read now. Time run since then is sure. Time switched off needs the date."""
    off_s = now_unix_s - stream.ended_unix_s - run_since_s
    is_credible = stream.ended_unix_s >= EARLIEST_TRUE_DATE_UNIX_S and 0 <= off_s <= LONGEST_TIME_OFF_S
    return stream.lasted_s + run_since_s + (off_s if is_credible else 0)
