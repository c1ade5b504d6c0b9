"""A logged-in user of a console in this process, who notes the processor time of each request."""

import re
import time
from typing import Any

import httpx

from benchmarks.big_store import LOGIN, LONG_ROLL_ID

TRIES = 2


class Visit:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        # By method and address, with the names of the ids in it. Those that were refused have the cause.
        self.times_ms: dict[str, float] = {}
        self.first_ms: dict[str, float] = {}
        self.refused: dict[str, str] = {}
        self.files: set[str] = set()
        # Any other id is 1.
        self.ids: dict[str, object] = {"roll_id": LONG_ROLL_ID}
        self.ask("POST /login", data=LOGIN)

    def ask(self, request: str, remark: str = "", **content: Any) -> Any:
        """Gives the JSON of the answer, or an empty dict. Of the times of one request, it keeps the least."""
        method, address = request.split(" ", 1)
        address = re.sub(r"{(\w+)}", lambda name: str(self.ids.get(name[1], 1)), address)
        began_s = time.process_time()
        response = self.client.request(method, address, **content)
        took_ms, name = 1000 * (time.process_time() - began_s), f"{request} {remark}".strip()
        if response.is_error:
            self.refused[name] = f"{response.status_code} {response.text[:120] if '/api/' in name else ''}"
            return {}
        self.times_ms[name] = min(took_ms, self.times_ms.get(name, took_ms))
        self.first_ms.setdefault(name, took_ms)
        if "Content-Disposition" in response.headers:
            self.files.add(name)
        is_json = response.content and response.headers.get("Content-Type") == "application/json"
        return response.json() if is_json else {}

    def read(self, address: str, remark: str = "") -> None:
        for _ in range(TRIES):
            self.ask(f"GET {address}", remark)
