"""Picks a run's languages from a program's gettext or XLIFF catalogues."""

import contextlib

from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.formats import format_of
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.rows import language_key
from tf_debleu.corpora.tables import Table, Tables, UnfinishedError
from tf_debleu.corpora.workbooks import Sheet
from tf_debleu.errors import InputError

# What a language goes by if its file does not name it, as gettext seldom does for `msgid`.
_UNNAMED = {"source", "target"}


def without_other_languages(tables: Tables, source: str, target: str, reader: Reader) -> Tables:
    """If none of a split's catalogues fits, all stay, so that reading them says what they have."""
    if not target or target in _UNNAMED:
        return tables
    others: set[int] = set()
    for split in dict.fromkeys(split for split, _ in tables):
        own = {n: path for n, (its_split, path) in enumerate(tables) if its_split == split}
        if len(own) < 2:
            continue
        found: dict[int, set[str]] = {}
        for number, path in own.items():
            if not isinstance(path, Records | Sheet) and format_of(path) in ("po", "xliff"):
                with contextlib.suppress(UnfinishedError):
                    found[number] = Table(path, reader, ()).all_names()
        if fitting := _fitting(found, source, target):
            others |= found.keys() - fitting
    if others:
        reader.notify(f"Skipped {len(others):,} of {len(tables):,} catalogues, in other languages.")
    return [table for number, table in enumerate(tables) if number not in others]


def _fitting(found: dict[int, set[str]], source: str, target: str) -> set[int]:
    """The catalogues that fit, given the names of each one's languages."""
    wanted = {source, target} - {"", *_UNNAMED}
    fitting: set[int] = set()
    assumed: dict[int, str] = {}  # what the one unnamed language would have to be
    for number, names in found.items():
        if wanted <= names or names >= _UNNAMED:
            fitting.add(number)
        elif wanted & names and _UNNAMED & names:
            (assumed[number],) = wanted - names
    # A program's messages are in one language, which by gettext's custom is English.
    originals = set(assumed.values())
    english = {name for name in originals if language_key(name)[0] == "en"}
    if len(originals) > 1 and len(english) != 1:
        raise InputError(
            f"The catalogues translate into {source} and into {target}, not between them. "
            "Set --source or --target to the language of their original texts."
        )
    originals = english or originals - {target}
    return fitting | {number for number, name in assumed.items() if name in originals}
