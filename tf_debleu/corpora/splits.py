"""Train, dev and test: the steps that prepare them, which both kinds of corpus share."""

import hashlib
import itertools
import random
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.spool import encoded, keep
from tf_debleu.errors import InputError
from tf_debleu.text.spaces import NO_BREAK_SPACES

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {split: split for split in SPLITS}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation"), "dev")
# Joins the targets of a row that has several. `clean` leaves no tab within a text.
LIST_SEPARATOR = "\t"

_MAX_HELD_OUT = 1000
_HELD_OUT_ONE_IN = 20
_CANDIDATES = 100_000


class Splits(dict[str, dict[str, Any]]):
    """Split -> style or language -> its column of lines, as a list or `SpooledLines`.

    Each step works on groups of columns that match line for line. With `are_pairs` the source
    and the target are one group. Otherwise each style is a group by itself.
    """

    def __init__(
        self, columns: Mapping[str, dict[str, Any]], data: object, notify: Notify, are_pairs: bool
    ) -> None:
        super().__init__(columns)
        self.name = "The demo" if data is None else data if isinstance(data, str) else "The data"
        self._notify, self._are_pairs = notify, are_pairs
        self._unit = "pairs" if are_pairs else "sentences"

    def refuse(self, problem: str) -> InputError:
        return InputError(f"{self.name} {problem}")

    def drop_blanks(self) -> None:
        """Blank test lines stay, so that outputs match the test file line for line."""
        for split in ("train", "dev"):
            groups = list(self._groups(split).values()) if split in self else []
            if not self._are_pairs:  # Searching a list is much quicker than filtering it.
                groups = [group for group in groups if "" in group[0]]
            if count := sum(_keep(group, map(all, zip(*group, strict=True))) for group in groups):
                if self._are_pairs:
                    self._notify(f"Dropped {count:,} {split} pairs that have a blank side.")
                else:
                    self._notify(f"Dropped {count:,} blank {split} lines.")

    def report_overlap(self) -> None:
        given = {split: self._rows(split) for split in self if split != "train"}
        sources = {row[0] for rows in given.values() for row in rows}
        shared = set().union(*given.values())
        # To save time, the rest of a training row is read only if its source is held out.
        shared.intersection_update(
            tuple(column[row] for column in group)
            for group in (self._groups("train").values() if given else ())
            for row in itertools.compress(itertools.count(), map(sources.__contains__, group[0]))
        )
        for split, rows in given.items():
            if count := sum(row in shared for row in rows):
                self._notify(f"{count:,} of {len(rows):,} {split} {self._unit} are also in train.")

    def cut_missing(self, spare_rare: bool = False) -> dict[str, list[str]]:
        """Cuts each missing split from train. Returns each chosen source's training targets.

        Every row that shares a side with a chosen one leaves train. A style with too few
        sentences is an error or, with `spare_rare`, stays whole in train.
        """
        if not (missing := [split for split in SPLITS if split not in self]):
            return {}
        taken = {row[0] for split in self if split != "train" for row in self._rows(split)}
        for split in missing:
            self[split] = {name: [] for name in self["train"]}
        spared, wanted = [], " and ".join(missing)
        for name, group in self._groups("train").items():
            pool = _candidates(group[0], taken)
            if len(pool) > len(missing):
                size = min(_MAX_HELD_OUT, max(1, len(pool) // _HELD_OUT_ONE_IN))
                for n, split in enumerate(missing):
                    rows = sorted(pool[n * size : (n + 1) * size])
                    for chosen, column in zip(self._groups(split)[name], group, strict=True):
                        chosen += [column[row] for row in rows]
                    taken.update(self[split][name])
            elif group[0] and spare_rare:
                spared.append(name)
            elif group[0]:
                subject = self.name if self._are_pairs else f"The style {name!r} of {self.name}"
                slip = "" if self._are_pairs else ", or correct the label if it is a slip"
                raise InputError(
                    f"{subject} has too few different sentences ({len(pool)}) to cut {wanted} "
                    f"from. Add more text{slip}."
                )
        if spared:
            self._notify(f"Too rare to be cut for {wanted}, or slips: {', '.join(spared)}.")
        return self._remove_from_train(missing)

    def _remove_from_train(self, cut: list[str]) -> dict[str, list[str]]:
        rows = {split: self._rows(split) for split in cut}
        references: dict[str, list[str]] = {row[0]: [] for split in cut for row in rows[split]}
        targets = {row[-1] for split in cut for row in rows[split]}

        def stays(source: str, target: str) -> bool:
            if source in references:
                references[source].append(target)
                return False
            return target not in targets

        for group in self._groups("train").values():
            if self._are_pairs:
                _keep(group, map(stays, *group))
            else:
                group[0][:] = [sentence for sentence in group[0] if sentence not in references]
        for split in cut:
            self._notify(
                f"{self.name} has no {split} split, so {len(rows[split]):,} {self._unit} were "
                f"cut from train{'' if self._are_pairs else ' for it'}."
            )
        return references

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


def _keep(group: list[Any], wanted: Iterable[bool]) -> int:
    """Removes the unwanted rows from the columns, and returns how many there were."""
    flags = bytes(wanted)
    for column in group:
        keep(column, flags)
    return flags.count(0)


def _candidates(sentences: Sequence[str], taken: Container[str]) -> list[int]:
    """The positions of distinct sentences that are not in `taken`, shuffled.

    The seed is fixed, so runs with different seeds are scored on the same sentences.
    """
    drawn = random.Random(0).sample(range(len(sentences)), min(len(sentences), _CANDIDATES))
    texts = {i: sentences[i] for i in sorted(drawn)}  # A file on disk is quick only in order.
    return list({texts[i]: i for i in drawn if texts[i] not in taken}.values())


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
