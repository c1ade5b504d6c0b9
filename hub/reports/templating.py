"""The templates that the report and the console share, with every value escaped."""

from datetime import datetime

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hub.reports.text import points_text, sentence


def make_templates(*more_packages: str) -> Environment:
    loaders = [PackageLoader(package) for package in (*more_packages, "hub.reports")]
    templates = Environment(
        # The report includes its style and script, to stand alone.
        loader=ChoiceLoader([*loaders, PackageLoader("hub.reports", "static")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(sentence=sentence, points=points_text, script_json=_script_json)
    templates.filters["local_time"] = lambda unix_s: f"{datetime.fromtimestamp(unix_s):%d %b %Y, %H:%M}"
    templates.filters["clock_time"] = lambda unix_s: f"{datetime.fromtimestamp(unix_s):%H:%M}"
    templates.filters["grouped"] = "{:,.0f}".format
    return templates


def _script_json(value: object) -> Markup:
    """For a script element, which only `<` could end. Many times quicker than `tojson`."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))
