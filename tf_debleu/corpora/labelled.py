"""Loads a labelled corpus: sentences with their styles, for style transfer."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tf_debleu.config.data_rules import ALL_RULES, DataRule
from tf_debleu.corpora import demo_reviews, downloads, labelled_files
from tf_debleu.corpora.attributes import Attributes, all_styles, values_of, with_distinct_values
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.folders import Folder, locate
from tf_debleu.corpora.labelled_files import ByStyle, References, check_style_count
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.splits import SPLITS, Splits, choose_split, content_hash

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
        notes: sentences on where the rows went, and on any overlap of the splits.
        was_escaped: whether the files had Moses's escapes, which were undone.
    """

    styles: tuple[str, ...]
    train: ByStyle
    dev: ByStyle
    test: ByStyle
    references: References
    aliases: dict[str, str]
    hashes: dict[str, str]
    attributes: Attributes
    notes: Sequence[str] = dataclasses.field(compare=False)
    was_escaped: bool = dataclasses.field(compare=False)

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
    rules: Collection[DataRule] = ALL_RULES,
) -> LabelledCorpus:
    """Loads `--data`: None for the demo, the name of a data set, a folder or a table.

    `label_column` may list several of a table's columns, with commas between them.
    """
    reader = Reader(encoding, notify, rules)
    splits, references, label_columns = _read(data, reader, text_column, label_column)
    was_escaped = _undo_escapes(splits, references)
    splits.drop_blanks()
    several = len(label_columns) > 1
    attributes = _fill_styles(splits, label_columns if several else ["style"])
    if not several and max(map(len, splits["train"].values())) == 1:
        raise splits.refuse(
            "has one sentence for each label. "
            "Add more text, or name the right column with --label_column."
        )
    _check_coverage(splits, attributes)
    splits.report_overlap()
    splits.cut_missing(spare_rare=several)
    _check_coverage(splits, attributes)  # Cutting may take a style's last training sentences.
    splits.report_counts()
    styles = all_styles(attributes)
    train, dev, test = (splits[split] for split in SPLITS)
    hashes = {split: content_hash([styles, *splits[split].values()]) for split in SPLITS}
    aliases = {"negative": "0", "positive": "1"} if data == "yelp" and styles == ("0", "1") else {}
    return LabelledCorpus(
        styles, train, dev, test, references, aliases, hashes, attributes, splits.notes, was_escaped
    )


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
    splits, references, _ = _read(data, reader, text_column, label_column)
    _undo_escapes(splits, references)
    split = choose_split(splits, split, splits.name)
    lines = splits.pop(split)
    if not any(map(any, lines.values())):
        raise splits.refuse("has no labelled sentence to score. Add some.")
    train = splits.get("train", {})
    training_lines = [line for style in sorted(train) for line in train[style] if line]
    return Sentences(split, lines, references if split == "test" else {}, training_lines)


def _read(
    data: str | MemoryData | None, reader: Reader, text_column: str | None, label_column: str | None
) -> tuple[Splits, References, list[str]]:
    """The splits, the test set's rewrites, and a table's label columns."""
    references: References = {}
    label_columns: list[str] = []
    if data is None:
        reader.notify("No --data was given, so this is a demo on generated restaurant reviews.")
        splits, references = demo_reviews.generate()
    elif isinstance(found := locate(data, downloads.LABELLED, reader), Folder):
        splits, references = labelled_files.read_folder(found, reader)
    else:
        splits, label_columns = labelled_files.read_tables(found, reader, text_column, label_column)
    return Splits(splits, data, reader, are_pairs=False), references, label_columns


def _undo_escapes(splits: Splits, references: References) -> bool:
    return splits.undo_escapes([lines for files in references.values() for lines in files])


def _fill_styles(splits: Splits, names: list[str]) -> Attributes:
    """Gives each split every combination of values, in order, under its final name."""
    if not splits.get("train"):
        raise splits.refuse("has no labelled training sentences. Add some in two styles or more.")
    found = values_of(names, set().union(*splits.values()))
    for name, values in found.items():
        if len(values) < 2:
            raise splits.refuse(
                f"has only the {name} {values[0][:40]!r}. "
                "Add sentences with another, or change --label_column."
            )
    check_style_count(math.prod(map(len, found.values())), splits.name)
    attributes = with_distinct_values(found, splits.name)
    renamed = dict(zip(all_styles(found), all_styles(attributes), strict=True))
    if too_long := [style for style in renamed.values() if len(style.encode()) > MAX_STYLE_BYTES]:
        raise splits.refuse(
            f"has a label longer than {MAX_STYLE_BYTES} bytes: {too_long[0][:40]!r}. "
            "Shorten it, or name the right column with --label_column."
        )
    for split, groups in splits.items():
        splits[split] = {new: groups.get(old, []) for old, new in renamed.items()}
    return attributes


def _check_coverage(splits: Splits, attributes: Attributes) -> None:
    """Every value needs sentences in train and, if there is one attribute, in dev and test too."""
    for split in filter(splits.__contains__, SPLITS):
        styles = [style for style, sentences in splits[split].items() if any(sentences)]
        for name, values in values_of(list(attributes), styles).items():
            unseen = sorted(set(attributes[name]) - set(values))
            if unseen and (split == "train" or len(attributes) == 1):
                raise splits.refuse(
                    f"has no {split} sentences in the {name} {unseen[0][:40]!r}. "
                    f"Add some, or remove that {name} from every split."
                )
        if not styles:
            raise splits.refuse(f"has too few sentences for a {split} split. Add more text.")
