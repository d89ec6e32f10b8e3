"""Training a few rows of an embedding table, whether or not the table is frozen."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.tensors.shortlist import Shortlist


class NewRows(NamedTuple):
    """What training adds to the table's rows `ids`: `changes * gains`.

    Adam moves every weight by about the learning rate, which is nothing beside T5's embeddings.
    The fixed gains bring its steps to the scale of the table.
    """

    ids: range
    changes: Any  # [N, E]
    gains: Any  # [N, 1]

    @classmethod
    def of(cls, weights: Mapping[str, Any], table: str, ids: range) -> "NewRows | None":
        return cls(ids, weights[f"{table}.changes"], weights[f"{table}.gains"]) if ids else None

    def offsets(self) -> tf.Tensor:
        return tf.cast(self.changes, tf.float32) * tf.cast(self.gains, tf.float32)

    def embed(self, tokens: Any, dtype: str, scale: float = 1.0) -> tf.Tensor:
        """What to add to `embed_tokens` of the table. The table itself is never copied."""
        offsets, first = tf.cast(self.offsets(), dtype), self.ids.start
        is_listed = isinstance(tokens, Shortlist)
        if not is_listed and not tf.as_dtype(tokens.dtype).is_integer:
            return embed_tokens(offsets, tokens[..., first : self.ids.stop], scale)
        # Every other id reads a row of zeros, before the offsets or after them.
        ids = tf.clip_by_value((tokens.ids if is_listed else tokens) - first, -1, len(self.ids)) + 1
        tokens = Shortlist(ids, tokens.values) if is_listed else ids
        return embed_tokens(tf.pad(offsets, [[1, 1], [0, 0]]), tokens, scale)

    def added_to(self, table: Any) -> tf.Tensor:
        places = tf.range(self.ids.start, self.ids.stop)[:, None]
        return tf.tensor_scatter_nd_add(tf.cast(table, tf.float32), places, self.offsets())
