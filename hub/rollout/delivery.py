"""Has Ansible deliver an engine to machines, each of which then tries it."""

import base64
import shlex
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from deploy.playbooks import PLAYBOOKS, ansible_command, ansible_variables
from hub.office import Office
from hub.rollout.fleet import Machine
from hub.store.tables.rollouts import ProofRow
from protocol.limits import LONGEST_TEXT
from protocol.trials import Access, Order

# A Jetson may take half an hour over a plan, and an engine needs several.
LONGEST_DELIVERY_S = 2 * 3_600


@dataclass(frozen=True)
class Answer:
    state: Literal["proven", "refused", "off"]
    detail: str


def deliver(
    office: Office, engine_file: Path, orders: Mapping[Machine, Order], is_cancelled: Callable[[], bool]
) -> dict[Machine, Answer]:
    """To those that the hub can reach. The file is named by the engine's id."""
    # Names are people's text, which Ansible would read as patterns and templates.
    hosts = {f"m{index}": machine for index, machine in enumerate(orders) if machine.access}
    if not hosts:
        return {}
    import ansible_runner

    answers: dict[Machine, Answer] = {}

    def note(event: Mapping[str, Any]) -> bool:
        if answer := _answer_in(event):
            answers.setdefault(hosts[event["event_data"]["host"]], answer)
        return False

    with tempfile.TemporaryDirectory(prefix="rollsight-") as scratch:
        inventory = {
            host: _host_variables(machine.access, orders[machine], Path(scratch, f"{host}.known"))
            for host, machine in hosts.items()
            if machine.access
        }
        run = ansible_runner.run(
            private_data_dir=scratch,
            binary=sys.executable,
            cmdline=shlex.join(ansible_command(PLAYBOOKS / "prepare_engine.yml")[1:]),
            inventory={"all": {"hosts": inventory}},
            extravars={"engine_file": str(engine_file.absolute())},
            envvars=ansible_variables() | {"ANSIBLE_SSH_CONTROL_PATH_DIR": scratch},
            settings={"pexpect_timeout": 0.25, "job_timeout": LONGEST_DELIVERY_S},
            event_handler=note,
            cancel_callback=is_cancelled,
            quiet=True,
        )
        with run.stdout as output:
            silence = Answer(
                "refused", f"Ansible gave no answer ({run.status}). {output.read()[-LONGEST_TEXT:]}"
            )
    with office.database.writing() as session:
        for machine, answer in answers.items():
            if answer.state == "proven":
                session.merge(ProofRow(public_key=machine.public_key, engine_id=engine_file.stem))
    return {machine: answers.get(machine, silence) for machine in hosts.values()}


def _host_variables(access: Access, order: Order, known_hosts: Path) -> dict[str, object]:
    variables: dict[str, object] = {
        "machine_python": access.python,
        "machine_engines": access.engines,
        "machine_prepare": access.prepare,
        "machine_order": base64.b64encode(msgspec.json.encode(order)).decode(),
    }
    if (ssh := access.ssh) is None:
        return variables | {"ansible_connection": "local"}
    known_hosts.write_text(f"* {ssh.host_key}\n")
    return variables | {
        "ansible_host": ssh.host,
        "ansible_port": ssh.port,
        "ansible_user": ssh.user,
        "ansible_ssh_common_args": f"-o StrictHostKeyChecking=yes -o UserKnownHostsFile={known_hosts}",
    }


def _answer_in(event: Mapping[str, Any]) -> Answer | None:
    result = event.get("event_data", {}).get("res", {})
    if event["event"] == "runner_on_unreachable":
        return Answer("off", _last_line(result["msg"]))
    if event["event"] == "runner_on_ok" and "trial" in result:
        return Answer("proven", _last_line(result["trial"]["stdout"]))
    if event["event"] == "runner_on_failed":
        trial = result.get("trial", result)
        return Answer("refused", _last_line(trial.get("stderr") or trial.get("msg") or "It gave no cause."))
    return None


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].removeprefix("rollsight: ")[:LONGEST_TEXT]
