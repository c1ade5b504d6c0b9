import os
from pathlib import Path
from typing import Literal

import pytest

from protocol.config import Settings, load_config
from protocol.errors import InputError
from protocol.keys import KeyPair


class Camera(Settings, frozen=True):
    folder: Path
    mm_per_px: float = 0.25
    runs: Literal["up", "down"] = "up"


class Machine(Settings, frozen=True):
    camera: Camera


def test_a_file_from_windows_loads_and_its_paths_are_beside_it(tmp_path):
    (tmp_path / "a.toml").write_bytes('[camera]\r\nfolder = "Köper"\r\n'.encode("utf-8-sig"))
    assert load_config(tmp_path / "a.toml", Machine).camera.folder == tmp_path / "Köper"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(
            b'[camera]\nfolder = "a"\nmm_per_pix = 1', "mm_per_pix.*mean `mm_per_px`", id="misspelt"
        ),
        pytest.param(b'[Camera]\nfolder = "a"', "Did you mean `camera`", id="table-in-capitals"),
        pytest.param(b'runs = "up"\n[camera]\nfolder = "a"', "under another .table", id="misplaced"),
        pytest.param(b'[camera]\nfolder = "a"\nruns = "DOWN"', "Did you mean `down`", id="keyword-case"),
        pytest.param(b'[camera]\nfolder = "frames\\top"', "no backslash.*camera.folder", id="valid-escape"),
        pytest.param(b'[camera]\nfolder = "C:\\Users"', "line 2.*backslash", id="windows-path"),
        pytest.param('[camera]\nfolder =\u00a0"a"'.encode(), "line 2.*no-break", id="no-break-space"),
        pytest.param("[camera]\nfolder = \u201ca\u201d".encode(), "curly quotes", id="curly-quotes"),
        pytest.param(b"[camera]\r\nmm_per_px = 0,25", "line 2.*decimal point", id="decimal-comma"),
        pytest.param(b"#" * 1_000_001, "over the limit of 1 MB", id="too-large"),
        pytest.param(b'[camera]\nfolder = "a"\nmm_per_px = "1"', "camera.mm_per_px", id="wrong-type"),
        pytest.param(b"[camera]\nfolder = 3", "camera.folder", id="not-a-path"),
        pytest.param(b"[camera]", "folder", id="missing"),
        pytest.param(b"[camera]\nfolder = a", "line 2.*needs quotes", id="not-toml"),
        pytest.param("[camera]".encode("utf-16"), "UTF-8", id="utf-16"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, content, cause):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "a.toml", Machine)


def test_a_key_is_made_once_and_kept_private(tmp_path):
    path = tmp_path / "state" / "node.key"
    assert KeyPair.load_or_create(path).public == KeyPair.load_or_create(path).public
    assert path.stat().st_mode & 0o077 == 0


def test_a_key_that_could_not_be_written_leaves_no_damaged_file(tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", lambda _: os.write(-1, b""))
        with pytest.raises(InputError, match="Cannot use the key file"):
            KeyPair.load_or_create(tmp_path / "node.key")
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_key_file_is_named(tmp_path):
    (tmp_path / "node.key").write_text("abc")
    with pytest.raises(InputError, match=r"node\.key is not a key file"):
        KeyPair.load_or_create(tmp_path / "node.key")


def test_a_folder_made_for_a_key_is_closed_to_others(tmp_path):
    KeyPair.load_or_create(tmp_path / "state" / "secret.key")
    assert (tmp_path / "state").stat().st_mode & 0o077 == 0
