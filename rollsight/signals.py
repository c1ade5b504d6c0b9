"""Ctrl-C and SIGTERM as a request to stop in good order."""

import signal
from threading import Event, Thread


def stop_on_signals() -> Event:
    """An event that either signal sets."""
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # A handler interrupts the main thread, which may be holding the event's own lock.
        signal.signal(number, lambda *_: Thread(target=stopping.set).start())
    return stopping
