"""The links to the hub and the workers. Only handshakes are made, so a running service is not disturbed."""

import time
from contextlib import closing

from node.settings import MachineSettings, NodeSettings, Peer, WorkerSettings
from protocol.examining import Examine
from protocol.keys import KeyPair
from protocol.messages import FromHub
from protocol.sockets import Link, Listener
from rollsight.doctor.report import Report, Verdict

PATIENCE_S = 5.0


def check_links(report: Report, settings: MachineSettings, keys: KeyPair) -> None:
    _check_peer(report, "hub", settings.hub, keys, "fault")
    if isinstance(settings, NodeSettings):
        for worker in settings.workers:
            # The node runs stage 2 itself while no worker answers.
            _check_peer(report, "worker", worker, keys, "warning")
    if isinstance(settings, WorkerSettings):
        # The port is also taken while the worker runs, which is no fault.
        with report.checking("port", if_refused="warning"):
            Listener[Examine].bind(settings.listen, Examine, keys, lambda _: None).close()
            report.add("port", "ok", f"{settings.listen} is free")


def _check_peer(report: Report, subject: str, peer: Peer, keys: KeyPair, if_away: Verdict) -> None:
    with (
        report.checking(subject),
        closing(Link[FromHub].connect(peer.address, FromHub, keys, peer.public_key)) as link,
    ):
        silence, give_up_at_s = link.trouble, time.monotonic() + PATIENCE_S
        while link.trouble == silence and time.monotonic() < give_up_at_s:
            link.receive(0.1)
        if link.trouble:
            report.add(subject, if_away, link.trouble)
        else:
            report.add(subject, "ok", f"{peer.address} answers, and knows this key")
