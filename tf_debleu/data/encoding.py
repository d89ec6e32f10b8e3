"""A corpus's lines as ids."""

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

    Tokenizers are slow, so each stretch of text is tokenised once and remembered. A stretch lies
    between two spaces if the tokenizer allows that, and is a whole line otherwise.
    """
    gap = " " if tokenizer.words_stand_alone else "\n"
    traced = tf.function(tokenizer.encode, autograph=False)
    encode = traced.get_concrete_function(tf.TensorSpec([None], tf.string))
    # Each stretch's row in `known`. A new one gets the next number.
    rows: dict[str, int] = collections.defaultdict(lambda: len(rows))
    known = nothing = encode(tf.constant([], tf.string))
    # A tensor is a copy of these bytes, so they are narrow until a larger id turns up.
    ids = bytearray()
    dtype: type[np.integer] = np.uint16
    splits = [np.zeros(1, np.int64)]
    remaining = iter(lines)
    while chunk := list(itertools.islice(remaining, _CHUNK_LINES)):
        # Text without spaces never repeats, and would fill the memory.
        if len(known.values) > _REMEMBERED_IDS:
            rows.clear()
            known = nothing
        stretches = itertools.chain.from_iterable(line.split(gap) for line in chunk)
        found = np.fromiter(map(rows.__getitem__, stretches), np.int32)
        new = list(itertools.islice(reversed(rows), len(rows) - int(known.nrows())))
        known = tf.concat([known, encode(tf.constant(new[::-1], tf.string))], axis=0)
        encoded = tf.gather(known, found)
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
