"""Coverage-guided fuzzing of all that reads a stranger's bytes. It needs `pip install atheris`.

    python -m benchmarks.fuzz {codec,record,engine,manifest} [libFuzzer's options, such as -max_total_time=60]

Each target may only succeed or raise the one error that its caller expects. The tests run the same targets.
"""

import inspect
import io
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from engines.bundle import MANIFEST_NAME, Engine
from engines.manifest import SecondLookSpec
from engines.models.detector.spec import DetectorSpec
from hub.store.checks import RefusedError, checked_record, stand_in_for
from protocol.codec import BadMessageError, Decoder, encode
from protocol.errors import InputError
from protocol.examining import Examine
from protocol.geometry import PixelBox, WebBox
from protocol.messages import Batch, Committed, Entry, FromHub, Hello, Holdings, Photo, Status, ToHub, Wanted
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment, Sighting
from protocol.roll.summary import summarise

RECIPE = Recipe("twill", 1, "abc")
SIGHTING = Sighting("hole", 3.5, "布.png", PixelBox(1, 2, 3, 4), WebBox(5, 6, 7, 8), True, "ab" * 32)
STARTED, ENDED = RollStarted("id", "R-1", 1, 0, ("top",), RECIPE), RollEnded("id", 1, 10**7)
SEGMENT = Segment("top", 1, 0, 10**6, None, 0, 10**6, 128.0, "abc", (SIGHTING,))
RECORDS = [msgspec.msgpack.encode(record) for record in (STARTED, SEGMENT, ENDED)]
MESSAGES = (
    Hello(("a", "b")),
    Batch("a", 1.5, tuple(Entry(index, 1.0, msgspec.Raw(each)) for index, each in enumerate(RECORDS))),
    Photo("ab" * 32, "b", 1),
    Status(True, 12.5, "dark", ("hot",), "CPU"),
    Holdings({"a": [(1, 5)]}),
    Committed("a", (1, 2), {2: "why"}),
    Wanted(RECIPE),
    Examine(1, "abc", (64, 64), PixelBox(0, 0, 8, 8)),
)
ENGINE = Engine.empty().changed(
    "made up",
    {"a.onnx": b"graph" * 20},
    second_look=SecondLookSpec("ab" * 32),
    detector=DetectorSpec(("hole",)),
)
DECODERS = [Decoder[object](kind) for kind in (ToHub, FromHub, Examine)]


def codec(data: bytes) -> None:
    """What is accepted can be sent again, and is then accepted unchanged."""
    for decoder in DECODERS:
        try:
            message = decoder.decode([data]).message
        except BadMessageError as error:
            assert str(error).isprintable()  # noqa: PT017
        else:
            assert encode(decoder.decode(encode(message)).message) == encode(message)


def record(data: bytes) -> None:
    """What the hub accepts, or puts in its place, can be graded."""
    try:
        accepted = checked_record(msgspec.Raw(data))
    except RefusedError as refusal:
        accepted = stand_in_for(msgspec.Raw(data), str(refusal)) or SEGMENT
    summarise(
        accepted if isinstance(accepted, RollStarted) else STARTED,
        accepted if isinstance(accepted, RollEnded) else ENDED,
        [accepted if isinstance(accepted, Segment) else SEGMENT],
    )


def engine(data: bytes) -> None:
    """Damage is refused, or has changed nothing."""
    with suppress(InputError):
        assert Engine.read(io.BytesIO(data), "it").files in (ENGINE.files, {})


def manifest(data: bytes) -> None:
    """In a sound zip, which no mutation of a whole file would get past the checksums."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {MANIFEST_NAME: data, **ENGINE.files}.items():
            archive.writestr(name, content)
    engine(file.getvalue())


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: list[bytes]


def _packed_engine() -> bytes:
    ENGINE.write(file := io.BytesIO())
    return file.getvalue()


TARGETS = {
    "codec": Target(codec, [bytes(encode(message)[0]) for message in MESSAGES]),
    "record": Target(record, RECORDS),
    "engine": Target(engine, [_packed_engine()]),
    "manifest": Target(manifest, [ENGINE.manifest_json]),
}


def main() -> None:
    import atheris  # type: ignore[import-not-found, import-untyped, unused-ignore]

    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target = TARGETS[sys.argv[1]]
    for name, module in list(sys.modules.items()):
        if name.startswith(("zipfile", "protocol.", "engines.archive", "engines.bundle", "hub.store.checks")):
            _instrument(vars(module), name, atheris.instrument_func)
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(target.seeds):
            Path(corpus, str(index)).write_bytes(seed)
        limits = ["-seed=1", "-timeout=10", "-rss_limit_mb=1024"]
        atheris.Setup([sys.argv[0], corpus, *limits, *sys.argv[2:]], target.run)
        atheris.Fuzz()


def _instrument(members: Mapping[str, object], module: str, instrument: Callable[[object], object]) -> None:
    """The functions and methods of one module. Instrumenting all that is loaded would take minutes."""
    for member in list(members.values()):
        if getattr(member, "__module__", None) == module:
            if inspect.isfunction(member):
                instrument(member)
            elif inspect.isclass(member):
                _instrument(vars(member), module, instrument)


if __name__ == "__main__":
    main()
