"""A connection to Redis, which on a network has TLS and a password."""

import shutil
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from hub.jobs.redis_settings import RedisSettings
from protocol.errors import InputError

SERVER = "redis-server"
# For any one read or write, so that a dead link ends in an error.
LONGEST_WAIT_S = 30
# Whoever calls tries again, knowing whether that is safe.
_NO_RETRY = Retry(NoBackoff(), 0)
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


def why_no_queue(settings: RedisSettings) -> str | None:
    if settings.redis_url or shutil.which(SERVER):
        return None
    return (
        "Retraining needs Redis, which is not installed on the hub. Install it with "
        "`sudo apt install redis-server`, or set redis_url in the hub's settings."
    )


def connect(settings: RedisSettings) -> Redis:
    """Checks the settings, but does not yet reach the server. No message quotes them."""
    form = InputError("Set redis_url to an address such as rediss://hub.example:6379.")
    try:
        url = urlsplit(settings.redis_url or "")
        port, database = url.port or 6379, 0 if url.scheme == "unix" else int(url.path.strip("/") or 0)
    except ValueError:
        raise form from None
    if "@" in url.netloc or url.query or url.fragment:
        raise InputError("redis_url is only the address. Give the password as redis_password.")
    if url.scheme == "unix":
        return Redis(
            unix_socket_path=url.path,
            password=settings.redis_password,
            socket_timeout=LONGEST_WAIT_S,
            retry=_NO_RETRY,
        )
    if url.scheme not in ("redis", "rediss") or not url.hostname:
        raise form
    if url.scheme == "redis" and url.hostname not in _THIS_MACHINE:
        raise InputError("Redis on a network needs TLS: redis_url must start with rediss://.")
    if not settings.redis_password:
        raise InputError("Set redis_password: whoever can write to Redis can hand the hub an engine.")
    if settings.redis_ca_file and not settings.redis_ca_file.is_file():
        raise InputError(f"There is no file {settings.redis_ca_file}, which redis_ca_file names.")
    return Redis(
        url.hostname,
        port,
        database,
        settings.redis_password,
        socket_timeout=LONGEST_WAIT_S,
        socket_connect_timeout=5,
        retry=_NO_RETRY,
        ssl=url.scheme == "rediss",
        ssl_ca_certs=str(settings.redis_ca_file) if settings.redis_ca_file else None,
        ssl_check_hostname=True,
    )
