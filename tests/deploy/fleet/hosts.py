"""Bare Debian hosts with systemd and sshd, no Python and no route out. Needs root.

Each is a container in its own network namespace. All that it writes is gone when it stops.
"""

import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.waiting import eventually

SUBNET = "10.213.7"
SWITCH = "rollsight-switch"
# A container may not set the clock, so chrony is told to measure it only.
CHRONY_IN_A_CONTAINER = (
    "[Unit]\nConditionCapability=\n[Service]\nExecStart=\nExecStart=!/usr/sbin/chronyd -x\n"
)


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


def root_file_system(cache):
    root = cache / "bookworm"
    if not root.exists():
        partial = cache / "bookworm.partial"
        run("rm", "-rf", partial)
        packages = "--include=systemd,systemd-sysv,dbus,openssh-server,sudo"
        run("debootstrap", "--variant=minbase", packages, "bookworm", partial)
        partial.rename(root)
    if not (root / "home/engineer").exists():
        run("useradd", "--root", root, "--create-home", "--password", "*", "engineer")
    (root / "etc/sudoers.d/engineer").write_text("engineer ALL=(ALL) NOPASSWD: ALL\n")
    (root / "etc/machine-id").write_text("")
    (root / "etc/hostname").unlink(missing_ok=True)
    drop_in = root / "etc/systemd/system/chrony.service.d/container.conf"
    drop_in.parent.mkdir(exist_ok=True)
    drop_in.write_text(CHRONY_IN_A_CONTAINER)
    return root


class Hosts(ExitStack):
    def __init__(self, cache, folder):
        super().__init__()
        self.addresses = {}
        self.key = folder / "id_ed25519"
        self.known_hosts = folder / "known_hosts"
        self._folder = folder
        self._root = root_file_system(cache)

    def boot(self, *names):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        host_key = (self._root / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        self.known_hosts.write_text(f"{SUBNET}.* {host_key}")
        self._add_namespace(SWITCH)
        run("ip", "-n", SWITCH, "link", "add", "bridge", "up", "type", "bridge")
        self._plug_in("control", [], f"{SUBNET}.1")
        for number, name in enumerate(names, 10):
            self.addresses[name] = f"{SUBNET}.{number}"
            self._add_namespace(f"rollsight-{name}")
            self._plug_in(name, ["-n", f"rollsight-{name}"], self.addresses[name])
            self._start(name)
        for name in names:
            eventually(lambda name=name: self.ssh(name, "true", check=False).returncode == 0)

    def ssh(self, name, command, check=True, **options):
        """As root."""
        login = ["-F", "none", "-i", self.key, f"-oUserKnownHostsFile={self.known_hosts}", "-oBatchMode=yes"]
        done = subprocess.run(
            ["ssh", *login, f"engineer@{self.addresses[name]}", f"sudo {command}"],
            capture_output=True,
            text=True,
            **options,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def set_cable(self, name, state):
        run("ip", "-n", SWITCH, "link", "set", name, state)

    def _add_namespace(self, name):
        run("ip", "netns", "add", name)
        self.callback(run, "ip", "netns", "delete", name)
        run("ip", "-n", name, "link", "set", "lo", "up")

    def _plug_in(self, port, inside, address):
        run("ip", *inside, "link", "add", "rollsight0", "type", "veth", "peer", port, "netns", SWITCH)
        run("ip", *inside, "address", "add", f"{address}/24", "dev", "rollsight0")
        run("ip", *inside, "link", "set", "rollsight0", "up")
        run("ip", "-n", SWITCH, "link", "set", port, "master", "bridge", "up")

    def _start(self, name):
        groups = self._own_control_groups(name)
        container = subprocess.Popen(
            [
                "systemd-nspawn",
                "--boot",
                "--volatile=overlay",
                "--register=no",
                "--keep-unit",
                "--resolv-conf=off",
                "--console=read-only",
                f"--machine={name}",
                f"--directory={self._root}",
                f"--network-namespace-path=/run/netns/rollsight-{name}",
                f"--bind-ro={self.key}.pub:/home/engineer/.ssh/authorized_keys",
            ],
            stdin=subprocess.DEVNULL,
            stdout=self.enter_context((self._folder / f"{name}.log").open("w")),
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: [(group / "cgroup.procs").write_text(str(os.getpid())) for group in groups],
        )
        self.callback(container.wait)
        self.callback(container.send_signal, signal.SIGTERM)

    def _own_control_groups(self, name):
        """Two systemds in one control group would take each other's services for their own."""
        base = Path("/sys/fs/cgroup")
        mine = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        mounts = {"": "unified", "name=systemd": "systemd"} if "name=systemd" in mine else {"": ""}
        groups = [base / mount / mine[kind][1:] / f"rollsight-{name}" for kind, mount in mounts.items()]
        for group in groups:
            group.mkdir(exist_ok=True)
            self.callback(_remove_group, group)
        return groups


def _remove_group(group):
    for folder, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
