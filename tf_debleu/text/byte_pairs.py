"""BART's tokenizer: byte-pair encoding of UTF-8 bytes (Radford et al. 2019).

keras-hub's `BytePairTokenizer` drops the character that it uses as a marker, the Devanagari digit
six, and its cache grows without bound in a server.
"""

from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_debleu.runs.model_files import TOKENIZER_FILE, read_model_json
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import find_all
from tf_debleu.text.pretrained import PretrainedTokenizer, one_line

_WORD = r"'(?:[stmd]|re|ve|ll)| ?\pL+| ?\pN+| ?[^\pZ\pL\pN]+|\pZ"
# Each merge in a word takes a pass of the loop, so a word of more bytes is cut into parts.
_LONGEST_WORD = 256
_NO_MERGE = 2**62
_UNMERGED_TOKENS = 256 + 16  # the bytes, and room for special tokens


def byte_letters() -> dict[str, int]:
    """The letter that stands for each byte in vocab.json. An unprintable byte gets a spare one."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    hidden = [byte for byte in range(256) if byte not in visible]
    return {chr(byte): byte for byte in visible} | {chr(256 + n): b for n, b in enumerate(hidden)}


class BytePairTokenizer(PretrainedTokenizer):
    """`after_text` is for lines that follow a prefix, whose first word then has a space too."""

    def __init__(
        self, folder: Path, size: int, *, pad: int, start: int, end: int, after_text: bool = False
    ) -> None:
        vocabulary, merges = _read(folder)
        special, letters = SpecialIds(pad, start, end, vocabulary["<unk>"]), byte_letters()
        tokens = [b""] * size
        for token, index in vocabulary.items():
            tokens[index] = bytes(letters[letter] for letter in token)
        super().__init__(tokens, special, {*special, vocabulary.get("<mask>", pad)})
        self._size, self._lead = size, " " if after_text else ""
        in_byte_order = sorted(letters, key=letters.__getitem__)
        self._byte_ids = tf.constant([vocabulary[letter] for letter in in_byte_order], tf.int64)
        self._merged = tf.constant([vocabulary[a + b] for a, b in merges], tf.int64)
        pairs = tf.constant([vocabulary[a] * size + vocabulary[b] for a, b in merges], tf.int64)
        ranks = tf.lookup.KeyValueTensorInitializer(pairs, tf.range(len(merges), dtype=tf.int64))
        self._ranks = tf.lookup.StaticHashTable(ranks, -1)

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        text = one_line(text, keep_typographic=True)
        words = find_all(tf.where(tf.equal(text, ""), text, self._lead + text), _WORD)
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


def _read(folder: Path) -> tuple[dict[str, int], list[list[str]]]:
    """The ids of the tokens, and the pairs to merge, best first."""
    if (folder / TOKENIZER_FILE).exists():
        model = read_model_json(folder / TOKENIZER_FILE)["model"]
        vocabulary, merges = model["vocab"], model["merges"]
    else:
        vocabulary = read_model_json(folder / "vocab.json")
        lines = (folder / "merges.txt").read_text("utf-8").splitlines()
        merges = [line for line in lines if line and not line.startswith("#version")]
        if len(merges) < len(vocabulary) - _UNMERGED_TOKENS:
            raise ValueError("merges.txt is cut short")
    return vocabulary, [pair.split(" ") if isinstance(pair, str) else pair for pair in merges]
