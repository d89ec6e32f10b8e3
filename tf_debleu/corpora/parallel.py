"""Sentences with their translations."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_debleu.corpora import catalogue, demo_translation, downloads
from tf_debleu.corpora.files import Notify, Reader, align, clean
from tf_debleu.corpora.folders import Folder, safe_name
from tf_debleu.corpora.splits import SPLITS, choose_held_out, content_hash
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.corpora.tables import Table
from tf_debleu.errors import InputError


class Pairs(NamedTuple):
    """`targets[i]` translates `sources[i]`."""

    sources: Sequence[str]
    targets: Sequence[str]


# A split's sources and targets, while they are read and filtered.
Sides = list[SpooledLines]


@dataclasses.dataclass(frozen=True)
class ParallelCorpus:
    """Only `test` may hold blank sentences. `hashes` maps a split to its content's SHA-256.

    `train` may lie on disk, so read it in order; `dev` and `test` hold lists.
    """

    source: str
    target: str
    train: Pairs
    dev: Pairs
    test: Pairs
    hashes: dict[str, str]


def load_parallel(
    data: str | None,
    source: str | None,
    target: str | None,
    *,
    encoding: str | None = None,
    notify: Notify = print,
) -> ParallelCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table."""
    reader = Reader(encoding, notify)
    name = data or "The demo"
    source, target = safe_name(source or ""), safe_name(target or "")
    if data is None:
        source, target = _with_defaults(source, target, "en", "de")
    elif data in catalogue.PARALLEL:
        source, target = _with_defaults(source, target, "de", "en")

    if data is None:
        _check_languages(source, target, ["de", "en"], name)
        notify("No --data was given, so this is a demo on generated English and German.")
        splits = {
            split: [SpooledLines(sides[source]), SpooledLines(sides[target])]
            for split, sides in demo_translation.generate().items()
        }
    elif not (path := downloads.locate(data, catalogue.PARALLEL, notify)).is_dir():
        splits = _read_tables({None: path}, source, target, reader)
    elif tables := (folder := Folder(path)).tables():
        splits = _read_tables(tables, source, target, reader)
    else:
        splits = _read_folder(folder, source, target, reader)

    _drop_blank_pairs(splits, notify)
    _check_not_empty(splits, name)
    _cut_missing_splits(splits, name, notify)
    hashes = {split: content_hash(splits[split]) for split in SPLITS}
    dev, test = (Pairs(*map(list, splits[split])) for split in ("dev", "test"))
    return ParallelCorpus(source, target, Pairs(*splits["train"]), dev, test, hashes)


def _with_defaults(source: str, target: str, first: str, second: str) -> tuple[str, str]:
    """A language that was not given is its default, unless the other side has taken that."""
    source = source or (second if target == first else first)
    return source, target or (first if source == second else second)


def _check_languages(source: str, target: str, found: list[str], name: str | Path) -> None:
    if not source or not target:
        cause = "needs both --source and --target"
    elif source == target:
        cause = f"cannot have {source} as both source and target"
    elif missing := [language for language in (source, target) if language not in found]:
        cause = f"has no language {missing[0]!r}"
    else:
        return
    listed = ", ".join(language[:40] for language in found[:30])
    raise InputError(f"{name} {cause}. Set --source and --target to two of: {listed}.")


def _read_folder(folder: Folder, source: str, target: str, reader: Reader) -> dict[str, Sides]:
    if len(folder.names()) < 2:
        raise InputError(
            f"{folder.path} does not have training files in two languages. "
            "Name them train.<language>, such as train.de and train.en."
        )
    _check_languages(source, target, folder.names(), folder.path)
    splits = {}
    for split, paths in folder.splits([source, target]).items():
        sides = {path: SpooledLines(map(clean, reader.lines(path))) for path in paths}
        align(sides)
        splits[split] = list(sides.values())
    return splits


def _read_tables(
    paths: Mapping[str | None, Path], source: str, target: str, reader: Reader
) -> dict[str, Sides]:
    splits: dict[str, Sides] = {}
    for file_split, path in paths.items():
        table = Table(path, reader, expected={source, target} - {""})
        _check_languages(source, target, table.columns, path)
        splits |= table.read([source, target], file_split)
    return splits


def _drop_blank_pairs(splits: dict[str, Sides], notify: Notify) -> None:
    for split in ("train", "dev"):
        sides = splits.get(split, [])
        if dropped := _keep(sides, map(all, zip(*sides, strict=True))):
            notify(f"Dropped {dropped:,} {split} pairs that have a blank side.")


def _check_not_empty(splits: dict[str, Sides], name: str) -> None:
    for split in ("train", *splits):
        if split not in splits or not all(map(any, splits[split])):
            raise InputError(f"{name} has no {split} pair with text on both sides. Add some.")


def _cut_missing_splits(splits: dict[str, Sides], name: str, notify: Notify) -> None:
    missing = [split for split in SPLITS if split not in splits]
    if not missing:
        return
    train = splits["train"]
    taken = {text for split, sides in splits.items() if split != "train" for text in sides[0]}
    held_out = choose_held_out(train[0], missing, taken, name, fix="Add more text.")
    for split, positions in held_out.items():
        splits[split] = [SpooledLines(side[i] for i in positions) for side in train]
        notify(f"{name} has no {split} split, so {len(positions):,} pairs were cut from train.")
    sources, targets = ({text for split in missing for text in splits[split][n]} for n in (0, 1))
    _keep(train, (s not in sources and t not in targets for s, t in zip(*train, strict=True)))
    _check_not_empty(splits, name)


def _keep(sides: Sides, wanted: Iterable[bool]) -> int:
    """Filters in place, to spare memory, and returns how many pairs went."""
    flags = bytes(wanted)
    if dropped := flags.count(0):
        for side in sides:
            side.keep(flags)
    return dropped
