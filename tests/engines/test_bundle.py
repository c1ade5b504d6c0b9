import io
import json
import re
import struct
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.bundle import MANIFEST_NAME, Engine, sha256
from engines.references import prove
from engines.vision.cascade import Crop, SecondStage
from protocol.errors import InputError
from protocol.geometry import PixelBox


def rewritten(engine, path, **replacements):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {MANIFEST_NAME: engine.manifest_json, **engine.files, **replacements}.items():
            archive.writestr(name, content)
    return path


def test_an_engine_comes_back_whole_with_the_same_id(quick_engine, tmp_path):
    quick_engine.save(tmp_path / "new" / "a.engine")
    loaded = Engine.load(tmp_path / "new" / "a.engine")
    assert (loaded.id, loaded.manifest, loaded.files) == (
        quick_engine.id,
        quick_engine.manifest,
        quick_engine.files,
    )


def test_a_changed_model_changes_the_id(quick_engine):
    one, other = (quick_engine.changed("step", {"screener.onnx": content}) for content in (b"1", b"2"))
    assert one.id != other.id


def test_a_changed_file_is_named(quick_engine, tmp_path):
    path = rewritten(quick_engine, tmp_path / "a.engine", **{"screener.onnx": b"other"})
    with pytest.raises(InputError, match=r"screener\.onnx does not match"):
        Engine.load(path)


def test_a_newer_format_asks_for_an_upgrade(quick_engine, tmp_path):
    path = rewritten(quick_engine, tmp_path / "a.engine", **{MANIFEST_NAME: json.dumps({"format": 99})})
    with pytest.raises(InputError, match="newer rollsight"):
        Engine.load(path)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("anchor", "NaN"),
        ("anchor", "1e999"),
        ("anchor", "1e300"),
        ("scale", "0"),
        ("peaks_per_mpx", "-1"),
        ("grain", "0"),
        ("shade_limit", "1e30"),
        ("selvedge_handicap", "1e30"),
        ("selvedge_px", "100000"),
        ("reach_px", "1024"),
        ("min_score", "2"),
    ],
)
def test_a_number_that_would_blind_a_stage_is_refused(quick_engine, setting, value):
    manifest = re.sub(rf'(?<="{setting}": )[^,\n]+', value, quick_engine.manifest_json.decode(), count=1)
    with pytest.raises(InputError, match=f"{setting}|malformed"):
        Engine.read(zipped({MANIFEST_NAME: manifest}), "it")


def test_too_few_reference_answers_prove_nothing(quick_engine):
    with pytest.raises(InputError, match="no reference answers"):
        prove(quick_engine.changed("none", {}, references={"screener": ()}))


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_cut_off_engine_is_refused(quick_engine, tmp_path, share):
    quick_engine.save(path := tmp_path / "a.engine")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="not a whole rollsight engine"):
        Engine.load(path)


def test_a_device_that_answers_differently_is_not_trusted(quick_engine, quick_web):
    prove(quick_engine)
    off = {
        stage: tuple(answer + 1 for answer in answers)
        for stage, answers in quick_engine.manifest.references.items()
    }
    engine = quick_engine.changed("other answers", {}, references=off)
    with pytest.raises(InputError, match=r"screener .* cannot be trusted"):
        prove(engine)
    with pytest.raises(InputError, match=r"detector .* cannot be trusted"):
        SecondStage(engine).examine([Crop(quick_web().frame(0)[0][:128, 128:256], PixelBox(0, 0, 64, 64))])


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def listing(name):
    return {MANIFEST_NAME: json.dumps({"format": 1, "checksums": {name: sha256(b"")}}), name: b""}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        pytest.param(dict.fromkeys(map(str, range(300)), b""), "over 256 files", id="many-files"),
        pytest.param(dict.fromkeys(map(str, range(6_000)), b""), "list of files is over", id="long-listing"),
        pytest.param({MANIFEST_NAME: " " * (5 << 20)}, "over 4 MiB", id="large-manifest"),
        pytest.param({MANIFEST_NAME: '{"a":' + "[" * 10**6}, "recursion", id="deep-manifest"),
        pytest.param(listing("../../outside"), "not a plain name", id="climbs-out"),
        pytest.param(listing("/etc/outside"), "not a plain name", id="absolute"),
        pytest.param(listing("a/b/c/d/e"), "three folders deep", id="deep-folders"),
    ],
)
def test_an_engine_past_a_limit_is_refused(members, cause):
    with pytest.raises(InputError, match=cause):
        Engine.read(zipped(members), "it")


def test_a_method_that_cannot_be_unpacked_in_pieces_is_refused():
    with pytest.raises(InputError, match="neither stored nor deflated"):
        Engine.read(zipped(listing("a"), zipfile.ZIP_BZIP2), "it")


@pytest.mark.parametrize(("claimed_bytes", "cause"), [(100, "CRC"), (2**31, "unpacks to over 1 GiB")])
def test_no_more_is_unpacked_than_a_file_claims_and_the_limit_allows(claimed_bytes, cause):
    bomb = bytearray(zipped({MANIFEST_NAME: bytes(20 << 20)}).getvalue())
    struct.pack_into("<I", bomb, bomb.rindex(b"PK\1\2") + 24, claimed_bytes)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            Engine.read(io.BytesIO(bomb), "it")
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@given(
    st.dictionaries(st.from_regex(r"[a-z]{1,8}\.onnx", fullmatch=True), st.binary(), max_size=4), st.text()
)
def test_any_engine_comes_back_as_it_was_written(files, step):
    engine = Engine.empty().changed(step, files)
    engine.write(file := io.BytesIO())
    assert Engine.read(file, "it") == engine
