"""The embeddings that a pretrained model's new tokens start from."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from tf_debleu.text.growth import is_capital_of_known
from tf_debleu.text.patterns import WORD_START

_SAMPLED_ROWS = 4096
# Without it, tokens that take after the same ones would have equal logits.
_NOISE = 0.1
# So few pieces say little about a letter, and their mean is halved.
_FEW_PIECES = 3


def first_rows(table: np.ndarray, tokens: Sequence[str], ids: Mapping[str, int]) -> np.ndarray:
    """A row for each of `tokens`, made from those of `table` `[V, E]` that `ids` name.

    A model that lacks Ö learned to write `<unk>` in its place, where it also finds "öffnen" and
    "öl" likely. So a capital takes after `<unk>`, and after the pieces that begin with its small
    letter: t5-small then writes "Österreich" and "Ärzte" with no training. Any other token starts
    only halfway to its nearest, as from č to c, so that it is not written before it is learned.
    """
    mean, spread = _sample(table).mean(axis=0), typical_size(table)
    beginning_with: dict[str, list[int]] = {}  # by a first letter, and by one that begins a word
    for piece, i in ids.items():
        for start in {piece.lstrip(WORD_START)[:1], piece[: 1 + piece.startswith(WORD_START)]}:
            beginning_with.setdefault(start, []).append(i)

    def typical(start: str) -> np.ndarray:
        rows = table[beginning_with.get(start, [])] - mean
        return rows.sum(axis=0) / (len(rows) + _FEW_PIECES)

    def row(token: str) -> np.ndarray:
        unknown = table[ids["<unk>"]] - mean
        if is_capital_of_known(token, ids):
            small = token.lower()
            return 0.6 * unknown + 1.3 * (typical(small) + typical(WORD_START + small))
        nearest = unicodedata.normalize("NFKD", token.lstrip(WORD_START))[:1]
        noise = np.random.default_rng([*token.encode()]).normal(0, _NOISE * spread, len(mean))
        return noise + (0.5 * (table[ids[nearest]] - mean) if nearest in ids else 0.4 * unknown)

    return mean + np.stack([*map(row, tokens)]).astype(np.float32)


def typical_size(table: np.ndarray) -> float:
    return float(_sample(table).std(axis=0).mean())


def _sample(table: np.ndarray) -> np.ndarray:
    return table[:: -(-len(table) // _SAMPLED_ROWS)]
