"""Normalises the names of styles, languages and columns."""

import decimal
import functools
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote

from tf_debleu.corpora.files import clean

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,3})?")


@functools.lru_cache(1024)  # Every row of a JSON table repeats the same keys.
def safe_name(label: str) -> str:
    """The label in lower case, and fit to be part of a file name."""
    name = clean(unicodedata.normalize("NFKC", label)).lower().replace(" ", "_")
    # Escaping keeps labels such as <3 and >3 apart, where one stand-in character would not.
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', lambda unsafe: quote(unsafe[0], safe=""), name)


def style_names(labels: Iterable[str]) -> dict[str, str]:
    """Label -> style, or "" for NaN. Labels that are the same number get its shortest spelling."""
    # Data frames and spreadsheets write the label 1 as 1.0 or 1e+00.
    names = {
        label: re.sub(r"^(-?\d+)(\.0+|(\.0+)?e\+00)$|^nan$", r"\1", safe_name(label))
        for label in set(labels)
    }
    shortest: dict[decimal.Decimal, str] = {}
    for label, name in sorted(names.items(), key=lambda item: (len(item[1]), item[1])):
        if NUMBER.fullmatch(name):
            names[label] = shortest.setdefault(decimal.Decimal(name.replace(",", ".")), name)
    return names
