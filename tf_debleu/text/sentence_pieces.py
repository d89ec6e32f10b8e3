"""The SentencePiece tokenizers of T5, Marian, M2M100 and mBART, run by tensorflow-text."""

from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import CUT, WORD_START
from tf_debleu.text.pretrained import PretrainedTokenizer, one_line
from tf_debleu.text.tokenizer_files import TokenizerFiles


class SentencePieceTokenizer(PretrainedTokenizer):
    """`model` is one of `files.models`. `size` counts the model's ids, spare ones included.

    With `keeps_spaces`, a space before an added token is a token of its own. `after_text` is for
    lines that follow a prefix, and so a space.
    """

    def __init__(
        self,
        files: TokenizerFiles,
        model: Any,
        size: int,
        special: SpecialIds,
        *,
        keeps_spaces: bool = False,
        after_text: bool = False,
    ) -> None:
        tokens = [b""] * size
        for token, index in files.ids.items():
            tokens[index] = token.encode()
        super().__init__(tokens, special, files)
        self._keeps_spaces, self._lead = keeps_spaces, " " * after_text
        # Pieces come as strings and not ids, so that an unknown piece keeps its text.
        self._splitter = tf_text.SentencepieceTokenizer(model.SerializeToString(), tf.string)

    def cut_at_added(self, text: tf.Tensor) -> tf.Tensor:
        text = super().cut_at_added(self._lead + text)
        if self._keeps_spaces:
            return tf.strings.regex_replace(text, f" {CUT}", f"{CUT}{WORD_START}{CUT}{CUT}")
        return text

    def split_between(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._splitter.tokenize(text)

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, axis=-1)
        return " " + one_line(tf.strings.regex_replace(text, WORD_START, " "))
