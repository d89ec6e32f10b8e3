"""A pretrained encoder and decoder, made into a rewriter and its critic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tf_debleu import registry
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.errors import InputError
from tf_debleu.models.pretrained import PretrainedModel
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.fluent.ngram_counts import NgramCounts
from tf_debleu.tasks.fluent.plain import PlainTokenizer
from tf_debleu.tasks.style.classifiers import BagOfNgramsClassifier
from tf_debleu.tasks.style.styles import HasStyles, attribute_sizes_of, spelling_of
from tf_debleu.tasks.style.words import WordTokenizer

# Scales up the style codes, which start untrained and must learn faster than the other weights.
_CODE_GAIN = 10.0
# The log of a typical sentence's length. It gives an untrained critic log-odds near 0.
_FAULT_OFFSET = 2.5
_MASKED = -1e4


class Verdict(NamedTuple):
    """What the critic finds in sentences, in float32."""

    token_styles: tf.Tensor  # [B, T, styles], log-probabilities
    mask: tf.Tensor  # [B, T]
    naturalness: tf.Tensor  # [B], the log-odds that a person wrote it

    def styles(self) -> tf.Tensor:
        """`[B, styles]`, the mean over tokens. A sentence that mixes styles scores low in each."""
        return self._mean(self.token_styles)

    def style_odds(self) -> tf.Tensor:
        """The same for the log-odds, which tell a strong style from a mild one."""
        return self._mean(self.token_styles - tf.math.log(1e-6 - tf.math.expm1(self.token_styles)))

    def _mean(self, values: tf.Tensor) -> tf.Tensor:
        weights = tf.cast(self.mask, tf.float32)[..., None]
        return tf.reduce_sum(weights * values, 1) / tf.reduce_sum(weights, 1)


class FluentModel(HasStyles):
    """A `contracts.TextModel`. The style is added after the encoder, which the critic shares."""

    def __init__(
        self, base: PretrainedModel, words: WordTokenizer, attribute_sizes: Sequence[int]
    ) -> None:
        self.set_styles(attribute_sizes)
        self.base, self.words = base, words
        self.source = self.target = PlainTokenizer(base.target, words.spelling)
        self.decoder, self.max_positions = base.decoder, base.max_positions
        (size, width), values = base.encoder.embeddings.shape, sum(attribute_sizes)
        random = keras.initializers.RandomNormal(stddev=0.1 / _CODE_GAIN)
        self._codes = keras.Variable(random, (values, width), "float32", autocast=False)
        # At each token, a logit for each attribute value, and a last one for a fault in the text.
        self._critic = keras.Variable("zeros", (width, values + 1), "float32", autocast=False)
        self.judge = BagOfNgramsClassifier(size, values, self.source.special.pad, name="judge")
        self.ngrams = NgramCounts(attribute_sizes, self.source.special)

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        assert assets.files
        if assets.files.architecture.language_token:
            raise InputError(f"{assets.files.name} is a translator. Give a T5, mT5 or BART.")
        kind = registry.imported(assets.files.architecture.model)
        # Freezing the embeddings keeps what the model knows of words that the corpus lacks.
        base = kind(assets.files, config.settings.dropout, prefix="", freeze="lower")
        words = WordTokenizer(assets.vocabularies["words"], spelling_of(config))
        return cls(base, words, attribute_sizes_of(config))

    @property
    def variables(self) -> list[Any]:
        own = [self._codes, self._critic, self.ngrams.table]
        return [*self.base.variables, *own, *self.judge.weights]

    def variable_groups(self) -> dict[str, list[Any]]:
        base = self.base.variable_groups()
        return {
            "generator": [*base["generator"], self._codes, self._critic],
            "frozen": [*base["frozen"], self.ngrams.table],
            "judge": self.judge.weights,
        }

    def stored_weights(self) -> dict[str, Any]:
        own = {"style.codes": self._codes, "style.critic": self._critic}
        judge = {"judge.words": self.judge.words, "judge.pairs": self.judge.pairs}
        return self.base.stored_weights() | own | judge | {"style.ngrams": self.ngrams.table}

    def load_safetensors(self, paths: Sequence[Path]) -> None:
        self.base.load_safetensors(paths)

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        return self.base.encode(source_ids, training=training)

    def in_style(
        self, encoded: Encoded, labels: tf.Tensor, strengths: tf.Tensor | None = None
    ) -> Encoded:
        """What the decoder needs to write in the styles `labels` `[B]`."""
        outputs = tf.cast(encoded.outputs, tf.float32)
        codes = _CODE_GAIN * (self.traits(labels, strengths) @ tf.convert_to_tensor(self._codes))
        outputs += tf.stop_gradient(_rms(outputs)) * codes[:, None]
        return encoded._replace(outputs=tf.cast(outputs, encoded.outputs.dtype))

    def criticise(self, encoded: Encoded) -> Verdict:
        lead = len(self.base.lead_ids)
        outputs, mask = tf.cast(encoded.outputs[:, lead:], tf.float32), encoded.mask[:, lead:]
        logits = (outputs / _rms(outputs)) @ tf.convert_to_tensor(self._critic)
        # A soft maximum over tokens, since one fault is enough to spoil a sentence.
        faults = tf.reduce_logsumexp(tf.where(mask, logits[..., -1], _MASKED), axis=1)
        styles = tf.nn.log_softmax(self.by_style(logits[..., :-1]))
        return Verdict(styles, mask, _FAULT_OFFSET - faults)

    def token_vectors(self, ids: tf.Tensor) -> tf.Tensor:
        """Centred unit embeddings, for cosine similarity. Antonyms come out as similar."""
        table = tf.convert_to_tensor(self.base.encoder.embeddings)
        return tf.nn.l2_normalize(tf.gather(table, ids) - tf.reduce_mean(table, axis=0), axis=-1)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """Like `token_vectors`, for whole words, each tokenized as in mid-sentence."""
        pieces = self.source.pieces
        ids = pieces.encode(tf.constant([f"a {word}" for word in words], tf.string))
        ids = ids[:, tf.size(pieces.encode(tf.constant(["a"])).values) :]
        sums = tf.math.unsorted_segment_sum(
            self.token_vectors(ids.values), ids.value_rowids(), len(words)
        )
        return tf.nn.l2_normalize(sums - tf.reduce_mean(sums, axis=0), axis=1).numpy()


def _rms(vectors: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_mean(tf.square(vectors), axis=-1, keepdims=True) + 1e-12)
