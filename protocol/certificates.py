"""A page's TLS certificate: the mill's own, or one that the hub or a node makes."""

import ipaddress
import logging
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from protocol.drafts import draft_in
from protocol.errors import InputError

log = logging.getLogger(__name__)

# Apple's devices refuse one that lasts over 825 days.
LASTS = timedelta(days=820)
RENEW_WITHIN = timedelta(days=90)


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = f"{certificate} and {key}" if key != certificate else str(certificate)
    try:
        # With no password given, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"Cannot use {files}: a certificate and its own key are needed, in PEM, with no passphrase."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {files}: {error.strerror}.") from error
    return context


def self_made(path: Path, own_names: Sequence[str], whose: str) -> Path:
    """It stays the same from start to start, so that each browser has to accept it only once."""
    names = (socket.gethostname(), "localhost", "127.0.0.1", *own_names)
    wanted = x509.SubjectAlternativeName(map(_general_name, dict.fromkeys(names)))
    if not _still_serves(path, wanted):
        with draft_in(path.parent) as draft:
            draft.file.write(_new_certificate_and_key(wanted, whose))
            draft.keep_as(path)
    fingerprint = x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256())
    log.info("The %s's certificate is self-made. Its SHA-256 is %s", whose, fingerprint.hex(":").upper())
    return path


def _general_name(name: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(name))
    try:
        return x509.DNSName(name.encode("idna").decode())
    except UnicodeError as error:
        raise InputError(
            f"{name!r} (console_names or host) is neither a host name nor an address."
        ) from error


def _still_serves(path: Path, wanted: x509.SubjectAlternativeName) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    named = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    # Only the end is checked: a machine that boots in 1970 must not throw a good certificate away.
    return (
        set(wanted) <= set(named)
        and datetime.now(timezone.utc) + RENEW_WITHIN < certificate.not_valid_after_utc
    )


def _new_certificate_and_key(names: x509.SubjectAlternativeName, whose: str) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"rollsight {whose}")])
    begins = datetime.now(timezone.utc) - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), begins, begins + LASTS
        )
        .add_extension(names, critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
