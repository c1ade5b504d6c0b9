"""What a lot's pieces add up to."""

from msgspec import Struct

from protocol.shares import Share, share


class LotSummary(Struct, frozen=True):
    good: int
    bad: int
    uninspected: int
    # Of all the pieces, those that the gate does not pass: the bad and the uninspected.
    reject_rate: Share
    # Of those that were judged, the bad ones. It speaks of the goods, whatever the camera missed.
    bad_rate: Share

    @property
    def pieces(self) -> int:
        return self.good + self.bad + self.uninspected


def summarise_lot(good: int, bad: int, uninspected: int) -> LotSummary:
    return LotSummary(
        good, bad, uninspected, share(bad + uninspected, good + bad + uninspected), share(bad, good + bad)
    )
