"""A roll's report: one page that stands alone, with its figures as JSON and CSV beside it."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path

from hub.reports.defect_list import write_defect_list
from hub.reports.map_data import map_data
from hub.reports.templating import make_templates
from protocol.errors import InputError
from protocol.roll.summary import RollSummary, summary_json

# The JPEG with this SHA-256, or None.
ReadPhoto = Callable[[str], bytes | None]

PAGE_NAME = "report.html"


def write_report(folder: Path, summary: RollSummary, title: str, read_photo: ReadPhoto) -> Path:
    """Returns the page's path."""
    files = {
        PAGE_NAME: report_html(summary, title, read_photo),
        "roll.json": report_json(summary),
        "defects.csv": write_defect_list(summary),
    }
    write_files(folder, files)
    return folder / PAGE_NAME


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            # A title may come from a file's name, which need not be valid text.
            (folder / name).write_bytes(
                content.encode(errors="replace") if isinstance(content, str) else content
            )
    except OSError as error:
        raise InputError(f"Cannot write the report to {folder}: {error.strerror}.") from error


def report_html(summary: RollSummary, title: str, read_photo: ReadPhoto, sign_off: object = None) -> str:
    """Without the hub's `SignOff`, the page says that the grade is provisional."""

    def embedded(sha256: str) -> str | None:
        jpeg = read_photo(sha256)
        return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" if jpeg else None

    template = make_templates().get_template("report.html")
    return template.render(title=title, summary=summary, sign_off=sign_off, drawn=map_data(summary, embedded))


def report_json(summary: RollSummary) -> str:
    started = summary.started
    about = {"number": started.number, "article": started.recipe.article, "simulated": started.simulated}
    return json.dumps(about | summary_json(summary), indent=2, allow_nan=False) + "\n"
