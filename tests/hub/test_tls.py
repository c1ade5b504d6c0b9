import socket
import ssl
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import httpx
import msgspec
import pytest

from hub.settings import HubSettings
from hub.web.server import Console
from hub.web.tls import tls_files
from protocol.errors import InputError
from tests.hub.playing import PASSWORD


def self_made(folder, **settings):
    folder.mkdir(exist_ok=True)
    return tls_files(HubSettings(folder, **settings), is_loopback=False)[0]


def test_every_port_is_on_loopback_unless_told_otherwise(tmp_path):
    settings = HubSettings(tmp_path)
    assert (settings.console_host, settings.nodes_address) == ("127.0.0.1", "tcp://127.0.0.1:5560")


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("whose", ["self-made", "the mill's"])
def test_a_console_that_is_open_to_the_network_speaks_only_tls(office, tmp_path, whose):
    own = self_made(tmp_path / "mill") if whose == "the mill's" else None
    settings = msgspec.structs.replace(office.settings, console_host="0.0.0.0", console_certificate=own)
    office.add_user("ada", PASSWORD)
    with closing(Console(replace(office, settings=settings))) as console:
        assert console.url == f"https://{socket.gethostname()}:{console.port}"
        trust = ssl.create_default_context(cafile=own or settings.folder / "console.pem")
        with httpx.Client(
            base_url=f"https://127.0.0.1:{console.port}", verify=trust, trust_env=False
        ) as client:
            cookies = client.post("/login", data={"name": "ada", "password": PASSWORD}).headers.get_list(
                "Set-Cookie"
            )
            assert [("Secure" in cookie, "HttpOnly" in cookie) for cookie in cookies] == [(True, True)] * 2
            assert client.get("/api/me").json()["name"] == "ada"
            with pytest.raises(httpx.TransportError):
                client.get(f"http://127.0.0.1:{console.port}/login")


def test_a_self_made_certificate_is_private_and_changes_only_for_a_new_name_or_old_age(tmp_path, monkeypatch):
    first = self_made(tmp_path).read_bytes()
    assert self_made(tmp_path).stat().st_mode & 0o077 == 0
    assert self_made(tmp_path).read_bytes() == first
    named = self_made(tmp_path, console_names=("qualität.mill.example", "192.0.2.7")).read_bytes()
    assert named != first
    monkeypatch.setattr("protocol.certificates.RENEW_WITHIN", timedelta(days=900))
    assert self_made(tmp_path).read_bytes() != named


def test_a_certificate_that_cannot_be_used_is_named(tmp_path):
    one, other = self_made(tmp_path / "one"), self_made(tmp_path / "other")
    for files, cause in (
        ({"console_certificate": one, "console_key": other}, "its own key"),
        ({"console_certificate": tmp_path / "none.pem"}, "none.pem: No such file"),
        ({"console_key": one}, "console_certificate is not"),
    ):
        with pytest.raises(InputError, match=cause):
            tls_files(HubSettings(tmp_path, **files), is_loopback=True)
