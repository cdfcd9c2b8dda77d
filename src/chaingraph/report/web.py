"""Documents as HTML. The markup is in `templates/`, where every value is escaped by default."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, get_args

from chaingraph.report.document import Block, Document, Section, holds_figures, text_of

if TYPE_CHECKING:
    from jinja2 import Environment


def as_fragment(summary: Document) -> str:
    """Return a summary as HTML for a notebook to show."""
    return _render("fragment.html", title=summary.title, sections=summary.sections)


def as_page(summary: Document) -> str:
    """Return a summary as a web page that needs no other file."""
    return _render("summary.html", title=summary.title, sections=summary.sections)


def as_report(title: str, subtitle: str, sections: Mapping[str, Section]) -> str:
    """Return the page of a report. Each section's key is the anchor that the menu links to."""
    return _render("report.html", title=title, subtitle=subtitle, sections=sections)


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    # Most runs write no HTML, and should not wait for these imports.
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    def finalize(value: object) -> str:
        # What a macro returns is escaped already, and as plain text it would be escaped again.
        return value if isinstance(value, Markup) else text_of(value)

    environment = Environment(
        loader=PackageLoader("chaingraph.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["a"] = isinstance
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.globals.update({kind.__name__: kind for kind in get_args(Block)})
    environment.globals["holds_figures"] = holds_figures
    return environment
