"""HTML, from the files in `templates`. All text is plain until a template escapes it."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.formats import views_of
from cwmglm_cli.output.view import View


def rendered(template: str, **values: Any) -> str:
    """The template of this name, filled in."""
    environment = Environment(
        loader=PackageLoader("cwmglm_cli.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(f"{template}.html").render(values)


def notebook_html(result: Any) -> str:
    """A result's warnings and tables."""
    tables = views_of(result).tables(result, View())
    return rendered("notebook", tables=tables, warnings=result.warnings)
