"""What the tokenizers of pretrained models share."""

from collections.abc import Collection, Sequence

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.rows import padded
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

    def decode_copying_unknowns(
        self, tokens: tf.RaggedTensor, source_ids: tf.Tensor, output_ids: tf.Tensor
    ) -> tf.Tensor:
        """Text `[B, K]` for `output_ids` `[B, K, T]`. `tokens` and `source_ids` are the source's.

        T5 has no "ş", so it reads and writes "Beşiktaş" as `Be <unk> ik t a <unk>`. Each output
        `<unk>` takes the text of the source's that has the same neighbours, or else the same rank.
        """
        unknown = self.special.unknown
        same = tf.cast(tf.equal(output_ids[..., None], source_ids[:, None, None]), tf.int32)
        same = tf.pad(same, [[0, 0], [0, 0], [1, 1], [1, 1]])  # [B, K, T + 2, S + 2]
        neighbours = same[:, :, :-2, :-2] + same[:, :, 2:, 2:]
        output_ranks, source_ranks = (
            tf.cumsum(tf.cast(tf.equal(ids, unknown), tf.int32), axis=-1)
            for ids in (output_ids, source_ids)
        )
        same_rank = tf.cast(output_ranks[..., None] == source_ranks[:, None, None], tf.int32)
        is_unknown = tf.equal(source_ids, unknown)
        fits = tf.where(is_unknown[:, None, None], 2 * neighbours + same_rank, -1)
        texts = tf.where(is_unknown, padded(tokens), "")
        return self.decode(output_ids, tf.gather(texts, tf.argmax(fits, axis=3), batch_dims=1))


def one_line(text: tf.Tensor, *, keep_typographic: bool = False) -> tf.Tensor:
    """Valid UTF-8, with single spaces between words and none around them.

    `keep_typographic` keeps no-break and other Unicode spaces between words, as BART reads them.
    """
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
    text = tf.strings.regex_replace(text, rf"^[{_SPACES}\pZ]+|[{_SPACES}\pZ]+$", "")
    typographic = "" if keep_typographic else r"\pZ"
    return tf.strings.regex_replace(text, rf"[{_SPACES}{typographic}]+", " ")
