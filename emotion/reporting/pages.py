"""Filling the templates. Everything that goes in is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from emotion.evaluation import wording
from emotion.evaluation.flat_settings import flattened
from emotion.files import write_atomically
from emotion.reporting import charts

TEMPLATES = Environment(
    loader=PackageLoader("emotion.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else wording.visible(value),
)
TEMPLATES.filters.update(percent=wording.percent, counted=wording.counted, flattened=flattened)
TEMPLATES.filters["file_uri"] = lambda path: Path(path).absolute().as_uri()
TEMPLATES.globals.update(wording=wording, Axis=charts.Axis, PERCENT=charts.PERCENT, tenths=charts.tenths)


def write_page(path: Path, template: str, **values: Any) -> None:
    """A template that extends `page.html` needs `metrics` and `record`, as a run's two JSON files hold them."""
    write_atomically(path, TEMPLATES.get_template(template).render(values))
