"""Sentences labelled with a style, for style transfer."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tf_debleu.corpora import catalogue, demo_reviews, downloads
from tf_debleu.corpora.attributes import (
    Attributes,
    all_styles,
    combine,
    values_of,
    with_distinct_values,
)
from tf_debleu.corpora.files import Notify, Reader, align, clean
from tf_debleu.corpora.folders import Folder, safe_name
from tf_debleu.corpora.splits import SPLITS, choose_held_out, content_hash
from tf_debleu.corpora.tables import PREVIEW_ROWS, Table
from tf_debleu.errors import InputError

MAX_STYLES = 256
# Two styles and a few more characters must fit in one file name of 255 bytes.
MAX_STYLE_BYTES = 100
_TEXT_COLUMNS = {"text", "sentence", "review", "content", "comment", "tweet", "utterance"}
_LABEL_COLUMNS = {"label", "labels", "style", "sentiment", "class", "category", "polarity"}

ByStyle = dict[str, list[str]]
References = dict[str, list[list[str]]]


@dataclasses.dataclass(frozen=True)
class LabelledCorpus:
    """Each split maps every style to its sentences. Only `test` may hold blank ones.

    Attributes:
        references: style -> rewrites of its test lines, one list per reference file. Every
            style has equally many, or the dict is empty.
        aliases: another name for a style -> that style.
        hashes: split -> SHA-256 of its cleaned content.
        attributes: name -> its sorted values; `{"style": styles}` for one label column. With
            several, `styles` is every combination of values, joined with "+" in the order of
            `itertools.product`, and a combination may have no sentence in a split.
    """

    styles: tuple[str, ...]
    train: ByStyle
    dev: ByStyle
    test: ByStyle
    references: References
    aliases: dict[str, str]
    hashes: dict[str, str]
    attributes: Attributes


def load_labelled(
    data: str | None,
    *,
    encoding: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    notify: Notify = print,
) -> LabelledCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table.

    `label_column` may list several of a table's columns, with commas between them.
    """
    reader = Reader(encoding, notify)
    references: References = {}
    label_columns: list[str] = []
    if data is None:
        notify("No --data was given, so this is a demo on generated restaurant reviews.")
        splits, references = demo_reviews.generate()
    elif not (path := downloads.locate(data, catalogue.LABELLED, notify)).is_dir():
        splits, label_columns = _read_tables({None: path}, reader, text_column, label_column)
    elif tables := (folder := Folder(path)).tables():
        splits, label_columns = _read_tables(tables, reader, text_column, label_column)
    else:
        splits = _read_folder(folder, reader)
        references = _read_references(folder, splits, reader)

    name = data or "The demo"
    _drop_blank_lines(splits, notify)
    if several := len(label_columns) > 1:
        attributes = _fill_combinations(splits, label_columns, name)
    else:
        attributes = {"style": _check_styles(splits, name)}
    styles = all_styles(attributes)
    _cut_missing_splits(splits, name, notify, spare_rare_styles=several)
    if several:
        _check_combinations(splits, attributes, name)
    train, dev, test = ({style: splits[split][style] for style in styles} for split in SPLITS)
    hashes = {
        split: content_hash([styles, *(splits[split][style] for style in styles)])
        for split in SPLITS
    }
    aliases = {"negative": "0", "positive": "1"} if data == "yelp" and styles == ("0", "1") else {}
    return LabelledCorpus(styles, train, dev, test, references, aliases, hashes, attributes)


def _read_folder(folder: Folder, reader: Reader) -> dict[str, ByStyle]:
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
            _check_style_count(len(set(map(_style_name, first)) - {""}), paths[1])
            columns = {path: reader.sentences(path) for path in paths}
            align(columns)
            texts, labels = columns.values()
            splits[split] = _group(texts, [labels], paths[1], split, reader.notify)
        return splits
    _check_style_count(len(names), folder.path)
    for split, paths in folder.splits(names).items():
        splits[split] = {}
        for style, path in zip(names, paths, strict=True):
            sentences = splits[split][style] = reader.sentences(path)
            align({path: sentences})
            if not sentences:
                raise InputError(f"{path} is empty. Put one sentence on each line.")
    return splits


def _read_references(folder: Folder, splits: dict[str, ByStyle], reader: Reader) -> References:
    files = {style: folder.references(style) for style in splits["train"]}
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


def _read_tables(
    paths: Mapping[str | None, Path],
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
        _check_style_count(math.prod(counts), path)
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
    path: Path,
    split: str,
    notify: Notify,
) -> ByStyle:
    styles: dict[tuple[str, ...], str] = {}
    groups: ByStyle = {}
    for text, label in zip(texts, zip(*label_columns, strict=True), strict=True):
        if label not in styles:
            values = [_style_name(value) for value in label]
            styles[label] = combine(values) if len(values) > 1 else values[0]
            _check_style_count(len(groups.keys() - {""} | {styles[label]} - {""}), path)
        groups.setdefault(styles[label], []).append(text)
    if unlabelled := groups.pop("", []):
        if split == "test" and any(unlabelled):
            raise InputError(
                f"{path} has no label for the test sentence {max(unlabelled)[:40]!r}. Add one."
            )
        notify(f"Dropped {len(unlabelled):,} {split} lines that have no label.")
    return groups


def _check_style_count(count: int, path: Path | str) -> None:
    if count > MAX_STYLES:
        raise InputError(
            f"{path} has more than {MAX_STYLES} different labels or combinations of labels, the "
            "limit for styles. Merge rare ones, or name the right column with --label_column."
        )


def _drop_blank_lines(splits: dict[str, ByStyle], notify: Notify) -> None:
    for split in ("train", "dev"):
        groups = splits.get(split, {})
        if blank := sum(sentences.count("") for sentences in groups.values()):
            notify(f"Dropped {blank:,} blank {split} lines.")
            _remove(groups, [""])


def _check_styles(splits: dict[str, ByStyle], name: str) -> tuple[str, ...]:
    styles = tuple(sorted(splits.get("train", {})))
    if len(styles) < 2:
        found = f"only the style {styles[0][:40]!r}" if styles else "no labelled training sentences"
        raise InputError(f"{name} has {found}. Give sentences in at least two styles.")
    _check_style_lengths(styles, name)
    if all(len(sentences) == 1 for sentences in splits["train"].values()):
        raise InputError(
            f"{name} has one sentence for each label. "
            "Add more text, or name the right column with --label_column."
        )
    for split, groups in splits.items():
        for style in sorted({*styles, *groups}):
            if style not in styles or not any(groups.get(style, [])):
                raise InputError(
                    f"{name} has no {split if style in styles else 'train'} sentences in the "
                    f"style {style[:40]!r}. Add some, or remove that style from every split."
                )
    return styles


def _check_style_lengths(styles: Sequence[str], name: str) -> None:
    if too_long := [style for style in styles if len(style.encode()) > MAX_STYLE_BYTES]:
        raise InputError(
            f"{name} has a label longer than {MAX_STYLE_BYTES} bytes: {too_long[0][:40]!r}. "
            "Shorten it, or name the right column with --label_column."
        )


def _fill_combinations(splits: dict[str, ByStyle], columns: list[str], name: str) -> Attributes:
    """Gives each split every combination of values, under the names that they keep from here."""
    found = values_of(columns, set().union(*splits.values()))
    for column, values in found.items():
        if len(values) < 2:
            raise InputError(
                f"{name} has fewer than two values under {column}. "
                "Add sentences with another, or leave it out of --label_column."
            )
    _check_style_count(math.prod(map(len, found.values())), name)
    attributes = with_distinct_values(found, name)
    renamed = dict(zip(all_styles(found), all_styles(attributes), strict=True))
    _check_style_lengths(list(renamed.values()), name)
    for split in dict.fromkeys(["train", *splits]):
        groups = splits.get(split, {})
        splits[split] = {new: groups.get(old, []) for old, new in renamed.items()}
    return attributes


def _check_combinations(splits: dict[str, ByStyle], attributes: Attributes, name: str) -> None:
    seen = values_of(list(attributes), (style for style, group in splits["train"].items() if group))
    for column, values in attributes.items():
        if unseen := sorted(set(values) - set(seen[column])):
            raise InputError(
                f"{name} has no train sentences with {unseen[0][:40]!r} under {column}. "
                "Add some, or remove that value from every split."
            )
    for split in SPLITS:
        if not any(map(any, splits[split].values())):
            raise InputError(f"{name} has too few sentences for a {split} split. Add more text.")


def _cut_missing_splits(
    splits: dict[str, ByStyle], name: str, notify: Notify, *, spare_rare_styles: bool
) -> None:
    missing = [split for split in SPLITS if split not in splits]
    if not missing:
        return
    train = splits["train"]
    given = [groups for split, groups in splits.items() if split != "train"]
    taken = {sentence for groups in given for group in groups.values() for sentence in group}
    held_out: set[str] = set()
    spared: list[str] = []
    fix = "Add more text, or correct the label if it is a slip."
    for split in missing:
        splits[split] = {style: [] for style in train}
    for style, sentences in sorted(train.items()):
        if spare_rare_styles and len(set(sentences) - taken) <= len(missing):
            spared += [style] if sentences else []
            continue
        subject = f"The style {style!r} of {name}"
        for split, positions in choose_held_out(sentences, missing, taken, subject, fix).items():
            chosen = splits[split][style] = [sentences[i] for i in positions]
            taken.update(chosen)
            held_out.update(chosen)
    _remove(train, held_out)
    emptied = [style for style, sentences in train.items() if not sentences]
    if emptied and not spare_rare_styles:
        raise InputError(f"The style {emptied[0]!r} of {name} has too few sentences. {fix}")
    if spared:
        notify(f"Too rare to be cut for {' and '.join(missing)}, or slips: {', '.join(spared)}.")
    for split in missing:
        count = sum(map(len, splits[split].values()))
        notify(f"{name} has no {split} split, so {count:,} sentences were cut from train for it.")


def _remove(groups: ByStyle, sentences: Iterable[str]) -> None:
    unwanted = set(sentences)
    for group in groups.values():
        group[:] = [sentence for sentence in group if sentence not in unwanted]
