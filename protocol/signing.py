"""Detached Ed25519 signatures of engines, which a node checks with the hub key that it already has.

Ed25519 and CURVE use two forms of one curve. The hub derives its CURVE key from its signing key, as
libsodium's `crypto_sign_ed25519_sk_to_curve25519` does. A signature names its signer, and it is the hub's
if that signer converts to the hub's CURVE key.
"""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from protocol.errors import InputError
from protocol.keys import KEY_BYTES, KeyPair

_PRIME = 2**255 - 19


class Signer:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.link_keys = KeyPair(hashlib.sha512(seed).digest()[:KEY_BYTES])

    def sign_engine(self, engine_id: str) -> str:
        """The signer's public key and then the signature, in hexadecimal."""
        return (self._key.public_key().public_bytes_raw() + self._key.sign(_statement(engine_id))).hex()


def check_engine_signature(hub_key: str, engine_id: str, signature: str) -> None:
    """An engine's id is the hash of a manifest that holds the hash of each file, so this covers them all."""
    try:
        signed = bytes.fromhex(signature)
        signer = signed[:KEY_BYTES]
        Ed25519PublicKey.from_public_bytes(signer).verify(signed[KEY_BYTES:], _statement(engine_id))
        is_the_hubs = _as_curve_key(signer) == hub_key
    except (ValueError, InvalidSignature) as error:
        raise InputError(f"The engine {engine_id[:12]} has no valid signature.") from error
    if not is_the_hubs:
        raise InputError(f"The engine {engine_id[:12]} was signed by another hub.")


def _statement(engine_id: str) -> bytes:
    return f"rollsight engine {engine_id}".encode()


def _as_curve_key(ed25519_key: bytes) -> str:
    """u = (1 + y) / (1 - y), from RFC 7748, section 4.1. The top bit is the sign of x."""
    y = int.from_bytes(ed25519_key, "little") % 2**255
    return ((1 + y) * pow(1 - y, -1, _PRIME) % _PRIME).to_bytes(KEY_BYTES, "little").hex()
