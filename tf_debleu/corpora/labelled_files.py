"""Reads labelled sentences from folders and tables."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from tf_debleu.corpora.attributes import JOINER, combine
from tf_debleu.corpora.files import Reader, align
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.names import safe_name, style_names
from tf_debleu.corpora.references import read_references
from tf_debleu.corpora.splits import SPLITS
from tf_debleu.corpora.tables import PREVIEW_ROWS, Columns, Table, Tables, report_missing_values
from tf_debleu.errors import InputError

MAX_STYLES = 256
_TEXT_COLUMNS = {"text", "sentence", "review", "content", "comment", "tweet", "utterance"}
_LABEL_COLUMNS = {"label", "labels", "style", "sentiment", "class", "category", "polarity"}
# The label that Hugging Face gives the rows of a split whose labels are kept secret.
_HIDDEN = "-1"

ByStyle = dict[str, list[str]]
References = dict[str, list[list[str]]]


def read_folder(folder: Folder, reader: Reader) -> tuple[dict[str, ByStyle], References]:
    names = folder.names()
    if not names:
        raise folder.refuse(
            "has no training files. Name them train.<style>, such as "
            "train.formal and train.informal, or train.text with train.labels."
        )
    if {"text", "labels"} & set(names):
        if not {"text", "labels"} <= set(names):
            raise folder.refuse("has only one of train.text and train.labels. Add the other.")
        return _read_text_and_labels(folder, reader), {}
    check_style_count(len(names), folder.path)
    count = min(len(folder.references(style)) for style in names)
    files = {style: folder.references(style)[:count] for style in names}
    splits: dict[str, ByStyle] = {}
    for split, paths in folder.splits(names, itertools.chain(*files.values())).items():
        splits[split] = {}
        for style, path in zip(names, paths, strict=True):
            sentences = splits[split][style] = reader.sentences(path)
            align([(path, sentences)])
            if not sentences:
                raise InputError(f"{path} is empty. Put one sentence on each line.")
    references: References = {}
    for style, sentences in splits.get("test", {}).items():
        for path in files[style]:
            rewrites = read_references(path, sentences, reader, names)
            align([(path, rewrites), (f"test.{style}", sentences)])
            references.setdefault(style, []).append(rewrites)
    return splits, references


def _read_text_and_labels(folder: Folder, reader: Reader) -> dict[str, ByStyle]:
    splits = {}
    for split, paths in folder.splits(["text", "labels"]).items():
        # Check the first labels now, to refuse a wrong file before a long read.
        first = itertools.islice(reader.quiet().lines(paths[1]), PREVIEW_ROWS)
        check_style_count(_count_styles(first), paths[1])
        columns = {path: reader.sentences(path) for path in paths}
        align(list(columns.items()))
        report_missing_values([columns[paths[1]]], paths[1], reader.notify)
        splits[split] = list(columns.values())
    return _group(splits, folder.path, reader)


def read_tables(
    tables: Tables, reader: Reader, text_column: str | None, label_column: str | None
) -> tuple[dict[str, ByStyle], list[str]]:
    """Split -> style -> sentences, and the names of the label columns."""
    listed = [name for name in (label_column or "").split(",") if name.strip()]
    given = {safe_name(name) for name in (label_column, *listed) if name}
    texts = {safe_name(text_column)} if text_column else _TEXT_COLUMNS - given
    labels = given or _LABEL_COLUMNS - texts
    splits: Columns = {}
    chosen: list[str] = []
    for split, path in tables:
        table = Table(path, reader, expected=texts | labels)
        if not table.has_header and not text_column and len(table.columns) == 2:
            # The text is the column whose distinct values have the most characters in all.
            text = max(table.columns, key=lambda name: sum(map(len, table.first_values(name))))
        else:
            text = _choose_column(table, "text", texts, text_column)
        if label_column:
            # "a,b" means one column if the first table has a column of that name, else two.
            if not listed or (not chosen and safe_name(label_column) in table.columns):
                listed = [label_column]
            chosen = [_choose_column(table, "label", {safe_name(n)}, n) for n in listed]
        else:
            # If there is just one column beside the text, it is the label, whatever its name.
            others = set(table.columns) - {text}
            chosen = [_choose_column(table, "label", others if len(others) == 1 else labels, None)]
        if len({text, *chosen}) <= len(chosen):
            raise InputError(
                "--text_column and --label_column name the same column twice. Name each once."
            )
        if not table.has_header:
            reader.notify(f"{path} has no header. Column {text} is read as the text.")
        check_style_count(math.prod(_count_styles(table.first_values(n)) for n in chosen), path)
        table.read([text, *chosen], split, splits)
    return _group(splits, " and ".join(str(path) for _, path in tables[:3]), reader), chosen


def _choose_column(table: Table, role: str, names: set[str], given: str | None) -> str:
    found = set(filter(None, map(table.find, sorted(names))))
    if len(found) != 1:
        cause = f"no column {given!r}" if given else f"no clear {role} column"
        listed = ", ".join(name[:40] for name in table.columns[:30])
        where = "its header has" if table.has_header else "there are"
        raise InputError(
            f"{table.path} has {cause}; {where}: {listed}.{table.hint} "
            f"Choose one with --{role}_column."
        )
    return found.pop()


def _count_styles(labels: Iterable[str]) -> int:
    return len(set(style_names(labels).values()) - {""})


def _group(
    splits: Mapping[str, Sequence[Iterable[str]]], path: object, reader: Reader
) -> dict[str, ByStyle]:
    """Groups texts by style. For each split, `splits` has the texts and then the label columns."""
    by_attribute = zip(*(columns[1:] for columns in splits.values()), strict=True)
    spellings = [style_names(itertools.chain(*columns)) for columns in by_attribute]
    grouped: dict[str, ByStyle] = {}
    for split in filter(splits.__contains__, SPLITS):
        texts, *labels = splits[split]
        values = [map(names.__getitem__, labels[n]) for n, names in enumerate(spellings)]
        styles = map(functools.cache(combine), zip(*values, strict=True))
        groups = collections.defaultdict(list)
        for text, style in zip(texts, styles if len(values) > 1 else values[0], strict=True):
            groups[style].append(text)
        unlabelled = groups.pop("", [])
        if split != "train" and "train" in grouped:
            for style in list(groups):
                if set(style.split(JOINER)) == {_HIDDEN} and style not in grouped["train"]:
                    unlabelled += groups.pop(style)
        reader.left_out["without a label"] += len(unlabelled)
        if unlabelled and not groups and split != "train" and "train" in grouped:
            reader.notify(
                f"Dropped the {split} split, whose {len(unlabelled):,} lines have no label."
            )
            continue
        if split == "test" and any(unlabelled):
            raise InputError(
                f"{path} has no label for the test sentence {max(unlabelled)[:40]!r}. Add one."
            )
        if unlabelled:
            reader.notify(f"Dropped {len(unlabelled):,} {split} lines that have no label.")
        check_style_count(len(groups), path)
        grouped[split] = dict(groups)
    return grouped


def check_style_count(count: int, path: object) -> None:
    if count > MAX_STYLES:
        raise InputError(
            f"{path} has more than {MAX_STYLES} different labels or combinations of labels, the "
            "limit for styles. Merge rare ones, or name the right column with --label_column."
        )
