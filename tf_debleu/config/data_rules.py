"""The rules that turn files into a corpus, of which each run stores its own.

A run resumes only on the text and the split that it began with. So a change to how a file is read
or split is a new rule here, which new runs have and stored runs lack.
"""

import enum


class DataRule(enum.StrEnum):
    # A hash of its source chooses a row's split. Without it, the row's position does, and rows
    # that share a target with a held-out one leave training too.
    HASHED_SPLITS = enum.auto()
    # A training file's `split` column is obeyed.
    SPLIT_COLUMN = enum.auto()
    # `&apos;` and the like are undone in text that Moses tokenised.
    MOSES_ESCAPES = enum.auto()
    # TMX keeps its inline codes, and a folder's gettext, XLIFF, SGML and XML files are parsed.
    MARKUP = enum.auto()
    # A line of a file of references may hold several, between tabs.
    TABBED_REFERENCES = enum.auto()


ALL_RULES = tuple(DataRule)
