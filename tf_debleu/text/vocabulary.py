"""Learning a vocabulary from a corpus, and the base class of the tokenizers that use one."""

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
from tf_debleu.text.tokenizer import Tokenizer, Vocabulary, lookup_table
from tf_debleu.text.unspaced import CLUSTERED_RUN, unspaced_pieces, without_unspaced

# A learned vocabulary begins with these. A pretrained model's has its own.
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
LEARNED_IDS = SpecialIds(pad=0, start=1, end=2, unknown=3)
PAD_ID, BOS_ID, EOS_ID, UNK_ID = LEARNED_IDS

_MAX_CHARACTERS = 6000
# WordPiece learning takes time in proportion to the distinct words, so it gets a sample.
_LEARNING_WORDS = 25_000
_LEARNING_WORDS_PER_PIECE = 4
_FULL_ENOUGH = 0.95
# Closing punctuation and Han characters are units of their own, or "cat" and "cat." would be two
# words, and a Chinese sentence one.
_CLOSING = '.,!?:)"“”»।،؟۔'
_UNIT = re.compile(rf"[{_CLOSING}\u3000-\u9fff]|\S*?[^\s{_CLOSING}](?=[{_CLOSING}]*(?:\s|$))|\S")
_HAN = re.compile(r"([\u3000-\u9fff])")
# Indic letters with a dot (nukta). Keyboards send one character, which NFC splits in two.
_DOTTED = "".join(c for c in map(chr, range(0x900, 0xB80)) if unicodedata.normalize("NFC", c) != c)
# What NFC may change: a dotted letter, a letter plus combining accents, or decomposed Korean.
_NOT_NFC = (
    rf"[{_DOTTED}]|\PM\pM+|[\x{{1100}}-\x{{1112}}][\x{{1161}}-\x{{1175}}][\x{{11a8}}-\x{{11c2}}]?"
)


def count_chunks(lines: Iterable[str]) -> collections.Counter[str]:
    """How often each chunk, the text between two spaces, occurs."""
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
    chunks = count_chunks(lines)
    for chunk, count in chunks.items():
        for word in chunk.replace(WORD_START, " ").split():
            for unit in _UNIT.findall(_HAN.sub(r" \1 ", word)):
                counts[unit] += count
    characters = sorted(set("".join(counts)))
    unspaced: list[str] = []
    if CLUSTERED_RUN.search("".join(characters)):
        unspaced, counts = unspaced_pieces(counts), without_unspaced(counts)
    if subwords and counts:
        sample = _thinned(counts, max(_LEARNING_WORDS, _LEARNING_WORDS_PER_PIECE * size))
        learned = _word_pieces(sample, size - len(SPECIAL_TOKENS))
        pieces = [p[1:] if p.startswith(CUT) else WORD_START + p for p in learned]
    else:
        pieces = [WORD_START + w for w in most_frequent(counts, size, 1)[len(SPECIAL_TOKENS) :]]
    spaces = [space for space in NO_BREAK_SPACES if any(space in text for text in chunks)]
    alphabet = dict.fromkeys([*SPECIAL_TOKENS, WORD_START, *characters, *spaces])
    # The two kinds of piece take turns, so that neither crowds the other out.
    pieces = [piece for pair in itertools.zip_longest(pieces, unspaced) for piece in pair if piece]
    # Every character is kept. If there are very many, pieces still get half of `size` on top.
    room = max(size - len(alphabet), size // 2)
    return [*alphabet, *[piece for piece in pieces if piece not in alphabet][:room]]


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
    # The library lists every character as a word-initial piece first. Thousands of them would fill
    # the vocabulary, so only the commonest are kept.
    initials: collections.Counter[str] = collections.Counter()
    for word, count in counts.items():
        initials[word[0]] += count
    alphabet = [piece for piece in pieces if len(piece) == 1]
    kept = heapq.nlargest(size // 4, alphabet, key=initials.__getitem__)
    return [*sorted(kept), *(piece for piece in pieces if len(piece) > 1)]


def _thinned(counts: dict[str, int], limit: int) -> dict[str, int]:
    """A sample of at most `limit` words, in which substrings are about as frequent as in `counts`.

    Common words are all kept. Rare words are sampled evenly, and their counts scaled up to match.
    """
    times = np.fromiter(counts.values(), np.int64)
    if len(times) <= limit:
        return counts
    # With a step of s, a word seen n < s times has the chance n / s to stay, and then counts s.
    steps = range(1, times.sum() + 1)
    step = steps[bisect.bisect(steps, False, key=lambda s: np.minimum(times, s).sum() <= limit * s)]
    stays = np.diff(np.cumsum(np.minimum(times, step)) // step, prepend=0)
    return {word: max(counts[word], step) for word in itertools.compress(counts, stays)}


class LearnedTokenizer(Tokenizer):
    """The tokenizer of a built-in model. It needs no op beyond TensorFlow's own."""

    special = LEARNED_IDS
    words_stand_alone = True

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(tokens, UNK_ID, reserved=LEARNED_IDS)
        letters = {c for token in tokens for c in token + token.upper()} | {"İ"}
        to_nfc = {unicodedata.normalize("NFD", c): c for c in sorted(letters)}
        to_nfc |= {c: unicodedata.normalize("NFC", c) for c in _DOTTED if c not in letters}
        self._to_nfc = lookup_table(to_nfc, "")

    def normalize(self, text: tf.Tensor) -> tf.Tensor:
        """Makes lines `[B]` valid UTF-8, with the vocabulary's letters in Unicode's NFC form.

        Files are normalised as they are read; this is for text sent straight to an export.
        """
        parts = split_at_cuts(
            tf.strings.regex_replace(valid_text(text), _NOT_NFC, rf"{CUT}\0{CUT}")
        )
        composed = self._to_nfc.lookup(parts.values)
        return joined(parts.with_values(tf.where(tf.equal(composed, ""), parts.values, composed)))
