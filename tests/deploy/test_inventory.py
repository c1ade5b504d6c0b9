import json
import sys

import pytest

from deploy.inventory import Inventory
from deploy.playbooks import PLAYBOOKS
from deploy.tools import run
from protocol.errors import InputError
from rollsight.fleet.settings import checked_toml


def test_a_spare_takes_a_nodes_name_and_the_inventory_stays_as_it_was(tmp_path):
    example = (PLAYBOOKS / "inventory.example.yml").read_text()
    text = example.replace("nodes:\n  hosts:\n", "nodes:\n  hosts:\n    frame-2:\n")
    (path := tmp_path / "my mill.yml").write_text(text)
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/frame-1.yml").write_text("ansible_host: 192.0.2.21")
    inventory = Inventory(path)
    inventory.replace("frame-1", "spare-1")
    node = json.loads(
        run(sys.executable, "-m", "ansible", "inventory", "--host=frame-1", *inventory.options())
    )
    assert (node["ansible_host"], node["rollsight_line"]) == ("192.0.2.29", "Line 1")
    assert path.read_text() == text
    with pytest.raises(InputError, match="already in the place of frame-1"):
        inventory.replace("frame-2", "spare-1")
    with pytest.raises(InputError, match="hub is not among the spares"):
        inventory.replace("frame-2", "hub")


def test_a_misspelt_setting_is_named_before_it_reaches_a_host():
    with pytest.raises(InputError, match=r"rollsight_hub: .*consol_port"):
        checked_toml({"folder": "/var/lib/hub", "consol_port": 80}, "hub")
