"""Fills the HTML templates beside this file, escaping every value."""

from pathlib import Path
from typing import Any

import jinja2

from tf_debleu.reports import tables
from tf_debleu.reports.differences import differences
from tf_debleu.reports.glossary import score_title
from tf_debleu.runs.files import replacing

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tf_debleu.reports", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(score_title=score_title, setting_text=tables.setting_text)
_TEMPLATES.globals.update(differences=differences, score_text=tables.score_text)


def write_page(path: Path, template: str, *, overwrite: bool = True, **values: Any) -> None:
    page = _TEMPLATES.get_template(template).render(values)
    with replacing(path, overwrite=overwrite) as file:
        file.write(page.encode(errors="replace"))  # A folder's name need not be valid Unicode.
