"""What the tokenizers of pretrained models share."""

from collections.abc import Collection, Sequence

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.tokenizer import Tokenizer, Vocabulary

# With `\pZ`, the whitespace of `str.split`, so that served text is split as corpus files are. NUL
# counts too, since it would make an output file binary.
_SPACES = r"\s\v\x00\x1c-\x1f\x{85}"


class PretrainedTokenizer(Tokenizer):
    """`tokens` has an entry for each of the model's ids. The `reserved` ones decode to nothing."""

    def __init__(
        self, tokens: Sequence[bytes], special: SpecialIds, reserved: Collection[int]
    ) -> None:
        super().__init__()
        self.special = special
        tokens = [b"" if i in reserved else token for i, token in enumerate(tokens)]
        self.vocabulary = Vocabulary(tokens, special.unknown, reserved)


def one_line(text: tf.Tensor, *, keep_typographic: bool = False) -> tf.Tensor:
    """Valid UTF-8, with single spaces between words and none around them.

    `keep_typographic` keeps no-break and other Unicode spaces between words, as BART reads them.
    """
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
    text = tf.strings.regex_replace(text, rf"^[{_SPACES}\pZ]+|[{_SPACES}\pZ]+$", "")
    typographic = "" if keep_typographic else r"\pZ"
    return tf.strings.regex_replace(text, rf"[{_SPACES}{typographic}]+", " ")
