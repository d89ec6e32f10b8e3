"""Loads a parallel corpus: sentences with their translations."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tf_debleu.config.data_rules import ALL_RULES, DataRule
from tf_debleu.corpora import demo_translation, downloads
from tf_debleu.corpora.cutting import NO_HASHES, among, line_hashes
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.folders import Folder, locate
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.parallel_files import Languages, choose_languages, read_folder, read_tables
from tf_debleu.corpora.references import Segments, group_by_source
from tf_debleu.corpora.splits import LIST_SEPARATOR, Splits, choose_split, content_hash, first_texts
from tf_debleu.corpora.spool import SpooledLines, encoded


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
        notes: sentences on where the rows went, and on any overlap of the splits.
        was_escaped: whether the files had Moses's escapes, which were undone.
        cut: the splits that were cut from train.
        seen: hashes of the sources that the run to start from has trained on.
    """

    source: str
    target: str
    train: Pairs
    dev: Pairs
    test: Pairs
    segments: dict[str, Segments]
    hashes: dict[str, str]
    notes: Sequence[str] = dataclasses.field(compare=False)
    was_escaped: bool = dataclasses.field(compare=False)
    cut: Sequence[str] = dataclasses.field(compare=False)
    seen: np.ndarray = dataclasses.field(compare=False)

    def held_out(self, split: str) -> Segments:
        return self.segments[split]

    def trained_on(self) -> np.ndarray:
        """Hashes of the sources that a run on this corpus trains on, or its start did."""
        own = np.sort(line_hashes(self.train.sources))
        return np.concatenate([self.seen, own[~among(own, self.seen)]])


def load_parallel(
    data: str | MemoryData | None,
    source: str | None,
    target: str | None,
    *,
    encoding: str | None = None,
    notify: Notify = print,
    rules: Collection[DataRule] = ALL_RULES,
    seen: np.ndarray | None = None,
) -> ParallelCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table.

    `seen` is the `trained_on` of the corpus of `--init_from`. Those sources stay out of test.
    """
    seen = NO_HASHES if seen is None else seen
    splits, references = _read(data, source, target, Reader(encoding, notify, rules))
    was_escaped = splits.undo_escapes(references)
    splits.drop_blanks()
    _check_not_empty(splits, "train", *splits)
    splits.drop_seen_tests(seen, references)
    segments = {s: _segments(splits, s, references, notify) for s in splits if s != "train"}
    splits.report_overlap()
    targets = splits.cut_missing(seen)
    _check_not_empty(splits, "train")
    splits.report_seen_dev(seen)
    splits.report_counts()
    source, target = splits["train"]
    hashes, held_out = {"train": content_hash(splits["train"].values())}, []
    for split in ("dev", "test"):
        sources = list(splits[split][source])
        hashes[split] = content_hash(splits[split].values())
        held_out.append(Pairs(sources, first_texts(splits[split][target])))
        if split not in segments:  # It was cut: its references are the targets it had in train.
            segments[split] = group_by_source(sources, [targets[text] for text in sources])
    train, (dev, test) = Pairs(*splits["train"].values()), held_out
    return ParallelCorpus(
        source,
        target,
        train,
        dev,
        test,
        segments,
        hashes,
        splits.notes,
        was_escaped,
        splits.cut,
        seen,
    )


def load_segments(
    data: str | MemoryData,
    source: str | None,
    target: str | None,
    split: str | None,
    reader: Reader,
) -> tuple[str, Segments]:
    """The name and segments of one split, for scoring. The other splits may be missing."""
    splits, references = _read(data, source, target, reader)
    splits.undo_escapes(references)
    if left_out := splits.left_out():
        reader.notify(left_out)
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
        languages = _with_defaults(*languages, "en", "de")
        languages = choose_languages(languages, ["de", "en"], "The demo")
        reader.notify("No --data was given, so this is a demo on generated English and German.")
        demo = demo_translation.generate()
        columns = {s: [SpooledLines(demo[s][language]) for language in languages] for s in demo}
    elif isinstance(found := locate(data, downloads.PARALLEL, reader), Folder):
        languages, columns, references = read_folder(found, languages, reader)
    else:
        languages, columns = read_tables(found, languages, reader)
    if "train" in columns:
        columns["train"] = _row_for_each_target(*columns["train"])
    named = {split: dict(zip(languages, columns[split], strict=True)) for split in columns}
    return Splits(named, data, reader, are_pairs=True), references


def _with_defaults(source: str, target: str, first: str, second: str) -> Languages:
    """A language that was not given is its default, unless the other side has taken that."""
    source = source or (second if target == first else first)
    return source, target or (first if source == second else second)


def _row_for_each_target(sources: SpooledLines, targets: SpooledLines) -> list[SpooledLines]:
    if not any(LIST_SEPARATOR.encode() in block for block in encoded(targets)):
        return [sources, targets]
    rows = zip(sources, targets, strict=True)
    return [
        SpooledLines(source for source, listed in rows for _ in listed.split(LIST_SEPARATOR)),
        SpooledLines(target for listed in targets for target in listed.split(LIST_SEPARATOR)),
    ]
