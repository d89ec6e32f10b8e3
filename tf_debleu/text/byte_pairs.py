"""BART's tokenizer: byte-pair encoding of UTF-8 bytes (Radford et al. 2019).

keras-hub's `BytePairTokenizer` drops the character that it uses as a marker, the Devanagari digit
six, and its cache grows without bound in a server.
"""

from typing import Any

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import find_all
from tf_debleu.text.pretrained import PretrainedTokenizer, one_line
from tf_debleu.text.tokenizer_files import TokenizerFiles

_WORD = r"'(?:[stmd]|re|ve|ll)| ?\pL+| ?\pN+| ?[^\pZ\pL\pN]+|\pZ"
# Each merge in a word takes a pass of the loop, so a word of more bytes is cut into parts.
_LONGEST_WORD = 256
_NO_MERGE = 2**62


def byte_letters() -> dict[str, int]:
    """The letter that stands for each byte in vocab.json. An unprintable byte gets a spare one."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    hidden = [byte for byte in range(256) if byte not in visible]
    return {chr(byte): byte for byte in visible} | {chr(256 + n): b for n, b in enumerate(hidden)}


class BytePairTokenizer(PretrainedTokenizer):
    """`after_text` is for lines that follow a prefix, whose first word then has a space too.

    `add_prefix_space` gives one to the first word of a line, and to a word after an added token.
    """

    def __init__(
        self,
        files: TokenizerFiles,
        size: int,
        special: SpecialIds,
        *,
        add_prefix_space: bool = False,
        after_text: bool = False,
    ) -> None:
        vocabulary, merges, letters = files.ids, files.merges, byte_letters()
        tokens, added = [b""] * size, {token.content for token in files.added}
        for token, index in vocabulary.items():
            is_plain = token in added or index in files.reserved
            tokens[index] = token.encode() if is_plain else bytes(map(letters.__getitem__, token))
        super().__init__(tokens, special, files)
        self._size, self._add_prefix_space, self._after_text = size, add_prefix_space, after_text
        in_byte_order = sorted(letters, key=letters.__getitem__)
        self._byte_ids = tf.constant([vocabulary[letter] for letter in in_byte_order], tf.int64)
        self._merged = tf.constant([vocabulary[a + b] for a, b in merges], tf.int64)
        pairs = tf.constant([vocabulary[a] * size + vocabulary[b] for a, b in merges], tf.int64)
        ranks = tf.lookup.KeyValueTensorInitializer(pairs, tf.range(len(merges), dtype=tf.int64))
        self._ranks = tf.lookup.StaticHashTable(ranks, -1)

    def cleaned(self, text: tf.Tensor) -> tf.Tensor:
        text = one_line(text, keep_typographic=True)
        return _after_space(text) if self._after_text else text

    def split_between(self, text: tf.Tensor) -> tf.RaggedTensor:
        words = find_all(_after_space(text) if self._add_prefix_space else text, _WORD)
        in_bytes = tf.strings.bytes_split(words.values)
        values = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(words.values), tf.uint8), tf.int32)
        of_word = in_bytes.value_rowids()
        places = tf.range(tf.size(of_word, tf.int64)) - tf.gather(in_bytes.row_splits, of_word)
        parts = tf.cumsum(tf.cast(tf.equal(places % _LONGEST_WORD, 0), tf.int64))
        lines = tf.gather(words.value_rowids(), of_word)
        _, ids, _, lines = tf.while_loop(
            lambda merging, *_: merging,
            self._merge,
            (True, tf.gather(self._byte_ids, values), parts, lines),
            (tf.TensorShape([]), *[tf.TensorShape([None])] * 3),
        )
        rows = tf.size(text, tf.int64)
        return tf.RaggedTensor.from_value_rowids(self.tokens(ids), lines, rows, validate=False)

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        return " " + one_line(tf.strings.reduce_join(tokens, axis=-1))

    def _merge(self, _: tf.Tensor, ids: tf.Tensor, words: tf.Tensor, lines: tf.Tensor) -> Any:
        """Merges, in each word, the leftmost of the pairs with the best rank."""
        count = tf.size(ids, tf.int64)
        ranks = self._ranks.lookup(ids * self._size + tf.pad(ids, [[0, 1]])[1:])
        possible = (ranks >= 0) & tf.equal(words, tf.pad(words, [[0, 1]])[1:])
        order = tf.where(possible, ranks * count + tf.range(count), _NO_MERGE)
        chosen = possible & tf.equal(order, tf.gather(tf.math.segment_min(order, words), words))
        ids = tf.where(chosen, tf.gather(self._merged, tf.maximum(ranks, 0)), ids)
        kept = tf.where(~tf.pad(chosen, [[1, 0]])[:-1])[:, 0]
        return tf.reduce_any(chosen), *(tf.gather(x, kept) for x in (ids, words, lines))


def _after_space(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, "^[^ ]", r" \0")
