"""The translator's tokenizer: WordPiece, with word starts marked so that spacing comes back."""

import re
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.text.casing import Casing
from tf_debleu.text.patterns import WORD_START, find_all, matches
from tf_debleu.text.spaces import NO_BREAK_SPACES
from tf_debleu.text.vocabulary import SPECIAL_TOKENS, LearnedTokenizer


class PieceTokenizer(LearnedTokenizer):
    """Greedy longest match, as in `tensorflow_text.WordpieceTokenizer`.

    That class would put an add-on op into the export. A regular expression does the same work.

    A no-break space is a token of its own if `pieces` has it. With `plain_spaces` it is read as an
    ordinary space, which suits the source side, since few people type no-break spaces.
    """

    def __init__(self, pieces: Sequence[str], *, plain_spaces: bool = False) -> None:
        super().__init__(pieces)
        pieces = pieces[len(SPECIAL_TOKENS) :]
        # The first alternative that fits wins, and in reverse order a piece precedes its prefixes.
        self._pattern = "|".join([*map(re.escape, sorted(pieces, reverse=True)), "."])
        self._characters = re.escape("".join(sorted(set("".join(pieces)))))
        self._kept_spaces = (
            "" if plain_spaces else "".join(s for s in NO_BREAK_SPACES if s in pieces)
        )
        self.casing = Casing.of(pieces)
        # To a model that has never seen a capital, every capitalised word would be unknown.
        self.has_capitals = any(piece != piece.lower() for piece in pieces)

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        kept = self._kept_spaces
        gap = rf"(?:[\s{WORD_START}]|[^\PZ{kept}])+"
        text = tf.strings.regex_replace(" " + self._normalized(text), gap, WORD_START)
        if kept:
            before_word = f"([{kept}])([^{kept}{WORD_START}])"
            text = tf.strings.regex_replace(text, before_word, rf"\1{WORD_START}\2")
        return find_all(tf.strings.regex_replace(text, f"{WORD_START}$", ""), self._pattern)

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, axis=-1)
        kept_space = f"{WORD_START}*([{NO_BREAK_SPACES}]){WORD_START}*"
        text = tf.strings.regex_replace(text, kept_space, r"\1")
        return tf.strings.regex_replace(text, f"(?:{WORD_START})+", " ")

    def can_spell(self, text: tf.Tensor) -> tf.Tensor:
        """`[B]`: whether the vocabulary has every character of each text."""
        return matches(self._normalized(text), rf"[\s\pZ{self._characters}]*")

    def _normalized(self, text: tf.Tensor) -> tf.Tensor:
        text = self.normalize(text)
        return text if self.has_capitals else self.casing.lower(text)
