"""Loads a labelled corpus: sentences with their styles, for style transfer."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tf_debleu.corpora import demo_reviews, downloads
from tf_debleu.corpora.attributes import Attributes, all_styles, values_of, with_distinct_values
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.labelled_files import (
    ByStyle,
    References,
    check_style_count,
    read_folder,
    read_tables,
)
from tf_debleu.corpora.locate import describe, locate
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.splits import (
    SPLITS,
    choose_held_out,
    choose_split,
    content_hash,
    report_overlap,
)
from tf_debleu.errors import InputError

# Output files are named after two styles, and a file name may have 255 bytes.
MAX_STYLE_BYTES = 100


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

    def held_out(self, split: str) -> "Sentences":
        training_lines = [line for style in self.styles for line in self.train[style]]
        references = self.references if split == "test" else {}
        return Sentences(split, getattr(self, split), references, training_lines)


def load_labelled(
    data: str | MemoryData | None,
    *,
    encoding: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    notify: Notify = print,
) -> LabelledCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table.

    `label_column` may list several of a table's columns, with commas between them.
    """
    name = describe(data)
    splits, references, label_columns = _read(
        data, Reader(encoding, notify), text_column, label_column
    )
    _drop_blank_lines(splits, notify)
    if several := len(label_columns) > 1:
        attributes = _fill_combinations(splits, label_columns, name)
    else:
        attributes = {"style": _check_styles(splits, name)}
    styles = all_styles(attributes)
    given = {s: [*itertools.chain(*splits[s].values())] for s in splits if s != "train"}
    report_overlap(itertools.chain(*splits["train"].values()), given, "sentences", notify)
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


class Sentences(NamedTuple):
    """One split to score, its human rewrites, and the training text if that is another split."""

    split: str
    lines: ByStyle
    references: References
    training_lines: list[str]


def load_sentences(
    data: str | MemoryData,
    split: str | None,
    reader: Reader,
    text_column: str | None,
    label_column: str | None,
) -> Sentences:
    """One split, for scoring. The other splits may be missing."""
    name = describe(data)
    splits, references, _ = _read(data, reader, text_column, label_column)
    split = choose_split(splits, split, name)
    lines = splits.pop(split)
    if not any(map(any, lines.values())):
        raise InputError(f"{name} has no labelled sentence to score. Add some.")
    train = splits.get("train", {})
    training_lines = [line for style in sorted(train) for line in train[style] if line]
    return Sentences(split, lines, references if split == "test" else {}, training_lines)


def _read(
    data: str | MemoryData | None, reader: Reader, text_column: str | None, label_column: str | None
) -> tuple[dict[str, ByStyle], References, list[str]]:
    """Split -> style -> sentences, the test set's rewrites, and a table's label columns."""
    if data is None:
        reader.notify("No --data was given, so this is a demo on generated restaurant reviews.")
        return *demo_reviews.generate(), []
    if isinstance(found := locate(data, downloads.LABELLED, reader), Folder):
        return *read_folder(found, reader), []
    splits, label_columns = read_tables(found, reader, text_column, label_column)
    return splits, {}, label_columns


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
    """Gives each split an entry for every combination of values, under its final name."""
    found = values_of(columns, set().union(*splits.values()))
    for column, values in found.items():
        if len(values) < 2:
            raise InputError(
                f"{name} has fewer than two values under {column}. "
                "Add sentences with another, or leave it out of --label_column."
            )
    check_style_count(math.prod(map(len, found.values())), name)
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
    """Moves sentences of each style from train to each missing split.

    A style with too few is an error or, with `spare_rare_styles`, stays whole in train.
    """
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
