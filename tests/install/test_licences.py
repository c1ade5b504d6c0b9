import re

import msgspec
from packaging.requirements import Requirement

from tests.install.installed import CHECKOUT


def test_the_page_of_licences_has_each_direct_dependency_and_no_other():
    settings = msgspec.toml.decode((CHECKOUT / "pyproject.toml").read_bytes())
    project, building = settings["project"], settings["build-system"]["requires"]
    groups = (building, project["dependencies"], *project["optional-dependencies"].values())
    page = (CHECKOUT / "docs" / "licences.md").read_text()
    _, table = page.split("## Direct dependencies")
    rows = re.findall(r"^\|.*", table, re.MULTILINE)
    listed = {name for row in rows for name in re.findall(r"`(.+?)`", row.split("|")[-2])}
    assert listed == {Requirement(each).name for group in groups for each in group}
