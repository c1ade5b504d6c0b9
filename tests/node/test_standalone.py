import cv2
import pytest

from node.sources import open_files
from node.standalone import inspect_roll
from protocol.errors import InputError
from protocol.recipe import Recipe


def test_an_engine_whose_second_stage_fails_its_proof_gives_no_verdict(tmp_path, quick_web, quick_engine):
    references = quick_engine.manifest.references | {"detector": (9.0, 9.0, 9.0)}
    engine = quick_engine.changed("other answers", {}, references=references)
    cv2.imwrite(str(tmp_path / "0.png"), cv2.circle(quick_web().frame(0)[0], (300, 120), 9, 15, -1))
    with pytest.raises(InputError, match="cannot be trusted"):
        inspect_roll(open_files(tmp_path), engine, Recipe("poplin", 1, engine.id), 0.25)
