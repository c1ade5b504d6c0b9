"""What an engineer has: an inventory, the `rollsight deploy` command, SSH, and the hub's API."""

import json
import re
import ssl
import subprocess
import sys
import time
import zipfile
from functools import cached_property

import httpx

from engines.data.web import GeneratedWeb
from node.sources.simulated import FLAW_STRENGTH

HOSTS = ("hub", "worker", "frame-1", "frame-2", "spare")
LINES = {"frame-1": "Line 1", "frame-2": "Linie 2: Köper"}
MM_PER_PX, ROWS_PX, FRAMES_PER_ROLL = 0.25, 256, 40
CLOTH = {"seed": 7, "weave": "plain", "width_px": 768, "rows_px": ROWS_PX}
BLEMISHES = {"flaws_per_frame": 0.4, "marks_per_frame": 0.6}
# The same cloth as the nodes see, so that the tests know what each flaw really is.
WEB = GeneratedWeb(*CLOTH.values(), **BLEMISHES, flaw_strength=FLAW_STRENGTH)
# Retraining and a roll-out take minutes on a loaded machine.
PATIENCE_S = 900


def until(look):
    give_up_at_s = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        assert time.monotonic() < give_up_at_s, "it never happened"
        time.sleep(1)
    return seen


def patched_wheel(wheel, folder, additions):
    """With this text added to the end of these files."""
    folder.mkdir()
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        files = {name: old.read(name) for name in old.namelist()}
        for name in files | additions:
            new.writestr(zipfile.ZipInfo(name), files.get(name, b"") + additions.get(name, "").encode())
    return folder / wheel.name


class Engineer:
    def __init__(self, hosts, folder):
        self.hosts, self.folder = hosts, folder
        self.inventory = folder / "inventory.yml"
        source = {"kind": "simulated", "speed_m_per_min": 8, "frames_per_roll": FRAMES_PER_ROLL}
        node = {"camera": {"mm_per_px": MM_PER_PX, "source": source | CLOTH | BLEMISHES}}
        login = {
            "ansible_user": "engineer",
            "ansible_ssh_private_key_file": str(hosts.key),
            "ansible_ssh_common_args": f"-o UserKnownHostsFile={hosts.known_hosts}",
        }
        addresses = {name: {"ansible_host": address} for name, address in hosts.addresses.items()}
        groups = {
            "all": {"vars": login, "hosts": addresses},
            "hubs": {"hosts": {"hub": None}},
            "prometheus_servers": {"hosts": {"hub": None}, "vars": {"rollsight_prometheus_listen": ":9090"}},
            "workers": {"hosts": {"worker": None}},
            "job_runners": {"hosts": {"worker": None}},
            "nodes": {
                "hosts": {name: {"rollsight_line": line} for name, line in LINES.items()},
                "vars": {"rollsight_node": node},
            },
            "spares": {"hosts": {"spare": None}},
        }
        self.inventory.write_text(json.dumps(groups))

    def deploy(self, command, *options, works=True):
        """Gives Ansible's output."""
        words = [sys.executable, "-m", "rollsight", "deploy", command, self.inventory, *options]
        log = self.folder / "ansible.log"
        with log.open("w") as output:
            status = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output).returncode
        assert (status == 0) == works, log.read_text()[-6000:]
        return log.read_text()

    def changes(self, *arguments):
        """How many each host had."""
        recap = re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.deploy(*arguments))
        return {host: int(count) for host, count in recap}

    def on(self, host, command, **options):
        return self.hosts.ssh(host, command, **options).stdout.strip()

    def release_of(self, host, service):
        """That its process runs from."""
        process = self.on(host, f"systemctl show --property MainPID --value rollsight-{service}")
        return re.search(r"release-[\w.-]+", self.on(host, f"cat /proc/{process}/cmdline"))[0]

    @cached_property
    def api(self):
        certificate = self.on("hub", "openssl x509 -in /var/lib/rollsight-hub/state/console.pem")
        trust = ssl.create_default_context(cadata=certificate)
        address = f"https://{self.hosts.addresses['hub']}:8080"
        client = httpx.Client(base_url=address, verify=trust, trust_env=False, timeout=120)
        password = (self.folder / "inventory.yml.d" / "admin-password").read_text().strip()
        assert client.post("/login", data={"name": "admin", "password": password}).status_code == 303
        return client

    def get(self, path, **query):
        answer = self.api.get(f"/api/{path}", params=query).raise_for_status().json()
        return answer.get("items", answer)

    def post(self, path, **body):
        answer = self.api.post(f"/api/{path}", json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def upload(self, engine):
        engine.save(path := self.folder / "upload.engine")
        self.api.post("/api/engines", files={"file": path.read_bytes()}).raise_for_status()
        return engine.id

    def line(self, node):
        return next(line for line in self.get("lines") if line["name"] == LINES[node])

    def whole_rolls(self, node, engine_id):
        """Oldest first."""
        length_m = FRAMES_PER_ROLL * ROWS_PX * MM_PER_PX / 1000
        return [
            roll
            for roll in reversed(self.get("rolls", limit=200))
            if (roll["line"], roll["engine_id"]) == (LINES[node], engine_id) and roll["length_m"] >= length_m
            if not roll["number"].startswith("unnumbered")
        ]
