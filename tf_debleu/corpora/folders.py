"""Finds the train, dev and test files that `--data` means, going by their names."""

import contextlib
import enum
import itertools
import os
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from tf_debleu.config.data_rules import DataRule
from tf_debleu.corpora import downloads, workbooks
from tf_debleu.corpora.files import COMPRESSED, File, Reader, first_bytes, unpacked
from tf_debleu.corpora.formats import format_by_content
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.splits import SPLIT_NAMES, SPLITS
from tf_debleu.corpora.tables import Tables
from tf_debleu.errors import InputError

_PLAIN_TABLES = {"csv", "tsv", "jsonl", "ndjson"}
# These stand for the suffixes of files that are known by their content: train.po may be Polish.
_GETTEXT, _XLIFF, _WMT = "<po>", "<xliff>", "<wmt>"
_MARKUP_SUFFIX = re.compile(r"\.(po|xlf|\w*xliff|xml|sgml?)$")
_TABLES = _PLAIN_TABLES | {"parquet", "tmx", "json", "xlsx", "xls", "ods", "txt"}
_TABLES |= {_GETTEXT, _XLIFF, _WMT}
_UNREADABLE = {"zip", "tar", "tgz", "7z", "zst", "arrow", "pkl", "npy", "xml", "sgm", "ids"}
_NOT_DATA = re.compile(
    r"[.~].*|.*~|__macosx|.*\.(bak|bin|idx|ipynb|log|md|py|sh|yaml|pdf|png|jpg)"
    # ASSET's sources are in test.orig, but train.de.orig is a backup.
    rf"|(?!(.*\.)?({'|'.join(SPLIT_NAMES)})\.orig).*\.orig"
    r"|(readme|licen[cs]e|_?about|requirements)(\.txt)?|.*(config|infos?|results|state)\.json"
)
# Dropped from names: the year in the name of Multi30k's test set, ".txt" and compression.
_IGNORED_PARTS = re.compile(rf"_2016_flickr(?=\.)|(\.txt)?({COMPRESSED})?$")
_SPLIT_WORD = re.compile(rf"(?<![a-z])(?:news)?({'|'.join(SPLIT_NAMES)})(?:ing|set)?(?![a-z])\d*")
# What tells shards apart: train-00000-of-00002, train/0001 and train/part-00001.
_SHARD = re.compile(rf"-\d+-of-\d+.*|({'|'.join(SPLIT_NAMES)})/([a-z]+[-_])?0\d+[-.].*")
# One of several references: test.simp.0 or test.ref0.
_NUMBERED = re.compile(r".*\.(?:([a-z][\w-]*)\.|(ref))\d+")
# WMT names each file's side: newstest2014-src.de.sgm and newstest2014-ref.en.sgm.
_SIDE = re.compile(r".*[-_.](src|ref)[-_.].*(sgml?|xml)(\.\w+)?")


class _Fit(enum.IntEnum):
    """How clearly a file's name gives its split. Of rival files, the lowest value wins."""

    EXACT = enum.auto()  # train.de
    LOOSE = enum.auto()  # trainset.csv, src-train.txt
    PLAIN_TABLE = enum.auto()  # pairs.csv
    OTHER_TABLE = enum.auto()  # pairs.xlsx, which loses to a CSV file that was saved from it
    NONE = enum.auto()  # europarl.de


class _Entry(NamedTuple):
    fit: _Fit
    split: str  # or "reference"
    name: str  # a style, a language or a table's suffix
    path: File
    is_numbered: bool = False  # whether it is one of several references under its name


class Folder:
    """The files named `[prefix.]<split>.<name>`, or nearly so. It reports those it leaves out."""

    def __init__(self, path: File, reader: Reader) -> None:
        self.path, self._notify, self._files = path, reader.notify, _list(path)
        stems = {
            file: _IGNORED_PARTS.sub("", safe_name(name.replace("/", ".")))
            for file, name in self._files.items()
            if not file.is_dir()
        }
        if DataRule.MARKUP in reader.rules:
            stems = {file: _by_content(file, stem) for file, stem in stems.items()}
        ending = _shared_ending(stems.values())
        self._stems = stems = {file: stem.removesuffix(ending) for file, stem in stems.items()}
        prefixes = Counter(stem.rpartition(".")[0] for stem in stems.values() if "." in stem)
        entries = [
            _parse(file, stem, is_paired=prefixes[stem.rpartition(".")[0]] > 1)
            for file, stem in stems.items()
        ]
        self._entries = [entry for entry in entries if entry and entry.name not in _UNREADABLE]
        # Beside train.de, newstest2014.de may be data too, but notes.txt and out.de are not.
        if exact := {e.name for e in self._entries if e.fit == _Fit.EXACT and e.split in SPLITS}:
            self._entries = [
                e
                for e in self._entries
                if e.fit == _Fit.EXACT or (e.fit == _Fit.LOOSE and e.name in {*exact, _WMT})
            ]

    def names(self, split: str | None = None) -> list[str]:
        """The styles or languages of a split's text files; by default, of the main split's."""
        return sorted({entry.name for entry in self._best(split) if entry.name not in _TABLES})

    def references(self, name: str) -> list[File]:
        return [e.path for e in self._entries if (e.split, e.name) == ("reference", name)]

    def use_references_as_tests(self) -> None:
        """Where `test.<name>` is missing beside other test files, takes its first reference."""
        for entry in self._best("reference"):
            if (tests := self._best("test")) and not self._best("test", [entry.name]):
                self._entries.append(entry._replace(split="test", fit=tests[0].fit))

    def gather_numbered(self, target: str) -> None:
        """Makes one language of numbered references, unless `target` names one of the files."""
        names = {(entry.split, entry.name) for entry in self._entries}
        for place, entry in enumerate(self._entries):
            if entry.split in SPLITS and (found := _NUMBERED.fullmatch(self._stems[entry.path])):
                name = found[1] or found[2]
                is_taken = (entry.split, name) in names or (entry.split, target) in names
                if not is_taken and not _SPLIT_WORD.search(name):
                    self._entries[place] = entry._replace(name=name, is_numbered=True)

    def direction(self) -> tuple[str, str] | None:
        """The source and the target, if the names of the main split's files give just one way."""
        sources, targets = ({e.name for e in _of_side(self._best(None), s)} for s in ("src", "ref"))
        return (sources.pop(), targets.pop()) if len(sources) == len(targets) == 1 else None

    def test_sets(self) -> dict[str, File]:
        """Split -> its file of WMT's XML, which may serve as dev or test beside text files."""
        found = {split: self._best(split, [_WMT]) for split in SPLITS[1:]}
        return {
            split: entries[0].path
            for split, entries in found.items()
            if len(entries) == 1 and not self.names(split)
        }

    def tables(self) -> list[tuple[str | None, File]]:
        """Each split's table or shards, or one table for all. Empty if the data is text files."""
        suffixes = {entry.name for entry in self._best(None)} & _TABLES
        if not suffixes or len(self.names()) > 1:
            return []
        tables: list[tuple[str | None, File]] = []
        for split in SPLITS:
            # Prefer an exact name with the main split's suffix, then any exact name.
            exact = [entry for entry in self._best(split, _TABLES) if entry.fit == _Fit.EXACT]
            entries = (
                [e for e in exact if e.name in suffixes]
                or exact
                or self._best(split, suffixes)
                or (self._best(split, [_WMT]) if split != "train" else [])
            )
            # Shards count as one table, and so do the many catalogues of one program.
            are_shards = len({_SHARD.sub("", self._files[entry.path]) for entry in entries}) < 2
            if are_shards or all(entry.name in (_GETTEXT, _XLIFF) for entry in entries):
                tables += [(split, entry.path) for entry in entries]
            elif exact or not tables:
                raise InputError(
                    f"{self.path} has several tables for {split}: "
                    f"{self._listed(entry.path for entry in entries)}. Which is meant? "
                    "Give it as --data, or move the others out of the folder."
                )
        self._report([path for _, path in tables])
        # A lone table such as stress-test.csv is the whole corpus, despite "test" in its name.
        if len(tables) == 1 and all(entry.fit != _Fit.EXACT for entry in self._entries):
            return [(None, tables[0][1])]
        return tables

    def splits(
        self, names: list[str], references: Iterable[File] = (), others: Iterable[File] = ()
    ) -> dict[str, list[File]]:
        """Split -> the file of each name, or for the last name all its numbered files.

        `others` count as used too and, with a test split, so do `references`.
        """
        splits = {}
        for split in SPLITS:
            found = [self._best(split, [name]) for name in names]
            # WMT's test sets come for both directions, so each language has two files.
            found = [_of_side(f, "ref" if n else "src") or f for n, f in enumerate(found)]
            more = found[-1][1:] if all(entry.is_numbered for entry in found[-1]) else []
            found[-1] = [entry for entry in found[-1] if entry not in more]
            # An incomplete dev or test split is an error if its names are exact, else left out.
            is_required = split == "train" or any(e.fit == _Fit.EXACT for f in found for e in f)
            if {*map(len, found)} == {1} or (is_required and any(found)):
                splits[split] = [self._only(f, split, n) for f, n in zip(found, names, strict=True)]
                splits[split] += [entry.path for entry in more]
        used = [*itertools.chain(*splits.values()), *others]
        self._report([*used, *(references if "test" in splits else ())])
        return splits

    def refuse(self, problem: str) -> InputError:
        found = f" It holds {self._listed(self._files)}." if self._files else ""
        return InputError(f"{self.path} {problem}{found}")

    def _best(self, split: str | None, names: Collection[str] | None = None) -> list[_Entry]:
        """The best-fitting files of `split`. None means train or, without it, test or dev."""
        if split is None:
            return self._best("train") or self._best("test") or self._best("dev")
        entries = [e for e in self._entries if e.split == split and (not names or e.name in names)]
        if names is None:  # A single loosely named text file, such as test_notes.txt, is ignored.
            fits = Counter([_Fit.EXACT, *(entry.fit for entry in entries)])
            entries = [entry for entry in entries if entry.name in _TABLES or fits[entry.fit] > 1]
        best = min((entry.fit for entry in entries), default=None)
        return [entry for entry in entries if entry.fit == best]

    def _only(self, entries: list[_Entry], split: str, name: str) -> File:
        if not entries:
            raise InputError(
                f"{self.path} has {split} files for {', '.join(self.names(split))} but no "
                f"{split}.{name}. Add it, or remove them to have {split} cut from train."
            )
        if len(entries) > 1:
            raise InputError(
                f"{entries[0].path} and {entries[1].path.name} could both be {split}.{name}. "
                "Move one out of the folder."
            )
        return entries[0].path

    def _report(self, used: list[File]) -> None:
        guessed = [e for e in self._entries if e.fit != _Fit.EXACT and e.path in used]
        for split in SPLITS:
            if len(self._files) > 1 and (paths := [e.path for e in guessed if e.split == split]):
                self._notify(f"Taking {self._listed(paths)} as {split}.")
        if unused := [file for file in self._files if file not in used]:
            self._notify(f"Left out {self._listed(unused)} in {self.path}.")

    def _listed(self, files: Iterable[File]) -> str:
        names = [self._files[file] for file in files]
        return ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if names[20:] else "")


def locate(data: str | MemoryData, published: Collection[str], reader: Reader) -> Tables | Folder:
    """What `--data` means. `published` has the names of the task's published data sets."""
    if not isinstance(data, str):
        return list(data.items())
    # pathlib's versions of these raise for an unknown user, or a name that is too long.
    path = Path(os.path.expanduser(data))  # noqa: PTH111
    exists = bool(data) and os.path.exists(path)  # noqa: PTH110
    if data in published:
        if exists:
            reader.notify(
                f"--data={data} is the published data set; for the local one, use --data=./{data}."
            )
        path = downloads.fetch(data, reader.notify)
    elif not exists:
        raise InputError(
            f"--data={data} does not exist. Give a folder, a table, or {' or '.join(published)}; "
            "or leave it out for a demo."
        )
    if path.is_dir():
        folder = Folder(path, reader)
    elif not path.is_file():
        raise InputError(f"--data={data} is a pipe, but is read twice. Save it to a file.")
    elif path.suffix.lower() == ".zip":
        try:
            folder = Folder(zipfile.Path(path), reader)
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot open {path}: {error}. Copy or pack it again.") from error
    else:
        return _with_sheets([(None, path)], reader)
    return _with_sheets(folder.tables(), reader) or folder


def _with_sheets(files: Iterable[tuple[str | None, File]], reader: Reader) -> Tables:
    tables: list[tuple[str | None, File | workbooks.Sheet]] = []
    for split, path in files:
        is_workbook = workbooks.is_workbook(path)
        tables += (
            workbooks.tables_of(path, split, reader.notify) if is_workbook else [(split, path)]
        )
    return tables


def _by_content(file: File, stem: str) -> str:
    """The stem with a table's format as its suffix. SGML loses its own, and is like a text file."""
    if suffix := _MARKUP_SUFFIX.search(stem):
        with contextlib.suppress(InputError):  # It is reported as left out.
            name = stem[: suffix.start()].replace("wmttest", "test").replace("wmtdev", "dev")
            if (kind := format_by_content(first_bytes(file))) == "sgml":
                return name
            if f"<{kind}>" in _TABLES:
                return f"{name}.<{kind}>"
    return stem


def _of_side(entries: list[_Entry], side: str) -> list[_Entry]:
    sides = (_SIDE.fullmatch(entry.path.name.lower()) for entry in entries)
    return [e for e, found in zip(entries, sides, strict=True) if found and found[1] == side]


def _list(folder: File, depth: int = 2) -> dict[File, str]:
    """File -> its path within `folder`. A folder that holds only folders is searched deeper."""
    try:
        paths = [p for p in folder.iterdir() if not _NOT_DATA.fullmatch(p.name.lower())]
        paths.sort(key=lambda path: path.name)
        if not all(path.is_dir() for path in paths):
            return {p: p.name for p in paths if not p.is_dir() or p.name.lower() in SPLIT_NAMES}
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path.") from error
    return {
        file: f"{inner.name}/{name}"
        for inner in paths
        if depth
        for file, name in _list(inner, depth - 1).items()
    }


def _shared_ending(stems: Collection[str]) -> str:
    """The ending that all names share, such as ".nltktok" in train.modern.nltktok."""
    groups = ([stem for stem in stems if word in stem] for word in ("train", "test", "."))
    group = next(filter(None, groups), [])
    ending = ""
    for part, *others in zip(*(stem.split(".")[:0:-1] for stem in group), strict=False):
        if set(others) != {part} or part in _TABLES or _SPLIT_WORD.search(part):
            break
        ending = f".{part}{ending}"
    return ending


def _parse(file: File, stem: str, is_paired: bool) -> _Entry | None:
    """`is_paired` says that another file differs from this one only in its last part."""
    *parts, name = stem.split(".")
    if splits := [SPLIT_NAMES[part] for part in parts if part in SPLIT_NAMES]:
        return _Entry(_Fit.EXACT, splits[-1], name, file)
    if parts and re.fullmatch(r"reference\d*", parts[-1]):
        return _Entry(_Fit.EXACT, "reference", name, file)
    if words := _SPLIT_WORD.findall(stem):
        name = _SPLIT_WORD.sub("", stem).strip("._-").split(".")[-1]
        return _Entry(_Fit.LOOSE, SPLIT_NAMES[words[-1]], name or "txt", file)
    if name in _TABLES:
        return _Entry(
            _Fit.PLAIN_TABLE if name in _PLAIN_TABLES else _Fit.OTHER_TABLE, "train", name, file
        )
    if is_text := ".txt" in file.name.lower():
        with unpacked(file) as content:
            if b"\t" in content.readline(10_000):
                return _Entry(_Fit.OTHER_TABLE, "train", "txt", file)
    return _Entry(_Fit.NONE, "train", name, file) if is_text or is_paired else None
