"""Which certificate the console uses, if any."""

from pathlib import Path

from hub.settings import HubSettings
from protocol.certificates import self_made, server_context
from protocol.errors import InputError


def tls_files(settings: HubSettings, is_loopback: bool) -> tuple[Path, Path] | None:
    """The certificate and its key, or None where plain HTTP is safe."""
    if certificate := settings.console_certificate:
        key = settings.console_key or certificate
        server_context(certificate, key)
        return certificate, key
    if settings.console_key:
        raise InputError("console_key is set, but console_certificate is not.")
    if is_loopback:
        return None
    path = self_made(settings.folder / "console.pem", (settings.console_host, *settings.console_names), "hub")
    return path, path
