"""Train, dev and test: the steps that prepare them, which both kinds of corpus share."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tf_debleu.config.data_rules import DataRule
from tf_debleu.corpora import moses
from tf_debleu.corpora.cutting import NO_HASHES, among, by_hash, by_position, line_hashes
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.spool import encoded, has_blanks, keep
from tf_debleu.errors import InputError
from tf_debleu.text.spaces import NO_BREAK_SPACES

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {split: split for split in SPLITS}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation"), "dev")
# Joins the targets of a row that has several. `clean` leaves no tab within a text.
LIST_SEPARATOR = "\t"


class Splits(dict[str, dict[str, Any]]):
    """Split -> style or language -> its column of lines, as a list or `SpooledLines`.

    Each step works on groups of columns that match line for line. With `are_pairs` the source
    and the target are one group. Otherwise each style is a group by itself.

    Attributes:
        notes: sentences for the report, on where the rows went and on any overlap.
        cut: the splits that were cut from train.
    """

    def __init__(
        self, columns: Mapping[str, dict[str, Any]], data: object, reader: Reader, are_pairs: bool
    ) -> None:
        super().__init__(columns)
        self.name = "The demo" if data is None else data if isinstance(data, str) else "The data"
        self.notes: list[str] = []
        self.cut: list[str] = []
        self._notify, self._rules, self._left_out = reader.notify, reader.rules, reader.left_out
        self._are_pairs, self._unit = are_pairs, "pairs" if are_pairs else "sentences"
        self._total = sum(map(self._size, self)) + self._left_out.total()
        self._hashes: dict[str, np.ndarray] = {}

    def refuse(self, problem: str) -> InputError:
        return InputError(f"{self.name} {problem}")

    def undo_escapes(self, references: Sequence[Any]) -> bool:
        """Whether this is Moses's text, and its escapes were undone, in `references` too."""
        columns = [column for split in self.values() for column in split.values()]
        if DataRule.MOSES_ESCAPES in self._rules and moses.undo_escapes([*columns, *references]):
            self._note("The text had Moses's escapes, such as &apos;, which were undone.")
            return True
        return False

    def drop_blanks(self) -> None:
        """Blank test lines stay, so that outputs match the test file line for line."""
        for split in ("train", "dev"):
            groups = self._groups(split).values() if split in self else ()
            gapped = [group for group in groups if any(map(has_blanks, group))]
            if count := sum(_keep(group, map(all, zip(*group, strict=True))) for group in gapped):
                self._left_out["with a blank side" if self._are_pairs else "blank"] += count
                if self._are_pairs:
                    self._notify(f"Dropped {count:,} {split} pairs that have a blank side.")
                else:
                    self._notify(f"Dropped {count:,} blank {split} lines.")

    def drop_seen_tests(self, seen: np.ndarray, references: Sequence[Any]) -> None:
        """Drops the given test pairs whose sources an earlier run has `seen`.

        Those that train has too are an overlap within this data, which is only counted. So runs
        on the same data keep the same test set.
        """
        if "test" not in self or not len(seen):
            return
        ((name, group),) = self._groups("test").items()
        hashes = line_hashes(group[0])
        is_leaked = among(hashes, seen) & ~among(hashes, self._train_hashes(name))
        if is_leaked.all():
            raise self.refuse("has only test sources that --init_from trained on. Add new ones.")
        if count := _keep([*group, *references], ~is_leaked):
            self._left_out["of test whose source --init_from trained on"] += count

    def report_overlap(self) -> None:
        given = {split: self._rows(split) for split in SPLITS[1:] if split in self}
        held_out = line_hashes([row[0] for rows in given.values() for row in rows])
        # To save time, the rest of a training row is read only if its source is held out.
        in_train = {
            tuple(column[row] for column in group)
            for name, group in (self._groups("train").items() if given else ())
            for row in np.flatnonzero(among(self._train_hashes(name), held_out)).tolist()
        }
        overlaps = [(split, "train", in_train) for split in given]
        overlaps += [("test", "dev", set(given["dev"]))] if len(given) == 2 else []
        for split, other, its_rows in overlaps:
            rows, its_sources = given[split], {row[0] for row in its_rows}
            whole, by_source = (
                sum(r in its_rows for r in rows),
                sum(r[0] in its_sources for r in rows),
            )
            if whole:
                self._note(f"{whole:,} of {len(rows):,} {split} {self._unit} are also in {other}.")
            if by_source > whole:
                self._note(f"{by_source:,} of {len(rows):,} {split} sources are also in {other}.")

    def cut_missing(
        self, seen: np.ndarray = NO_HASHES, spare_rare: bool = False
    ) -> dict[str, list[str]]:
        """Cuts each missing split from train. Returns each chosen source's training targets.

        Every row with a chosen source leaves train. No test row has a source that is in `seen`.
        A style with too few sentences is an error or, with `spare_rare`, stays whole in train.
        """
        if not (missing := [split for split in SPLITS if split not in self]):
            return {}
        taken = {row[0] for split in self if split != "train" for row in self._rows(split)}
        for split in missing:
            self[split] = {name: [] for name in self["train"]}
        spared, wanted = [], " and ".join(missing)
        for name, group in self._groups("train").items():
            if DataRule.HASHED_SPLITS in self._rules:
                count, rows = by_hash(
                    self._train_hashes(name), missing, line_hashes([*taken]), seen
                )
            else:
                count, rows = by_position(group[0], missing, taken)
            if count > len(missing):
                if not all(rows[split] for split in missing):
                    raise self.refuse(
                        "has no source to test on that --init_from did not train on. Add new "
                        "pairs, or give all of that run's data."
                    )
                for split in missing:
                    for chosen, column in zip(self._groups(split)[name], group, strict=True):
                        chosen += [column[row] for row in sorted(rows[split])]
                    taken.update(self[split][name])
            elif group[0] and spare_rare:
                spared.append(name)
            elif group[0]:
                subject = self.name if self._are_pairs else f"The style {name!r} of {self.name}"
                slip = "" if self._are_pairs else ", or correct the label if it is a slip"
                raise InputError(
                    f"{subject} has too few different sentences ({count}) to cut {wanted} "
                    f"from. Add more text{slip}."
                )
        if spared:
            self._notify(f"Too rare to be cut for {wanted}, or slips: {', '.join(spared)}.")
        return self._remove_from_train(missing)

    def report_seen_dev(self, seen: np.ndarray) -> None:
        (group,) = self._groups("dev").values()
        if count := among(line_hashes(group[0]), seen).sum():
            self._note(f"--init_from trained on {count:,} of {len(group[0]):,} dev sources.")

    def report_counts(self) -> None:
        """Says where every row went. It is printed only if some were cut or left out."""
        train, dev, test = map(self._size, SPLITS)
        note = (
            f"Of {self._total:,} {self._unit}, {train:,} are in train, {dev:,} in dev and "
            f"{test:,} in test. {self.left_out()}"
        ).strip()
        self.notes.insert(0, note)
        if self.cut or self._left_out.total():
            self._notify(note)

    def left_out(self) -> str:
        counts = [f"{count:,} {reason}" for reason, count in self._left_out.items() if count]
        return f"Left out: {'; '.join(counts)}." if counts else ""

    def _remove_from_train(self, cut: list[str]) -> dict[str, list[str]]:
        rows = [row for split in cut for row in self._rows(split)]
        sources, targets = (line_hashes([row[side] for row in rows]) for side in (0, -1))
        references: dict[str, list[str]] = {row[0]: [] for row in rows}
        repeats = "that repeat a held-out " + ("source" if self._are_pairs else "sentence")
        self._left_out[repeats] -= len(rows)
        for name, group in self._groups("train").items():
            leaves = among(self._train_hashes(name), sources)
            self._left_out[repeats] += int(leaves.sum())
            for row in np.flatnonzero(leaves).tolist():
                references[group[0][row]].append(group[-1][row])
            if self._are_pairs and DataRule.HASHED_SPLITS not in self._rules:
                shares = among(line_hashes(group[1]), targets) & ~leaves
                self._left_out["that share a held-out target"] += int(shares.sum())
                leaves |= shares
            _keep(group, ~leaves)
        self._hashes, self.cut = {}, cut
        for split in cut:
            self._notify(
                f"{self.name} has no {split} split, so {self._size(split):,} {self._unit} were "
                f"cut from train{'' if self._are_pairs else ' for it'}."
            )
        return references

    def _note(self, sentence: str) -> None:
        self.notes.append(sentence)
        self._notify(sentence)

    def _train_hashes(self, name: str) -> np.ndarray:
        """Of a group's first column. Ask only once blank rows have been dropped."""
        if name not in self._hashes:
            self._hashes[name] = line_hashes(self["train"][name])
        return self._hashes[name]

    def _size(self, split: str) -> int:
        return sum(len(group[0]) for group in self._groups(split).values())

    def _groups(self, split: str) -> dict[str, list[Any]]:
        """Each group of columns, under the name of its first."""
        columns = self[split]
        if self._are_pairs:
            return {next(iter(columns)): list(columns.values())}
        return {style: [columns[style]] for style in sorted(columns)}

    def _rows(self, split: str) -> list[tuple[str, ...]]:
        groups = self._groups(split).values()
        return [row for group in groups for row in zip(*map(first_texts, group), strict=True)]


def first_texts(column: Iterable[str]) -> list[str]:
    """Keeps the first text of each row that has several."""
    return [listed.partition(LIST_SEPARATOR)[0] for listed in column]


def _keep(group: list[Any], wanted: Iterable[bool] | np.ndarray) -> int:
    """Removes the unwanted rows from the columns, and returns how many there were."""
    flags = bytes(wanted)
    for column in group:
        keep(column, flags)
    return flags.count(0)


def choose_split(found: Collection[str], wanted: str | None, subject: str) -> str:
    """The split to score: `wanted`, or else the first there is of test, dev and train."""
    for split in reversed(SPLITS) if wanted is None else [SPLIT_NAMES.get(wanted, wanted)]:
        if split in found:
            return split
    raise InputError(
        f"{subject} has no {wanted or 'test'} split. Set --split to one of: {', '.join(found)}."
    )


def content_hash(columns: Iterable[Sequence[str]]) -> str:
    """SHA-256 of the lines. A run resumes only on the same hash, so this must never change."""
    digest = hashlib.sha256()
    for column in columns:
        digest.update(f"{len(column)}\n".encode())
        for text in encoded(column):
            for space in map(str.encode, NO_BREAK_SPACES):  # These count as plain spaces.
                if space[:1] in text:  # Searching for one byte is much quicker than `replace`.
                    text = text.replace(space, b" ")
            digest.update(text)
    return digest.hexdigest()
