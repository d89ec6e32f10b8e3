"""The translator's tokenizer: WordPiece, with word starts marked so that spacing comes back."""

import re
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.text.vocabulary import SPECIAL_TOKENS, WORD_START, LearnedTokenizer, find_all


class PieceTokenizer(LearnedTokenizer):
    """Greedy longest match, as in `tensorflow_text.WordpieceTokenizer`.

    That class would put an add-on op into the export. A regular expression does the same work.
    """

    def __init__(self, pieces: Sequence[str]) -> None:
        super().__init__(pieces)
        # The first alternative that fits wins, and in reverse order a piece precedes its prefixes.
        ordered = sorted(pieces[len(SPECIAL_TOKENS) :], reverse=True)
        self._pattern = "|".join([*map(re.escape, ordered), "."])
        # To a model that has never seen a capital, every capitalised word would be unknown.
        self._lower_case = all(piece == piece.lower() for piece in pieces)

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their pieces."""
        text = self.vocabulary.normalize(text)
        if self._lower_case:
            text = tf.strings.lower(text, "utf-8")
        text = tf.strings.regex_replace(" " + text, rf"[\s\pZ{WORD_START}]+", WORD_START)
        return find_all(tf.strings.regex_replace(text, f"{WORD_START}$", ""), self._pattern)

    def ids(self, pieces: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.vocabulary.ids(pieces)

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, axis=-1)
        return tf.strings.regex_replace(text, f"(?:{WORD_START})+", " ")
