"""Says in the log how far long work has got."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

REPORT_EVERY_S = 10.0

_Item = TypeVar("_Item")


def with_progress(
    items: Iterable[_Item], doing: str, total: int | None = None, now_s: Callable[[], float] = time.monotonic
) -> Iterator[_Item]:
    """Logs lines such as `Reading images: 120 of 5,000`. Short work logs nothing."""
    of_total = "so far" if total is None else f"of {total:,}"
    reported_s = now_s()
    for done, item in enumerate(items, start=1):
        yield item
        if now_s() - reported_s >= REPORT_EVERY_S:
            log.info("%s: %s %s", doing, f"{done:,}", of_total)
            reported_s = now_s()
