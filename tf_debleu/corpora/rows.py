"""A row of a table, in whichever format it was stored."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from tf_debleu.corpora.names import safe_name

# How many rows are read to find a table's columns.
HEAD_ROWS = 100

# A column's short name and its unique one: ("text", "review.text"), ("en", "en-us"), ("de", "2").
Key = tuple[str, str]
Row = dict[Key, Any]

# Not a column. Under it, a row of a translator's file has the key of its source language.
SOURCE: Key = ("", "")


def flatten(record: Mapping[str, Any], prefix: str = "") -> Row:
    """Makes columns of nested fields, as in {"translation": {"de": ..., "en": ...}}."""
    row: Row = {}
    for key, value in record.items():
        name = safe_name(key)
        if isinstance(value, dict):
            row |= flatten(value, f"{prefix}{name}.")
        else:
            row[name, prefix + name] = value
    return row


@functools.lru_cache(1024)
def language_key(code: str) -> Key:
    name = safe_name(code)
    return re.split("[-_@]", name)[0], name


def pair_row(source: str | None, target: str | None, text: str, translation: Any) -> Row:
    """A language that the file does not name, or names for both sides, goes by its role."""
    first, second = language_key(source or "source"), language_key(target or "target")
    second = language_key("target") if first == second else second
    return {SOURCE: first, first: text, second: translation}
