"""Loads a parallel corpus: sentences with their translations."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf_debleu.corpora import demo_translation, downloads
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.locate import describe, locate
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.parallel_files import ReadPairs, choose_languages, read_folder, read_tables
from tf_debleu.corpora.references import Segments, group_by_source
from tf_debleu.corpora.splits import (
    SPLITS,
    choose_held_out,
    choose_split,
    content_hash,
    report_overlap,
)
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.corpora.tables import LIST_SEPARATOR, Columns
from tf_debleu.errors import InputError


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
    name = describe(data)
    read = _read(data, source, target, Reader(encoding, notify))
    splits = read.splits
    _drop_blank_pairs(splits, notify)
    _check_not_empty(splits, name)
    segments = {split: _segments(read, split, notify) for split in splits if split != "train"}
    _report_overlap(splits, notify)
    segments |= _cut_missing_splits(splits, name, notify)
    hashes = {split: content_hash(splits[split]) for split in SPLITS}
    train, dev, test = Pairs(*splits["train"]), _first(*splits["dev"]), _first(*splits["test"])
    return ParallelCorpus(read.source, read.target, train, dev, test, segments, hashes)


def load_segments(
    data: str | MemoryData,
    source: str | None,
    target: str | None,
    split: str | None,
    reader: Reader,
) -> tuple[str, Segments]:
    """The name and segments of one split, for scoring. The other splits may be missing."""
    name, read = describe(data), _read(data, source, target, reader)
    split = choose_split(read.splits, split, name)
    if not all(map(any, read.splits[split])):
        raise InputError(f"{name} has no pair with text on both sides to score. Add some.")
    return split, _segments(read, split, reader.notify)


def _read(
    data: str | MemoryData | None, source: str | None, target: str | None, reader: Reader
) -> ReadPairs:
    source, target = safe_name(source or ""), safe_name(target or "")
    if data is None:
        source, target = _with_defaults(source, target, "en", "de")
        choose_languages(source, target, ["de", "en"], "The demo")
        reader.notify("No --data was given, so this is a demo on generated English and German.")
        splits = {
            split: [SpooledLines(sides[source]), SpooledLines(sides[target])]
            for split, sides in demo_translation.generate().items()
        }
        return ReadPairs(source, target, splits, [])
    if isinstance(data, str) and data in downloads.PARALLEL:
        source, target = _with_defaults(source, target, "de", "en")
    if isinstance(found := locate(data, downloads.PARALLEL, reader), Folder):
        return read_folder(found, source, target, reader)
    return read_tables(found, source, target, reader)


def _with_defaults(source: str, target: str, first: str, second: str) -> tuple[str, str]:
    """A language that was not given is its default, unless the other side has taken that."""
    source = source or (second if target == first else first)
    return source, target or (first if source == second else second)


def _first(sources: Iterable[str], targets: Iterable[str]) -> Pairs:
    """Keeps the first target of each row that has several."""
    return Pairs(list(sources), [listed.split(LIST_SEPARATOR)[0] for listed in targets])


def _segments(read: ReadPairs, split: str, notify: Notify) -> Segments:
    sources, targets = read.splits[split]
    rows = zip(targets, *(read.reference_files if split == "test" else ()), strict=True)
    segments = group_by_source(
        list(sources), (LIST_SEPARATOR.join(row).split(LIST_SEPARATOR) for row in rows)
    )
    if lacking := sum(bool(s) and r == [""] for s, r in zip(*segments[:2], strict=True)):
        notify(f"{lacking:,} {split} sources have no reference, which lowers the scores.")
    return segments


def _drop_blank_pairs(splits: Columns, notify: Notify) -> None:
    for split in ("train", "dev"):
        sides = splits.get(split, [])
        if dropped := _keep(sides, map(all, zip(*sides, strict=True))):
            notify(f"Dropped {dropped:,} {split} pairs that have a blank side.")


def _check_not_empty(splits: Columns, name: str) -> None:
    for split in ("train", *splits):
        if split not in splits or not all(map(any, splits[split])):
            raise InputError(f"{name} has no {split} pair with text on both sides. Add some.")


def _report_overlap(splits: Columns, notify: Notify) -> None:
    given = {s: list(zip(*_first(*splits[s]), strict=True)) for s in splits if s != "train"}
    held_out = {source for pairs in given.values() for source, _ in pairs}
    # To save time, a training target is read only if its source is also held out.
    sources, targets = splits["train"]
    train = ((source, targets[row]) for row, source in enumerate(sources) if source in held_out)
    report_overlap(train, given, "pairs", notify)


def _cut_missing_splits(splits: Columns, name: str, notify: Notify) -> dict[str, Segments]:
    """Moves pairs from train to each missing split, and returns the new splits' segments.

    A chosen source gets one row there, with the targets of all its rows as references. Every
    training pair with its source or its target is removed.
    """
    missing = [split for split in SPLITS if split not in splits]
    if not missing:
        return {}
    train = splits["train"]
    taken = {text for split, sides in splits.items() if split != "train" for text in sides[0]}
    held_out = choose_held_out(train[0], missing, taken, name, fix="Add more text.")
    for split, positions in held_out.items():
        splits[split] = [SpooledLines(side[i] for i in positions) for side in train]
        notify(f"{name} has no {split} split, so {len(positions):,} pairs were cut from train.")
    references: dict[str, list[str]] = {text: [] for split in missing for text in splits[split][0]}
    targets = {text for split in missing for text in splits[split][1]}

    def stays(source: str, target: str) -> bool:
        if source in references:
            references[source].append(target)
            return False
        return target not in targets

    _keep(train, map(stays, *train))
    _check_not_empty(splits, name)
    cut = {split: list(splits[split][0]) for split in missing}
    return {
        split: group_by_source(cut[split], map(references.__getitem__, cut[split])) for split in cut
    }


def _keep(sides: list[SpooledLines], wanted: Iterable[bool]) -> int:
    """Removes the unwanted pairs from `sides`, and returns how many there were."""
    flags = bytes(wanted)
    if dropped := flags.count(0):
        for side in sides:
            side.keep(flags)
    return dropped
