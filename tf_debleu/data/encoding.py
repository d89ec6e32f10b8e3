"""Encoding a whole corpus as ids, quickly and in little memory."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_debleu.text.tokenizer import Tokenizer

_CHUNK_LINES = 10_000
_REMEMBERED_IDS = 4_000_000


def encode_lines(tokenizer: Tokenizer, lines: Sequence[str]) -> tf.RaggedTensor:
    """The ids of each line, without an end token.

    Tokenizers are slow, so each distinct word is tokenised once and cached. If the tokenizer cannot
    take words separately, whole lines take their place.
    """
    gap = " " if tokenizer.words_stand_alone else "\n"
    traced = tf.function(tokenizer.encode, autograph=False)
    encode = traced.get_concrete_function(tf.TensorSpec([None], tf.string))
    # Each word's row in `cache`. A new word gets the next number.
    rows: dict[str, int] = collections.defaultdict(lambda: len(rows))
    cache = empty = encode(tf.constant([], tf.string))
    # Making the tensor copies these bytes. To save memory they are uint16 until an id needs more.
    ids = bytearray()
    dtype: type[np.integer] = np.uint16
    splits = [np.zeros(1, np.int64)]
    remaining = iter(lines)
    while chunk := list(itertools.islice(remaining, _CHUNK_LINES)):
        # Limit the cache: in text without spaces no word repeats, so it would fill the memory.
        if len(cache.values) > _REMEMBERED_IDS:
            rows.clear()
            cache = empty
        words = itertools.chain.from_iterable(line.split(gap) for line in chunk)
        found = np.fromiter(map(rows.__getitem__, words), np.int32)
        new = list(itertools.islice(reversed(rows), len(rows) - int(cache.nrows())))
        cache = tf.concat([cache, encode(tf.constant(new[::-1], tf.string))], axis=0)
        encoded = tf.gather(cache, found)
        line_ends = np.cumsum([line.count(gap) + 1 for line in chunk])
        splits.append(splits[-1][-1] + encoded.row_splits.numpy()[line_ends])
        values = encoded.values.numpy()
        if values.max(initial=0) > np.iinfo(dtype).max:
            ids, dtype = bytearray(np.frombuffer(ids, dtype).astype(np.int32)), np.int32
        ids += values.astype(dtype).data
    rows.clear()
    narrow = tf.constant(np.frombuffer(ids, dtype))
    del ids
    return tf.RaggedTensor.from_row_splits(
        tf.cast(narrow, tf.int32), np.concatenate(splits), validate=False
    )
