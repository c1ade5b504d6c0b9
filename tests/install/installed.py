"""rollsight in a virtual environment of its own, used from a folder far from the checkout."""

import json
import os
import subprocess
from pathlib import Path

import cv2

CHECKOUT = Path(__file__).parents[2]
FRAMES, HOLED = 8, "5.png"


class Installed:
    def __init__(self, folder, python, *venv_options):
        self.folder = folder
        self.bin = folder / "venv" / "bin"
        self.environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run([python, "-m", "venv", *venv_options, self.bin.parent], check=True)

    def run(self, program, *arguments):
        command = [self.bin / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def assert_finds_its_files(self):
        found = json.loads(self.run("python", "-I", Path(__file__).with_name("probe.py")))
        assert all(Path(place).is_relative_to(self.folder) for place in found["packages"])
        assert 'name="password"' in found["login_page"]
        assert found["style_sheet_status"] == 200
        assert {*found["languages"]} == {"en", *(each.stem for each in CHECKOUT.glob("hub/**/*.po"))}
        assert found["migrations"] == len([*CHECKOUT.glob("hub/store/migrations/versions/[!_]*.py")])
        assert found["starters_load"]
        assert "play #1" in found["tasks_of_installing"]

    def assert_finds_a_hole(self, engine, web):
        (roll := self.folder / "roll").mkdir()
        for index in range(FRAMES):
            cv2.imwrite(str(roll / f"{index}.png"), web.frame(index)[0])
        cv2.imwrite(str(roll / HOLED), cv2.circle(cv2.imread(str(roll / HOLED), 0), (300, 120), 9, 15, -1))
        options = "--engine", engine, "--mm-per-px=0.25", "--out=report", "--json"
        defects = json.loads(self.run("rollsight", "inspect", "roll", *options))["defects"]
        assert [defect["sightings"][0]["frame"] for defect in defects] == [HOLED]
        assert "data:image/jpeg" in (self.folder / "report" / "report.html").read_text()
