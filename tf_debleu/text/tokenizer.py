"""The base class of tokenizers, and the vocabulary that each holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds


def lookup_table(entries: Mapping[Any, Any], default: Any) -> tf.lookup.StaticHashTable:
    initializer = tf.lookup.KeyValueTensorInitializer([*entries], [*entries.values()])
    return tf.lookup.StaticHashTable(initializer, default)


class Vocabulary(tf.Module):
    """Tokens and their ids. Text never gives a `reserved` id: "</s>" in a text is just text."""

    def __init__(self, tokens: Sequence[Any], unknown_id: int, reserved: Collection[int]) -> None:
        super().__init__()
        self.size, self.tokens = len(tokens), tf.constant(tokens)
        ids = {token: i for i, token in enumerate(tokens) if token and i not in reserved}
        # TensorFlow refuses an empty table.
        self.ids = lookup_table(ids or {"": unknown_id}, unknown_id)


class Tokenizer(tf.Module):
    """Text to ids and back, inside the graph. A subclass gives `split` and `join`."""

    special: SpecialIds
    vocabulary: Vocabulary
    # Whether tokenising a line gives the same as tokenising each of its words separately.
    words_stand_alone = False
    # Whether a model writes the unknown token where it means to copy text that it cannot spell.
    copies_unknowns = False
    copied_characters = ""  # It can spell these, but its model has hardly met them.
    # Runs of ids that no output may hold, if a pretrained model names its own.
    banned: Sequence[Sequence[int]] | None = None

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their tokens."""
        raise NotImplementedError

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        """Tokens `[..., T]` to one line of text `[...]`, with any space that should precede it."""
        raise NotImplementedError

    def ids(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.vocabulary.ids.lookup, tokens)

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.vocabulary.tokens, ids)

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their ids, with no end token."""
        return self.ids(self.split(text))

    def decode(self, ids: tf.Tensor, unknown_text: tf.Tensor | str = "") -> tf.Tensor:
        """Ids `[..., T]` to text `[...]`, without the special tokens."""
        tokens = tf.where(self.special.is_special(ids), "", self.tokens(ids))
        return self.join(tf.where(tf.equal(ids, self.special.unknown), unknown_text, tokens))
