"""How a test steers the fakes and sees what they did: through files in a folder."""

import os
from pathlib import Path

FOLDER = Path(os.environ["FAKE_GPU_FOLDER"])


def has(fault):
    return (FOLDER / fault).exists()


def strikes(fault):
    """A fault ending in "-once" is used up."""
    try:
        (FOLDER / (fault + "-once")).unlink()
    except FileNotFoundError:
        return has(fault)
    return True


def note(event):
    with (FOLDER / "journal").open("a") as journal:
        journal.write(f"{os.getpid()} {event}\n")
