"""Stands in for Grafana on a real socket, and notes each way in which a request would not suit the real one.

Given Grafana's OpenAPI file, it holds requests and its own answers to that, and allows no unknown field.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qs, urlsplit

from jsonschema import Draft4Validator

TOKEN = "glsa_not_a_real_token"
ORGANISATION = 7
RULES = "/v1/provisioning/alert-rules"
YEAR_2001_MS = 10**12


class Refusal(Exception):  # noqa: N818
    pass


def require(condition, status, message):
    if not condition:
        raise Refusal(status, {"message": message})


class Contract:
    def __init__(self, path):
        self.spec = json.loads(path.read_text())
        for definition in self.spec["definitions"].values():
            if "properties" in definition:
                definition["additionalProperties"] = False
        # The file requires a title, which the documented answer does not have.
        self.spec["responses"]["postDashboardResponse"]["schema"]["required"].remove("title")

    def faults(self, method, path, query, body, status, answer):
        operations = (
            methods.get(method.lower())
            for template, methods in self.spec["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path)
        )
        if not (operation := next(operations, None)):
            return [f"there is no {method} {path}"]
        parameters = operation.get("parameters", [])
        faults = [
            f"unknown parameter {name}" for name in query.keys() - {each["name"] for each in parameters}
        ]
        checks = [(each["schema"], body) for each in parameters if each["in"] == "body"]
        if status < 300:
            response = operation["responses"][str(status)]
            response = self.spec["responses"].get(response.get("$ref", "").split("/")[-1], response)
            checks.append((response["schema"], answer))
        for schema, value in checks:
            validator = Draft4Validator({**schema, "definitions": self.spec["definitions"]})
            faults += [f"{method} {path}: {error.message}" for error in validator.iter_errors(value)]
        return faults


class FakeGrafana:
    def __init__(self, contract=None, prefix=""):
        self.folders, self.sources, self.dashboards, self.rules, self.annotations = {}, {}, {}, {}, []
        self.writes, self.faults = [], []
        # Given the method and the path, it may answer in Grafana's place: (status, body), or "hang".
        self.interfere = lambda method, path: None
        self.loses_answers = False
        self.hanging, self._closing = Event(), Event()
        self._contract, self._prefix = contract, prefix
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.grafana = self
        self.url = f"http://127.0.0.1:{self.server.server_port}{prefix}"
        Thread(target=self.server.serve_forever, args=(0.01,)).start()

    def close(self):
        self._closing.set()
        self.server.shutdown()
        self.server.server_close()

    def answer(self, method, url, headers, body):
        """None for no answer at all."""
        path, query = url.path.removeprefix(f"{self._prefix}/api"), parse_qs(url.query)
        if (instead := self.interfere(method, path)) == "hang":
            self.hanging.set()
            self._closing.wait()
            return None
        if instead:
            return instead
        try:
            require(path != url.path, 404, "Not found")
            require(headers["Authorization"] == f"Bearer {TOKEN}", 401, "Invalid API key")
            status, answer = self._route(method, path, query, body, headers)
        except Refusal as refusal:
            status, answer = refusal.args
        if self._contract and path != url.path:
            self.faults += self._contract.faults(method, path, query, body, status, answer)
        if method != "GET" and status < 300:
            self.writes.append((method, path))
            if self.loses_answers:
                return None
        return status, answer

    def _route(self, method, path, query, body, headers):
        stem, _, uid = path.rpartition("/")
        kept = {
            "/folders": self.folders,
            "/datasources/uid": self.sources,
            "/dashboards/uid": self.dashboards,
            RULES: self.rules,
        }
        if stem in kept:
            require(uid in kept[stem], 404, "Not found")
        match method, stem if stem in kept else path:
            case "GET", "/annotations":
                return 200, self._find_annotations(query)
            case "GET", _ if stem in kept:
                return 200, kept[stem][uid]
            case "POST", "/folders":
                require(body["uid"] not in self.folders, 409, "a folder with the same uid already exists")
                self.folders[body["uid"]] = body | {"id": 1, "version": 1}
                return 200, self.folders[body["uid"]]
            case "POST", "/datasources":
                names = [each["name"] for each in self.sources.values()]
                require(body["name"] not in names, 409, "data source with the same name already exists")
                return 200, self._save_source(body, 1)
            case "PUT", "/datasources/uid":
                version = self.sources[uid]["version"]
                require(body.get("version", version) >= version, 409, "Datasource has already been updated")
                return 200, self._save_source(body, version + 1)
            case "POST", "/dashboards/db":
                return 200, self._save_dashboard(body)
            case "POST", "/annotations":
                return 200, self._save_annotation(body)
            case "POST" | "PUT", route if route == RULES:
                require(method == "PUT" or body["uid"] not in self.rules, 400, "the uid is taken")
                return 201 if method == "POST" else 200, self._save_rule(body, headers)
        raise Refusal(404, {"message": "Not found"})

    def _save_source(self, body, version):
        source = self.sources[body["uid"]] = body | {"id": 1, "orgId": ORGANISATION, "version": version}
        return {"id": 1, "name": body["name"], "message": "Datasource saved", "datasource": source}

    def _save_dashboard(self, body):
        dashboard = body["dashboard"]
        uid, folder_uid = dashboard.get("uid", f"random-{len(self.dashboards)}"), body.get("folderUid", "")
        require(len(uid) <= 40, 400, "uid too long, max 40 characters")
        require(not folder_uid or folder_uid in self.folders, 400, "folder not found")
        version = self.dashboards[uid]["dashboard"]["version"] if uid in self.dashboards else 0
        require(body.get("overwrite") or dashboard.get("version", 0) == version, 412, "version-mismatch")
        saved = {"id": 1, "uid": uid, "version": version + 1}
        self.dashboards[uid] = {"dashboard": dashboard | saved, "meta": {"folderUid": folder_uid}}
        return saved | {"status": "success", "url": f"/d/{uid}"}

    def _save_rule(self, body, headers):
        require(body["folderUID"] in self.folders, 400, "folder does not exist")
        require(body["condition"] in [step["refId"] for step in body["data"]], 400, "condition not found")
        for step in body["data"]:
            require(step["datasourceUid"] in (*self.sources, "__expr__"), 400, "data source not found")
            span = step["relativeTimeRange"]
            require(span["to"] < span["from"] <= 86_400, 400, "the time range is not in seconds")
        data = [step | {"model": step["model"] | {"intervalMs": 1000}} for step in body["data"]]
        provenance = "" if headers["X-Disable-Provenance"] else "api"
        rule = self.rules[body["uid"]] = {"isPaused": False, **body, "data": data, "provenance": provenance}
        return rule

    def _save_annotation(self, body):
        require(body["text"], 400, "text field should not be empty")
        if not YEAR_2001_MS < body["time"] <= body["timeEnd"] < 10 * YEAR_2001_MS:
            self.faults.append(f"{body} has no times in milliseconds")
        self.annotations.append(body | {"id": len(self.annotations) + 1})
        return {"id": len(self.annotations), "message": "Annotation added"}

    def _find_annotations(self, query):
        [from_ms], [to_ms] = query["from"], query["to"]
        return [
            each
            for each in self.annotations
            if each["time"] <= int(to_ms) and each["timeEnd"] >= int(from_ms)
            if {*query["tags"]} <= {*each["tags"]}
        ]


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = json.loads(content) if content else None
        if answered := self.server.grafana.answer(self.command, urlsplit(self.path), self.headers, body):
            status, answer = answered
            self.send_response(status)
            if status in (301, 302):
                self.send_header("Location", self.path)
            self.end_headers()
            self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

    do_GET = do_POST = do_PUT = _serve  # noqa: N815

    def log_message(self, *_):
        pass
