"""The bound, in bytes, on frames that are between capture and their verdict."""

from threading import Condition


class Backlog:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held_bytes = 0
        self._freed = Condition()

    @property
    def share(self) -> float:
        return self._held_bytes / max(self._most_bytes, 1)

    def allow(self, most_bytes: int) -> None:
        """Never lowers the bound."""
        self._most_bytes = max(self._most_bytes, most_bytes)

    def take(self, size_bytes: int, wait_s: float) -> bool:
        """False if there was no room in time."""
        with self._freed:
            if not self._freed.wait_for(lambda: self._held_bytes + size_bytes <= self._most_bytes, wait_s):
                return False
            self._held_bytes += size_bytes
            return True

    def give_back(self, size_bytes: int) -> None:
        """A negative size takes more without waiting, for a frame that grew once it was admitted."""
        with self._freed:
            self._held_bytes -= size_bytes
            self._freed.notify()
