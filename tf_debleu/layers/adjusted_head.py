"""A head whose table has new rows, or whose logits have a bias."""

from typing import Any

import tensorflow as tf

from tf_debleu.layers.head import TableHead
from tf_debleu.layers.new_rows import NewRows
from tf_debleu.layers.tied_log_probs import LogProbs
from tf_debleu.tensors.shortlist import Shortlist

# A whole script of new letters would widen the products by more than the gradient costs.
_MOST_COLUMNS = 64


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
        """For the fused losses, which take one table. The bias is a column, whose feature is 1.

        Each of a few new rows is a one-hot column too, whose feature is what it adds to its logit.
        Adding them to a frozen table would cost the gradient of that whole table.
        """
        table, new, columns = self._table, self._new_rows, []
        if new and len(new.ids) > _MOST_COLUMNS:
            table = new.added_to(table)
        elif new:
            marks = tf.one_hot(tf.range(self.vocabulary_size) - new.ids.start, len(new.ids))
            columns.append((marks, TableHead(new.offsets(), self._dtype).logits(features)))
        if self._bias is not None:
            columns.append((tf.transpose(self._bias), tf.ones_like(features[..., :1])))
        if columns:
            of_table, of_features = zip(*columns, strict=True)
            table = tf.concat([tf.cast(x, tf.float32) for x in (table, *of_table)], axis=1)
            features = tf.concat([features, *(tf.cast(x, features.dtype) for x in of_features)], -1)
        return TableHead(table, self._dtype), features
