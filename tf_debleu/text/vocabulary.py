"""Choosing a vocabulary from text, and looking tokens up in it."""

import bisect
import collections
import heapq
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf
from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as wordpiece

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import CUT, WORD_START, split_at_cuts, valid_text
from tf_debleu.text.rows import joined
from tf_debleu.text.spaces import NO_BREAK_SPACES
from tf_debleu.text.tokenizer import Tokenizer

# A vocabulary that is learned here begins with these. A pretrained model's has its own.
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
LEARNED_IDS = SpecialIds(pad=0, start=1, end=2, unknown=3)
PAD_ID, BOS_ID, EOS_ID, UNK_ID = LEARNED_IDS

_MAX_CHARACTERS = 6000
# WordPiece learning takes time in proportion to the different words, so it gets at most these.
_LEARNING_WORDS = 25_000
_LEARNING_WORDS_PER_PIECE = 4
_FULL_ENOUGH = 0.95
# Closing punctuation and Han characters are units of their own, or "cat" and "cat." would be two
# words, and a Chinese sentence one.
_CLOSING = '.,!?:)"“”»।،؟۔'
_UNIT = re.compile(rf"[{_CLOSING}\u3000-\u9fff]|\S*?[^\s{_CLOSING}](?=[{_CLOSING}]*(?:\s|$))|\S")
_HAN = re.compile(r"([\u3000-\u9fff])")
# The learner skips a word of over 50 characters, and a clause of Thai has no space in it.
_LONG_CLAUSE = re.compile(r"[\u0e00-\u109f\u1780-\u17ff]{24}")
# Indic letters with a dot, which keyboards send as one character and Unicode's normal form parts.
_DOTTED = "".join(c for c in map(chr, range(0x900, 0xB80)) if unicodedata.normalize("NFC", c) != c)
# Those, a letter with its accents, or a Korean syllable in its parts, as macOS may send them.
_UNUSUAL_FORM = (
    rf"[{_DOTTED}]|\PM\pM+|[\x{{1100}}-\x{{1112}}][\x{{1161}}-\x{{1175}}][\x{{11a8}}-\x{{11c2}}]?"
)


def count_stretches(lines: Iterable[str]) -> collections.Counter[str]:
    """How often each stretch of text between two spaces occurs."""
    return collections.Counter(itertools.chain.from_iterable(line.split(" ") for line in lines))


def most_frequent(counts: Mapping[str, int], size: int, min_count: int) -> list[str]:
    """The special tokens, then the commonest words: at most `size` entries in all."""
    words = [w for w, count in counts.items() if count >= min_count and w not in SPECIAL_TOKENS]
    return [*SPECIAL_TOKENS, *sorted(words, key=lambda word: (-counts[word], word))][:size]


def learn_pieces(lines: Iterable[str], size: int, *, subwords: bool) -> list[str]:
    """About `size` tokens: subwords or whole words, and every character to spell the rest with.

    A piece that begins a word starts with `WORD_START`.
    """
    counts: collections.Counter[str] = collections.Counter()
    stretches = count_stretches(lines)
    for stretch, count in stretches.items():
        for chunk in stretch.replace(WORD_START, " ").split():
            for unit in _UNIT.findall(_LONG_CLAUSE.sub(r"\g<0> ", _HAN.sub(r" \1 ", chunk))):
                counts[unit] += count
    if subwords:
        sample = _thinned(counts, max(_LEARNING_WORDS, _LEARNING_WORDS_PER_PIECE * size))
        learned = _word_pieces(sample, size - len(SPECIAL_TOKENS))
        pieces = [p[1:] if p.startswith(CUT) else WORD_START + p for p in learned]
    else:
        pieces = [WORD_START + w for w in most_frequent(counts, size, 1)[len(SPECIAL_TOKENS) :]]
    characters = sorted(set("".join(counts)))
    spaces = [space for space in NO_BREAK_SPACES if any(space in text for text in stretches)]
    spelling = dict.fromkeys([*SPECIAL_TOKENS, WORD_START, *characters, *spaces])
    # Characters give way to no piece, but very many of them leave the pieces half of the room.
    room = max(size - len(spelling), size // 2)
    return [*spelling, *[piece for piece in pieces if piece not in spelling][:room]]


def _word_pieces(counts: dict[str, int], size: int) -> list[str]:
    """Pieces, the most useful first, at a count threshold that gives about `size` or more.

    Each threshold tried takes seconds, and the library's bisection would try seven.
    """
    # Starting a little low makes a second try rare.
    threshold = min(heapq.nlargest(max(1, size * 4 // 5), counts.values()))
    while True:
        threshold = max(2, threshold)
        pieces = wordpiece.learn(
            counts,
            size,
            reserved_tokens=[],
            upper_thresh=threshold,
            lower_thresh=threshold,
            max_unique_chars=_MAX_CHARACTERS,
            joiner=CUT,
        )
        if len(pieces) >= _FULL_ENOUGH * size or threshold == 2:
            break
        threshold = int(threshold * (len(pieces) / size) ** 2)
    # The library leads with every character as a word's start, and thousands would fill the room.
    initials: collections.Counter[str] = collections.Counter()
    for word, count in counts.items():
        initials[word[0]] += count
    alphabet = [piece for piece in pieces if len(piece) == 1]
    kept = heapq.nlargest(size // 4, alphabet, key=initials.__getitem__)
    return [*sorted(kept), *(piece for piece in pieces if len(piece) > 1)]


def _thinned(counts: dict[str, int], limit: int) -> dict[str, int]:
    """At most `limit` words, in which any run of letters is about as frequent as in `counts`.

    Common words stay as they are. Of the rare ones an even sample stays, and counts for them all.
    """
    times = np.fromiter(counts.values(), np.int64)
    if len(times) <= limit:
        return counts
    # With a step of s, a word seen n < s times has the chance n / s to stay, and then counts s.
    steps = range(1, times.sum() + 1)
    step = steps[bisect.bisect(steps, False, key=lambda s: np.minimum(times, s).sum() <= limit * s)]
    stays = np.diff(np.cumsum(np.minimum(times, step)) // step, prepend=0)
    return {word: max(counts[word], step) for word in itertools.compress(counts, stays)}


def _table(keys: Sequence[str], values: tf.Tensor, default: int | str) -> tf.lookup.StaticHashTable:
    entries = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), values)
    return tf.lookup.StaticHashTable(entries, default)


class Vocabulary(tf.Module):
    """Tokens and their ids, inside the graph."""

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__()
        self.size = len(tokens)
        self._tokens = tf.constant(tokens)
        first = len(SPECIAL_TOKENS)
        # The special tokens stay out of the table: "</s>" in a user's text is just text. The
        # placeholder keeps the table from being empty, and no token can equal it.
        self._ids = _table([*tokens[first:], CUT], tf.range(first, self.size + 1), UNK_ID)
        letters = {c for token in tokens for c in token + token.upper()} | {"İ"}
        composed = {unicodedata.normalize("NFD", c): c for c in sorted(letters)}
        composed |= {c: unicodedata.normalize("NFC", c) for c in _DOTTED if c not in letters}
        self._composed = _table(list(composed), tf.constant(list(composed.values())), "")

    def ids(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._ids.lookup, tokens)

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._tokens, ids)

    def normalize(self, text: tf.Tensor) -> tf.Tensor:
        """Makes lines `[B]` valid UTF-8, and composes the accents that the vocabulary knows.

        Files are normalised as they are read; this is for text sent straight to an export.
        """
        text = tf.strings.regex_replace(valid_text(text), _UNUSUAL_FORM, rf"{CUT}\0{CUT}")
        parts = split_at_cuts(text)
        composed = self._composed.lookup(parts.values)
        parts = parts.with_values(tf.where(tf.equal(composed, ""), parts.values, composed))
        return joined(parts)


class LearnedTokenizer(Tokenizer):
    """The tokenizer of a built-in model. It needs no op beyond TensorFlow's own."""

    special = LEARNED_IDS
    words_stand_alone = True

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(tokens)

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        return self.vocabulary.tokens(ids)
