"""The paper's two terms on a soft rewrite, which the fluent preset does without."""

import functools
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.losses.soft_decode import SoftDecodeRecipe
from tf_debleu.objectives.shares import share_of_mean
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.tasks.fluent.terms import FluentTerms

_DECODING = SoftDecodeConfig(top_k=8, feedback_gradient=False)
_STYLE, _DECODE = 3, 4  # After the purposes of the preset's own seeds.


class SoftTerms(FluentTerms):
    def attribute(self) -> tf.Tensor:
        """The critic's cross-entropy. It leaves the critic's weights alone."""
        model, (ids, labels, tokens) = self._model, self._soft_rewrite
        weights = model.variable_groups()["generator"]
        with keras.StatelessScope([(w, tf.stop_gradient(w.value)) for w in weights]):
            mask = self._special.token_mask(ids)
            verdict = model.criticise(model.base.encode_tokens(tokens, mask, training=False))
        return share_of_mean(-tf.gather(verdict.styles(), labels, batch_dims=1))

    def debleu(self) -> tf.Tensor:
        ids, _, tokens = self._soft_rewrite
        recipe = SoftDecodeRecipe(_DECODING, self._special.pad, self._special.end)
        return recipe.sequence_loss("debleu", ids[:, None], tokens)

    @functools.cached_property
    def _soft_rewrite(self) -> tuple[tf.Tensor, tf.Tensor, Any]:
        """The pool's sentences, other styles for them, and their soft tokens in those."""
        model, (ids, labels) = self._model, self._drawn
        labels = model.other_styles(labels, self._seed(_STYLE))
        source = tf.nest.map_structure(tf.stop_gradient, model.encode(ids, training=False))
        encoded, seed = model.in_style(source, labels), self._seed(_DECODE)
        tokens = soft_decode(model.decoder, encoded, ids, {}, _DECODING, seed, training=False)
        return ids, labels, tokens
