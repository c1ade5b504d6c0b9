"""Secrets and signatures, in the form that the Standard Webhooks libraries check."""

import hmac
import secrets
from base64 import b64decode, b64encode

_PREFIX = "whsec_"


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def signed_headers(secret: str, event_id: str, sent_at: float, body: bytes) -> dict[str, str]:
    """The time is signed too, so that a receiver can refuse an old message that is played again."""
    timestamp = str(int(sent_at))
    key = b64decode(secret.removeprefix(_PREFIX))
    signature = hmac.digest(key, f"{event_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": event_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
