"""Reading labelled sentences from folders and tables."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tf_debleu.corpora.attributes import combine
from tf_debleu.corpora.files import Notify, Reader, align, clean
from tf_debleu.corpora.folders import Folder, safe_name
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.tables import PREVIEW_ROWS, Table
from tf_debleu.errors import InputError

MAX_STYLES = 256
_TEXT_COLUMNS = {"text", "sentence", "review", "content", "comment", "tweet", "utterance"}
_LABEL_COLUMNS = {"label", "labels", "style", "sentiment", "class", "category", "polarity"}

ByStyle = dict[str, list[str]]
References = dict[str, list[list[str]]]


def read_folder(folder: Folder, reader: Reader) -> dict[str, ByStyle]:
    names = folder.names()
    if not names:
        raise InputError(
            f"{folder.path} has no training files. Name them train.<style>, such as "
            "train.formal and train.informal, or train.text with train.labels."
        )
    splits = {}
    if {"text", "labels"} & set(names):
        if not {"text", "labels"} <= set(names):
            raise InputError(
                f"{folder.path} has only one of train.text and train.labels. Add the other."
            )
        for split, paths in folder.splits(["text", "labels"]).items():
            # A look at the first labels spares a long read when they are not labels at all.
            quiet = dataclasses.replace(reader, notify=lambda _: None)
            first = itertools.islice(quiet.lines(paths[1]), PREVIEW_ROWS)
            check_style_count(len(set(map(_style_name, first)) - {""}), paths[1])
            columns = {path: reader.sentences(path) for path in paths}
            align(columns)
            texts, labels = columns.values()
            splits[split] = _group(texts, [labels], paths[1], split, reader.notify)
        return splits
    check_style_count(len(names), folder.path)
    for split, paths in folder.splits(names).items():
        splits[split] = {}
        for style, path in zip(names, paths, strict=True):
            sentences = splits[split][style] = reader.sentences(path)
            align({path: sentences})
            if not sentences:
                raise InputError(f"{path} is empty. Put one sentence on each line.")
    return splits


def read_references(folder: Folder, splits: dict[str, ByStyle], reader: Reader) -> References:
    files = {
        style: folder.references(style) for style in splits.get("train") or splits.get("test", {})
    }
    count = min(map(len, files.values()), default=0) if "test" in splits else 0
    if unused := [path.name for paths in files.values() for path in paths[count:]]:
        reader.notify(
            f"Left out {', '.join(unused)}: references need a test split and a file per style."
        )
    if not count:
        return {}
    return {
        style: [_read_rewrites(path, splits["test"][style], reader) for path in paths[:count]]
        for style, paths in files.items()
        if style in splits["test"]
    }


def _read_rewrites(path: Path, sentences: list[str], reader: Reader) -> list[str]:
    lines = list(reader.lines(path))
    # Li et al. (2018) put each test sentence and a tab before its rewrite.
    if all(line.strip().count("\t") == 1 for line in lines if line.strip()):
        lines = [line.strip().partition("\t")[2] for line in lines]
    rewrites = [clean(line) for line in lines]
    align({path: rewrites, path.with_name("its test file"): sentences})
    return rewrites


def read_tables(
    paths: Mapping[str | None, Path | Records],
    reader: Reader,
    text_column: str | None,
    label_column: str | None,
) -> tuple[dict[str, ByStyle], list[str]]:
    """Split -> style -> sentences, and the names of the label columns."""
    listed = [name for name in (label_column or "").split(",") if name.strip()]
    given = {safe_name(name) for name in (label_column, *listed) if name}
    texts = {safe_name(text_column)} if text_column else _TEXT_COLUMNS - given
    labels = given or _LABEL_COLUMNS - texts
    splits = {}
    chosen: list[str] = []
    for file_split, path in paths.items():
        table = Table(path, reader, expected=texts | labels)
        text = _choose_column(table, "text", texts, text_column)
        if label_column:
            # The first table settles whether the commas are part of one column's name.
            if not listed or (not chosen and safe_name(label_column) in table.columns):
                listed = [label_column]
            chosen = [_choose_column(table, "label", {safe_name(n)}, n) for n in listed]
        else:
            # Beside the text, a lone column is the label. The reverse could take ids for text.
            others = set(table.columns) - {text}
            chosen = [_choose_column(table, "label", others if len(others) == 1 else labels, None)]
        if len({text, *chosen}) <= len(chosen):
            raise InputError(
                "--text_column and --label_column name the same column twice. Name each once."
            )
        counts = (len(set(map(_style_name, table.first_values(label)))) for label in chosen)
        check_style_count(math.prod(counts), path)
        for split, (sentences, *columns) in table.read([text, *chosen], file_split).items():
            splits[split] = _group(sentences, columns, path, split, reader.notify)
    return splits, chosen


def _choose_column(table: Table, role: str, names: set[str], given: str | None) -> str:
    found = names.intersection(table.columns)
    if len(found) != 1:
        cause = f"no column {given!r}" if given else f"no clear {role} column"
        listed = ", ".join(name[:40] for name in table.columns[:30])
        raise InputError(
            f"{table.path} has {cause}; its header has: {listed}. Choose one with --{role}_column."
        )
    return found.pop()


def _style_name(label: str) -> str:
    name = safe_name(label)
    # Data frames and spreadsheets write the label 1 as 1.0 or 1e+00.
    if re.fullmatch(r"-?\d+(\.0+|(\.0+)?e\+00)", name):
        return re.split(r"[.e]", name)[0]
    return name


def _group(
    texts: Iterable[str],
    label_columns: Sequence[Iterable[str]],
    path: Path | Records,
    split: str,
    notify: Notify,
) -> ByStyle:
    styles: dict[tuple[str, ...], str] = {}
    groups: ByStyle = {}
    for text, label in zip(texts, zip(*label_columns, strict=True), strict=True):
        if label not in styles:
            values = [_style_name(value) for value in label]
            styles[label] = combine(values) if len(values) > 1 else values[0]
            check_style_count(len(groups.keys() - {""} | {styles[label]} - {""}), path)
        groups.setdefault(styles[label], []).append(text)
    if unlabelled := groups.pop("", []):
        if split == "test" and any(unlabelled):
            raise InputError(
                f"{path} has no label for the test sentence {max(unlabelled)[:40]!r}. Add one."
            )
        notify(f"Dropped {len(unlabelled):,} {split} lines that have no label.")
    return groups


def check_style_count(count: int, path: object) -> None:
    if count > MAX_STYLES:
        raise InputError(
            f"{path} has more than {MAX_STYLES} different labels or combinations of labels, the "
            "limit for styles. Merge rare ones, or name the right column with --label_column."
        )
