"""Train, dev and test: their names, the choice of held-out rows, and their hashes."""

import hashlib
import random
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence

from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.spool import SpooledLines, encode
from tf_debleu.errors import InputError
from tf_debleu.text.spaces import NO_BREAK_SPACES

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {split: split for split in SPLITS} | dict.fromkeys(
    ("val", "valid", "validation"), "dev"
)

_MAX_HELD_OUT = 1000
_HELD_OUT_ONE_IN = 20
_CANDIDATES = 100_000


def choose_held_out(
    sentences: Sequence[str], splits: Sequence[str], taken: Container[str], subject: str, fix: str
) -> dict[str, list[int]]:
    """For each of `splits`, the positions of distinct sentences that are not in `taken`.

    The seed is fixed, so runs with different seeds are scored on the same sentences.
    """
    drawn = random.Random(0).sample(range(len(sentences)), min(len(sentences), _CANDIDATES))
    texts = {i: sentences[i] for i in sorted(drawn)}  # A file on disk is quick only in order.
    pool = list({texts[i]: i for i in drawn if texts[i] not in taken}.values())
    if len(pool) <= len(splits):
        raise InputError(
            f"{subject} has too few different sentences ({len(pool)}) to cut "
            f"{' and '.join(splits)} from. {fix}"
        )
    size = min(_MAX_HELD_OUT, max(1, len(pool) // _HELD_OUT_ONE_IN))
    return {split: sorted(pool[n * size : (n + 1) * size]) for n, split in enumerate(splits)}


def choose_split(found: Collection[str], wanted: str | None, subject: str) -> str:
    """The split to score: `wanted`, or else the first there is of test, dev and train."""
    for split in reversed(SPLITS) if wanted is None else [SPLIT_NAMES.get(wanted, wanted)]:
        if split in found:
            return split
    raise InputError(
        f"{subject} has no {wanted or 'test'} split. Set --split to one of: {', '.join(found)}."
    )


def report_overlap(
    train: Iterable[Hashable], held_out: Mapping[str, Sequence[Hashable]], unit: str, notify: Notify
) -> None:
    shared = set().union(*held_out.values()).intersection(train) if held_out else set()
    for split, rows in held_out.items():
        if count := sum(row in shared for row in rows):
            notify(f"{count:,} of {len(rows):,} {split} {unit} are also in train.")


def content_hash(columns: Iterable[Sequence[str]]) -> str:
    """SHA-256 of the lines. A run resumes only on the same hash, so this must never change."""
    digest = hashlib.sha256()
    for column in columns:
        digest.update(f"{len(column)}\n".encode())
        for text in column.encoded() if isinstance(column, SpooledLines) else _encoded(column):
            for space in map(str.encode, NO_BREAK_SPACES):  # These count as plain spaces.
                if space[:1] in text:  # Searching for one byte is much quicker than `replace`.
                    text = text.replace(space, b" ")
            digest.update(text)
    return digest.hexdigest()


def _encoded(lines: Sequence[str]) -> Iterator[bytes]:
    return (encode(lines[start : start + 1000]) for start in range(0, len(lines), 1000))
