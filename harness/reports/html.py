"""The report as one HTML page that runs no script and loads nothing."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.reports import wording
from harness.reports.chart import Chart
from harness.reports.text import clipped
from harness.reports.timeline import Gap
from harness.results import Report


def render(report: Report) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, Chart=Chart)
    environment.tests["gap"] = lambda row: isinstance(row, Gap)
    return environment.get_template("page.html").render(report=report).encode()


def _shown(value: object) -> object:
    """Every value that a template prints passes through here. Only the templates' macros make Markup."""
    return clipped(value) if isinstance(value, str) and not isinstance(value, Markup) else value
