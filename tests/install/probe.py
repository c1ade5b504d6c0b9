"""An installed rollsight runs this, and says what it finds of the files that are not code."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx

from deploy.playbooks import PLAYBOOKS, ansible_command, ansible_variables
from engines.bundle import Engine
from engines.learn import screener_of
from engines.models.detector.infer import with_starter_detector
from hub.floor.translation import all_languages
from hub.office import Office
from hub.settings import HubSettings
from hub.store.database import known_revisions
from hub.web.server import Console

settings = HubSettings(Path("hub").absolute(), console_port=0)
with (
    Office.open(settings) as office,
    closing(Console(office)) as console,
    httpx.Client(base_url=console.url, trust_env=False, timeout=None) as client,
):
    login_page, style_sheet = client.get("/login"), client.get("/static/console.css")

listing = [*ansible_command(PLAYBOOKS / "install.yml"), "--list-tasks", "--inventory=localhost,"]
found = {
    "packages": [sys.modules[name].__file__ for name in ("protocol", "engines", "deploy", "hub")],
    "login_page": login_page.text,
    "style_sheet_status": style_sheet.status_code,
    "languages": [*all_languages(settings)],
    "migrations": len(known_revisions()),
    "starters_load": bool(screener_of(None) and with_starter_detector(Engine.empty()).manifest.detector),
    "tasks_of_installing": subprocess.check_output(listing, env=os.environ | ansible_variables(), text=True),
}
print(json.dumps(found))
