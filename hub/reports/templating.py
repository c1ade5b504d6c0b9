"""The templates that the report and the console share, with every value escaped."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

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
    templates.filters.update(sentence=sentence, points=points_text)
    return templates
