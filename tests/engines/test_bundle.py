import json
import zipfile

import pytest

from engines.bundle import MANIFEST_NAME, Engine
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
