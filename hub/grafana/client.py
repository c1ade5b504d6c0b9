"""Requests to Grafana. Whatever goes wrong is a `GrafanaError`, in words that hold no token."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
from grafana_api.grafana_api import GrafanaAPI, GrafanaException

from hub.grafana.settings import GrafanaSettings
from protocol.errors import InputError

TIMEOUT_S = 10.0
LONGEST_QUOTE = 200

Json = dict[str, Any]

_ADVICE = {
    HTTPStatus.UNAUTHORIZED: " Check `token`: it may have expired.",
    HTTPStatus.FORBIDDEN: " Its service account needs the role Admin to sync, and Editor to annotate.",
    HTTPStatus.NOT_FOUND: " Check `url`.",
}


class GrafanaError(InputError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Grafana:
    """It names paths itself, since grafana-api's wrappers use routes that newer Grafanas have dropped."""

    def __init__(self, settings: GrafanaSettings) -> None:
        self._url, self._token = settings.url, settings.token.strip()
        parts = urlsplit(settings.url)
        self._api = GrafanaAPI(
            self._token,
            host=parts.netloc + parts.path.rstrip("/"),
            protocol=parts.scheme,
            verify=str(settings.ca_file) if settings.ca_file else True,
            timeout=TIMEOUT_S,
        )
        # The token goes to the address in the settings alone, and not to a proxy from the environment.
        self._api.s.trust_env = False
        # A redirected POST becomes a GET, which would look like success.
        self._api.s.max_redirects = 0

    def close(self) -> None:
        self._api.s.close()

    def find(self, path: str) -> Any:
        """None if there is no such thing."""
        try:
            return self.ask("GET", path)
        except GrafanaError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def ask(self, method: str, path: str, body: Json | None = None, headers: Json | None = None) -> Any:
        """`path` follows /api."""
        status = None
        try:
            return getattr(self._api, method)(path, json=body, headers=headers)
        except GrafanaException as error:
            status, reply = error.status_code, error.response
            said = str(reply.get("message", reply) if isinstance(reply, dict) else reply)
            said = " ".join(said.replace(self._token, "(the token)").split())[:LONGEST_QUOTE]
            cause = f"answered {status} to {method} {path}: {said!r}.{_ADVICE.get(status, '')}"
        except requests.Timeout:
            cause = f"did not answer in {TIMEOUT_S:g} s."
        except requests.TooManyRedirects:
            cause = "redirects to another address. Put that one in `url`."
        except requests.exceptions.SSLError:
            cause = "has no certificate that is trusted for that name. Give its authority as `ca_file`."
        # grafana-api fails with a TypeError on an error page that has the word "message" in it.
        except (requests.JSONDecodeError, TypeError):
            cause = "answered with something other than JSON. Check `url`, and any proxy before it."
        except requests.RequestException:
            cause = "cannot be reached."
        except OSError as error:
            cause = f"cannot be asked: {error}."
        raise GrafanaError(f"Grafana at {self._url} {cause}", status)
