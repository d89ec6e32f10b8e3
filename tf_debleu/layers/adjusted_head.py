"""A head whose table has new rows, or whose logits have a bias."""

from typing import Any

import tensorflow as tf

from tf_debleu.layers.head import TableHead
from tf_debleu.layers.new_rows import NewRows
from tf_debleu.layers.tied_log_probs import LogProbs
from tf_debleu.tensors.shortlist import Shortlist


class AdjustedHead(TableHead):
    """`bias` is `[1, V]`. A decoding step adds to the logits, since copying the table is slow."""

    def __init__(self, table: Any, dtype: str, new_rows: NewRows | None, bias: Any) -> None:
        super().__init__(table, dtype)
        self._new_rows, self._bias = new_rows, bias

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        logits = super().logits(features)
        if new := self._new_rows:
            around = [new.ids.start, self.vocabulary_size - new.ids.stop]
            added = TableHead(new.offsets(), self._dtype).logits(features)
            logits += tf.pad(added, [[0, 0]] * (len(added.shape) - 1) + [around])
        return logits if self._bias is None else logits + tf.cast(self._bias, tf.float32)[0]

    def logits_of(self, features: tf.Tensor, ids: tf.Tensor) -> Shortlist:
        logits = super().logits_of(features, ids).values
        if self._new_rows:
            offsets = self._new_rows.embed(ids, self._dtype)
            logits += tf.cast(tf.reduce_sum(offsets * features[:, None], axis=2), tf.float32)
        if self._bias is not None:
            logits += tf.gather(tf.cast(self._bias, tf.float32)[0], ids)
        return Shortlist(ids, logits)

    def log_probs_at(self, features: tf.Tensor, *args: Any, **kwargs: Any) -> LogProbs:
        head, features = self._as_plain(features)
        return head.log_probs_at(features, *args, **kwargs)

    def cross_entropy(self, features: tf.Tensor, *args: Any, **kwargs: Any) -> tf.Tensor:
        head, features = self._as_plain(features)
        return head.cross_entropy(features, *args, **kwargs)

    def _as_plain(self, features: tf.Tensor) -> tuple[TableHead, tf.Tensor]:
        """For the fused losses, which take one table. The bias is a column, whose feature is 1."""
        table = self._new_rows.added_to(self._table) if self._new_rows else self._table
        if self._bias is not None:
            table, bias = (tf.cast(x, tf.float32) for x in (table, self._bias))
            table = tf.concat([table, tf.transpose(bias)], axis=1)
            features = tf.concat([features, tf.ones_like(features[..., :1])], axis=-1)
        return TableHead(table, self._dtype), features
