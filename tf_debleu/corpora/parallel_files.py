"""Reading sentences and their translations from folders and tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tf_debleu.corpora.files import Reader, align, clean
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.corpora.tables import LIST_SEPARATOR, Table
from tf_debleu.errors import InputError

# Columns whose names say which way to translate.
_ROLES = (("source", "target"), ("src", "tgt"), ("input", "output"))

# A split's sources and targets, while they are read and filtered.
Sides = list[SpooledLines]


class ReadPairs(NamedTuple):
    """A dev or test target may be several, with `LIST_SEPARATOR` between them."""

    source: str
    target: str
    splits: dict[str, Sides]
    reference_files: list[SpooledLines]  # more targets for the test rows


def choose_languages(
    source: str, target: str, found: list[str], name: object, *, in_order: bool = False
) -> tuple[str, str]:
    """Fills in what `found` leaves no doubt about. `in_order` takes the first of two as source."""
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
    raise InputError(f"{name} {cause}. Set --source and --target to two of: {listed}.")


def read_folder(folder: Folder, source: str, target: str, reader: Reader) -> ReadPairs:
    folder.let_references_stand_in()
    if len(folder.names()) < 2:
        raise InputError(
            f"{folder.path} does not have files in two languages. "
            "Name them <split>.<language>, such as train.de and train.en."
        )
    source, target = choose_languages(source, target, folder.names(), folder.path)
    splits, references = {}, []
    for split, paths in folder.splits([source, target]).items():
        if split == "test":
            paths = list(dict.fromkeys([*paths, *folder.references(target)]))
        columns = {path: SpooledLines(map(clean, reader.lines(path))) for path in paths}
        align(columns)
        sources, targets, *references = columns.values()
        splits[split] = [sources, targets]
    if "test" not in splits and (unused := folder.references(target)):
        reader.notify(f"Left out {unused[0].name} and its like: references need test.{source}.")
    return ReadPairs(source, target, splits, references)


def read_tables(
    paths: Mapping[str | None, Path | Records], source: str, target: str, reader: Reader
) -> ReadPairs:
    splits: dict[str, Sides] = {}
    for file_split, path in paths.items():
        table = Table(path, reader, expected={source, target} - {""})
        columns = [column for column in table.columns if column != "split"]
        source, target = choose_languages(
            source, target, columns, path, in_order=isinstance(path, Records)
        )
        found = table.read([source, target], file_split, may_list=target)
        if table.has_lists and "train" in found:
            found["train"] = _row_for_each_reference(*found["train"])
        splits |= found
    return ReadPairs(source, target, splits, [])


def _row_for_each_reference(sources: SpooledLines, targets: SpooledLines) -> Sides:
    sides = [SpooledLines(), SpooledLines()]
    for source, listed in zip(sources, targets, strict=True):
        for target in listed.split(LIST_SEPARATOR):
            sides[0].append(source)
            sides[1].append(target)
    return sides
