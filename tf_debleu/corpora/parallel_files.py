"""Reads sentences and their translations from folders and tables."""

from typing import NamedTuple

from tf_debleu.corpora.files import Reader, align, clean
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.names import NUMBER
from tf_debleu.corpora.references import read_references
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.corpora.tables import LIST_SEPARATOR, Columns, Table, Tables
from tf_debleu.errors import InputError

# Columns whose names say which way to translate.
_ROLES = (("source", "target"), ("src", "tgt"), ("input", "output"), ("mr", "ref"))
_MOST_COLUMNS_TO_GUESS = 5


class ReadPairs(NamedTuple):
    """Each split's sources and targets. `LIST_SEPARATOR` joins a dev or test row's targets."""

    source: str
    target: str
    splits: Columns
    reference_files: list[SpooledLines]  # more targets for the test rows


def choose_languages(
    source: str, target: str, found: list[str], name: object, in_order: bool = False, hint: str = ""
) -> tuple[str, str]:
    """Checks both languages against those `found`, and fills in a blank one if it is obvious.

    With `in_order`, the first of exactly two is the source.
    """
    if not source and not target:
        pairs = [pair for pair in _ROLES if set(pair) <= set(found)]
        if len(pairs) == 1 or (in_order and len(found) == 2):
            source, target = pairs[0] if pairs else found
    elif len(others := [other for other in found if other not in (source, target)]) == 1:
        source, target = source or others[0], target or others[0]

    if not source or not target:
        cause = "needs both --source and --target"
    elif source == target:
        cause = f"cannot have {source} as both source and target"
    elif missing := [language for language in (source, target) if language not in found]:
        cause = f"has no language {missing[0]!r}"
    else:
        return source, target
    listed = ", ".join(language[:40] for language in found[:30])
    raise InputError(f"{name} {cause}.{hint} Set --source and --target to two of: {listed}.")


def read_folder(folder: Folder, source: str, target: str, reader: Reader) -> ReadPairs:
    folder.use_references_as_tests()
    if len(folder.names()) < 2:
        raise folder.refuse(
            "does not have files in two languages. "
            "Name them <split>.<language>, such as train.de and train.en."
        )
    source, target = choose_languages(source, target, folder.names(), folder.path)
    splits, references = {}, []
    for split, paths in folder.splits([source, target], folder.references(target)).items():
        columns = {path: SpooledLines(map(clean, reader.lines(path))) for path in paths}
        for path in folder.references(target) if split == "test" else ():
            columns[path] = SpooledLines(read_references(path, columns[paths[0]], reader))
        align(columns)
        sources, targets, *references = columns.values()
        splits[split] = [sources, targets]
    return ReadPairs(source, target, splits, references)


def read_tables(tables: Tables, source: str, target: str, reader: Reader) -> ReadPairs:
    splits: Columns = {}
    has_lists = False
    for split, path in tables:
        expected = {source, target} - {""} or {role for pair in _ROLES for role in pair}
        table = Table(path, reader, expected)
        named = [table.find(source), table.find(target)]
        columns = [column for column in table.columns if column != "split"]
        if not table.has_header and len(columns) <= _MOST_COLUMNS_TO_GUESS:
            columns = [column for column in columns if _holds_sentences(table, column)]
        columns = list(dict.fromkeys([*columns, *filter(None, named)]))
        source, target = choose_languages(
            named[0] or source, named[1] or target, columns, path, table.source_is_first, table.hint
        )
        if table.source_is_first and not any(named) and not isinstance(path, Records):
            reader.notify(f"Reading {path} as --source={source} --target={target}.{table.hint}")
        table.read([source, target], split, splits, may_list=target)
        has_lists |= table.has_lists
    if has_lists and "train" in splits:
        splits["train"] = _row_for_each_reference(*splits["train"])
    return ReadPairs(source, target, splits, [])


def _holds_sentences(table: Table, column: str) -> bool:
    """False for the columns of ids and of credits that Tatoeba's pairs come with."""
    values = table.first_values(column)
    return not all(NUMBER.fullmatch(value) or value.startswith("CC-BY") for value in values)


def _row_for_each_reference(sources: SpooledLines, targets: SpooledLines) -> list[SpooledLines]:
    sides = [SpooledLines(), SpooledLines()]
    for source, listed in zip(sources, targets, strict=True):
        for target in listed.split(LIST_SEPARATOR):
            sides[0].append(source)
            sides[1].append(target)
    return sides
