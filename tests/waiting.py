import time

# Only a hang takes this long, however loaded the machine is.
PATIENCE_S = 180


def eventually(look):
    """The first true value that `look` gives."""
    give_up_at_s = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        assert time.monotonic() < give_up_at_s, "it never happened"
        time.sleep(0.05)
    return seen
