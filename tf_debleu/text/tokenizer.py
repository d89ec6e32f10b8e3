"""What every tokenizer does."""

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds


class Tokenizer(tf.Module):
    """Text to ids and back, inside the graph. A special token's name in a text is just text."""

    special: SpecialIds
    # Whether a line's tokens are those of its words, each tokenised by itself.
    words_stand_alone = False

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their tokens."""
        raise NotImplementedError

    def ids(self, tokens: tf.RaggedTensor, /) -> tf.RaggedTensor:
        raise NotImplementedError

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        """Each id as the vocabulary spells it."""
        raise NotImplementedError

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        """Tokens `[..., T]` to one line of text `[...]`, with any space that should precede it."""
        raise NotImplementedError

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to the ids of their words, with no end token."""
        return self.ids(self.split(text))

    def decode(self, ids: tf.Tensor, unknown_text: tf.Tensor | str = "") -> tf.Tensor:
        """Ids `[..., T]` to text `[...]`. Special tokens leave no trace."""
        tokens = tf.where(self.special.is_special(ids), "", self.tokens(ids))
        return self.join(tf.where(tf.equal(ids, self.special.unknown), unknown_text, tokens))
