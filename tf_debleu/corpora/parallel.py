"""Loads a parallel corpus: sentences with their translations."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from tf_debleu.corpora import demo_translation, downloads
from tf_debleu.corpora.files import Notify, Reader, align, clean
from tf_debleu.corpora.folders import Folder, locate
from tf_debleu.corpora.memory import MemoryData, Records
from tf_debleu.corpora.names import NUMBER, safe_name
from tf_debleu.corpora.references import Segments, group_by_source, read_references
from tf_debleu.corpora.splits import LIST_SEPARATOR, Splits, choose_split, content_hash, first_texts
from tf_debleu.corpora.spool import SpooledLines, encoded
from tf_debleu.corpora.tables import Columns, Table, Tables
from tf_debleu.errors import InputError

# Columns whose names say which way to translate.
_ROLES = (("source", "target"), ("src", "tgt"), ("input", "output"), ("mr", "ref"))
_MOST_COLUMNS_TO_GUESS = 5

Languages = tuple[str, str]  # the source and the target, or "" for one that was not given


class Pairs(NamedTuple):
    """`targets[i]` translates `sources[i]`."""

    sources: Sequence[str]
    targets: Sequence[str]


@dataclasses.dataclass(frozen=True)
class ParallelCorpus:
    """The three splits of a corpus. Only `test` may hold blank sentences.

    Attributes:
        train: may lie on disk, so read it in order. `dev` and `test` hold lists.
        segments: "dev" and "test" again, with all the references of each distinct source.
        hashes: split -> SHA-256 of its cleaned content.
    """

    source: str
    target: str
    train: Pairs
    dev: Pairs
    test: Pairs
    segments: dict[str, Segments]
    hashes: dict[str, str]

    def held_out(self, split: str) -> Segments:
        return self.segments[split]


def load_parallel(
    data: str | MemoryData | None,
    source: str | None,
    target: str | None,
    *,
    encoding: str | None = None,
    notify: Notify = print,
) -> ParallelCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table."""
    splits, references = _read(data, source, target, Reader(encoding, notify))
    splits.drop_blanks()
    _check_not_empty(splits, "train", *splits)
    segments = {s: _segments(splits, s, references, notify) for s in splits if s != "train"}
    splits.report_overlap()
    targets = splits.cut_missing()
    _check_not_empty(splits, "train")
    source, target = splits["train"]
    hashes, held_out = {"train": content_hash(splits["train"].values())}, []
    for split in ("dev", "test"):
        sources = list(splits[split][source])
        hashes[split] = content_hash(splits[split].values())
        held_out.append(Pairs(sources, first_texts(splits[split][target])))
        if split not in segments:  # It was cut: its references are the targets it had in train.
            segments[split] = group_by_source(sources, [targets[text] for text in sources])
    train, (dev, test) = Pairs(*splits["train"].values()), held_out
    return ParallelCorpus(source, target, train, dev, test, segments, hashes)


def load_segments(
    data: str | MemoryData,
    source: str | None,
    target: str | None,
    split: str | None,
    reader: Reader,
) -> tuple[str, Segments]:
    """The name and segments of one split, for scoring. The other splits may be missing."""
    splits, references = _read(data, source, target, reader)
    split = choose_split(splits, split, splits.name)
    _check_not_empty(splits, split)
    return split, _segments(splits, split, references, reader.notify)


def _check_not_empty(splits: Splits, *names: str) -> None:
    for split in names:
        if split not in splits or not all(map(any, splits[split].values())):
            raise splits.refuse(f"has no {split} pair with text on both sides. Add some.")


def _segments(
    splits: Splits, split: str, references: list[SpooledLines], notify: Notify
) -> Segments:
    sources, targets = splits[split].values()
    rows = zip(targets, *(references if split == "test" else ()), strict=True)
    segments = group_by_source(
        list(sources), (LIST_SEPARATOR.join(row).split(LIST_SEPARATOR) for row in rows)
    )
    if lacking := sum(bool(s) and r == [""] for s, r in zip(*segments[:2], strict=True)):
        notify(f"{lacking:,} {split} sources have no reference, which lowers the scores.")
    return segments


def _read(
    data: str | MemoryData | None, source: str | None, target: str | None, reader: Reader
) -> tuple[Splits, list[SpooledLines]]:
    """The splits, and the reference files that give more targets for the test rows."""
    languages = safe_name(source or ""), safe_name(target or "")
    if isinstance(data, str) and data in downloads.PARALLEL:
        languages = _with_defaults(*languages, *downloads.PARALLEL[data])
    references: list[SpooledLines] = []
    if data is None:
        languages = _choose(_with_defaults(*languages, "en", "de"), ["de", "en"], "The demo")
        reader.notify("No --data was given, so this is a demo on generated English and German.")
        demo = demo_translation.generate()
        columns = {s: [SpooledLines(demo[s][language]) for language in languages] for s in demo}
    elif isinstance(found := locate(data, downloads.PARALLEL, reader.notify), Folder):
        languages, columns, references = _read_folder(found, languages, reader)
    else:
        languages, columns = _read_tables(found, languages, reader)
    named = {split: dict(zip(languages, columns[split], strict=True)) for split in columns}
    return Splits(named, data, reader.notify, are_pairs=True), references


def _with_defaults(source: str, target: str, first: str, second: str) -> Languages:
    """A language that was not given is its default, unless the other side has taken that."""
    source = source or (second if target == first else first)
    return source, target or (first if source == second else second)


def _choose(
    given: Languages, found: list[str], name: object, in_order: bool = False, hint: str = ""
) -> Languages:
    """Checks both languages against those `found`, and fills in a blank one if it is obvious.

    With `in_order`, the first of exactly two is the source.
    """
    source, target = given
    if not source and not target:
        pairs = [pair for pair in _ROLES if set(pair) <= set(found)]
        if len(pairs) == 1 or (in_order and len(found) == 2):
            source, target = pairs[0] if pairs else found
    elif len(others := [other for other in found if other not in given]) == 1:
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


def _read_folder(
    folder: Folder, languages: Languages, reader: Reader
) -> tuple[Languages, Columns, list[SpooledLines]]:
    folder.use_references_as_tests()
    if len(folder.names()) < 2:
        raise folder.refuse(
            "does not have files in two languages. "
            "Name them <split>.<language>, such as train.de and train.en."
        )
    source, target = _choose(languages, folder.names(), folder.path)
    splits, references = {}, []
    for split, paths in folder.splits([source, target], folder.references(target)).items():
        columns = {path: SpooledLines(map(clean, reader.lines(path))) for path in paths}
        for path in folder.references(target) if split == "test" else ():
            columns[path] = SpooledLines(read_references(path, columns[paths[0]], reader))
        align(columns)
        sources, targets, *references = columns.values()
        splits[split] = [sources, targets]
    return (source, target), splits, references


def _read_tables(tables: Tables, languages: Languages, reader: Reader) -> tuple[Languages, Columns]:
    source, target = languages
    splits: Columns = {}
    for split, path in tables:
        expected = {source, target} - {""} or {role for pair in _ROLES for role in pair}
        table = Table(path, reader, expected)
        named = [table.find(source), table.find(target)]
        columns = [column for column in table.columns if column != "split"]
        if not table.has_header and len(columns) <= _MOST_COLUMNS_TO_GUESS:
            columns = [column for column in columns if _holds_sentences(table, column)]
        columns = list(dict.fromkeys([*columns, *filter(None, named)]))
        given = named[0] or source, named[1] or target
        source, target = _choose(given, columns, path, table.source_is_first, table.hint)
        if table.source_is_first and not any(named) and not isinstance(path, Records):
            reader.notify(f"Reading {path} as --source={source} --target={target}.{table.hint}")
        table.read([source, target], split, splits, may_list=target)
    if "train" in splits:
        splits["train"] = _row_for_each_target(*splits["train"])
    return (source, target), splits


def _holds_sentences(table: Table, column: str) -> bool:
    """False for the columns of ids and of credits that Tatoeba's pairs come with."""
    values = table.first_values(column)
    return not all(NUMBER.fullmatch(value) or value.startswith("CC-BY") for value in values)


def _row_for_each_target(sources: SpooledLines, targets: SpooledLines) -> list[SpooledLines]:
    if not any(LIST_SEPARATOR.encode() in block for block in encoded(targets)):
        return [sources, targets]
    rows = zip(sources, targets, strict=True)
    return [
        SpooledLines(source for source, listed in rows for _ in listed.split(LIST_SEPARATOR)),
        SpooledLines(target for listed in targets for target in listed.split(LIST_SEPARATOR)),
    ]
