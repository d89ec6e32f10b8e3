"""What the tokenizers of pretrained models share."""

from collections.abc import Collection, Sequence

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.tokenizer import Tokenizer

# With `\pZ`, what `str.split` parts words at, as files are read. NUL would make a file binary.
_SPACES = r"\s\v\x00\x1c-\x1f\x{85}"


class PretrainedTokenizer(Tokenizer):
    """`tokens` has an entry for each of the model's ids. Text never gives the `reserved` ones."""

    def __init__(
        self, tokens: Sequence[bytes], special: SpecialIds, reserved: Collection[int]
    ) -> None:
        super().__init__()
        self.special = special
        self._tokens = tf.constant([b"" if i in reserved else t for i, t in enumerate(tokens)])
        ids = [i for i, token in enumerate(tokens) if token and i not in reserved]
        entries = tf.lookup.KeyValueTensorInitializer(tf.gather(self._tokens, ids), ids)
        self._ids = tf.lookup.StaticHashTable(entries, special.unknown)

    def ids(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._ids.lookup, tokens)

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._tokens, ids)


def one_line(text: tf.Tensor, *, keep_typographic: bool = False) -> tf.Tensor:
    """Valid UTF-8, with single spaces between words and none around them.

    `keep_typographic` leaves such spaces as the no-break one between words, where they are tokens.
    """
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
    text = tf.strings.regex_replace(text, rf"^[{_SPACES}\pZ]+|[{_SPACES}\pZ]+$", "")
    typographic = "" if keep_typographic else r"\pZ"
    return tf.strings.regex_replace(text, rf"[{_SPACES}{typographic}]+", " ")
