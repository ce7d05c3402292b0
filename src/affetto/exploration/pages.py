"""Rendering and saving the pages of this package, in the report's style."""

import io
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure

from affetto.errors import UserError, escaped
from affetto.files import StrPath, write_text
from affetto.reporting.figures import image
from affetto.reporting.page import TEMPLATES

SIGNATURE = "<!-- A view made by affetto, which may replace it. -->\n"
PAGES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("affetto.exploration"), PackageLoader("affetto.reporting")])
)


def render(template: str, **values: Any) -> str:
    return escaped(PAGES.get_template(template).render(**values))


def inline(figure: Figure, alt: str) -> Markup:
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return image(file.getvalue(), "svg+xml", alt)


def check_free(path: Path) -> None:
    """Only a page that `save_page` wrote may be replaced."""
    if path.is_file() and not path.is_symlink():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(SIGNATURE)) == SIGNATURE:
                return
    if path.exists() or path.is_symlink():
        raise UserError(f"{path} is there already, and is not such a page. Choose another name.")


def save_page(path: StrPath, page: str) -> None:
    check_free(path := Path(path).expanduser())
    write_text(path, SIGNATURE + page)
