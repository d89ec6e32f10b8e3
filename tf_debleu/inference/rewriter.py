"""The generator of a style transfer run."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, UNK_ID, Encoded, repeat_rows, token_mask
from tf_debleu.corpora.attributes import JOINER
from tf_debleu.decoding.beam import IMPOSSIBLE, Hypotheses, beam_search
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.inference.generator import LINES, Generator, Wishes
from tf_debleu.models.style_vae import StyleVAE
from tf_debleu.settings.style import MAX_STRENGTH, StyleSettings
from tf_debleu.text.surface import restore_surface
from tf_debleu.text.words import WordTokenizer

_SAMPLE_BATCH = 500


def build_style_vae(
    settings: StyleSettings, vocabulary_size: int, attribute_sizes: Sequence[int]
) -> StyleVAE:
    model = StyleVAE(settings, vocabulary_size, attribute_sizes)
    ids, labels = tf.constant([[EOS_ID]]), tf.constant([0])
    teacher_force(model.decoder, model.encode(ids, labels), ids)
    model.classify(ids)
    if model.language_model:
        model.language_model(ids, model.traits(labels))
    return model


class TextRewriter(Generator):
    """`labels` maps each name of a style, in lower case, to its index.

    With several attributes, indices past the styles' are for names that give only some of them.
    """

    def __init__(
        self,
        settings: StyleSettings,
        words: Sequence[str],
        labels: Mapping[str, int],
        longest_input: int,
        attribute_sizes: Sequence[int] = (),
    ) -> None:
        sizes = attribute_sizes or [len(set(labels.values()))]
        model, tokenizer = build_style_vae(settings, len(words), sizes), WordTokenizer(words)
        super().__init__(model, tokenizer, settings.length_penalty, longest_input)
        self._settings, self._vocabulary = settings, tokenizer.vocabulary
        # A name such as "n/a" is escaped for use in file names. The export takes both forms.
        names = {unquote(name): label for name, label in labels.items()} | dict(labels)
        entries = tf.lookup.KeyValueTensorInitializer([*names], [*names.values()])
        self._labels = tf.lookup.StaticHashTable(entries, -1)
        self._unknown_style = f"Unknown style. Use one of: {', '.join(labels)}."
        self._fitting_styles = None
        if len(sizes) > 1:
            values = [set(name.split(JOINER)) for name in sorted(labels, key=labels.__getitem__)]
            fits = [[wish <= style for style in values[: model.styles]] for wish in values]
            self._fitting_styles = tf.constant(fits)

    def hypotheses(self, source_ids: tf.Tensor, wishes: Wishes, beam_size: tf.Tensor) -> Hypotheses:
        if self._fitting_styles is not None:
            # An attribute that the name leaves out stays as the classifier finds it in the source.
            fits = tf.gather(self._fitting_styles, wishes.labels)
            scores = tf.where(fits, self._style_log_probs(source_ids), IMPOSSIBLE)
            wishes = wishes._replace(labels=tf.argmax(scores, axis=1, output_type=tf.int32))
        found = super().hypotheses(source_ids, wishes, beam_size)
        if not self._settings.rerank:
            return found
        bonuses = tf.reshape(self._bonuses(found.ids, wishes), tf.shape(found.scores))
        return found._replace(scores=found.scores + bonuses).best(beam_size)[0]

    def encode(self, source_ids: tf.Tensor, wishes: Wishes) -> Encoded:
        return self.model.encode(source_ids, *wishes)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        return source_lengths + 5

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        rows, beams, steps = tf.unstack(tf.shape(output_ids), 3)
        tokens, source_ids = repeat_rows((tokens, source_ids), beams)
        outputs = tf.reshape(output_ids, [rows * beams, steps])
        texts = restore_surface(self._vocabulary, tokens, source_ids, outputs)
        return tf.reshape(texts, [rows, beams])

    def sample(self, count: int, wish: tuple[int, float], beam_size: int, seed: int) -> list[str]:
        """New sentences of one label and strength: z is drawn from the prior, then decoded."""

        @tf.function(
            input_signature=[tf.TensorSpec([None, self._settings.latent_size])], autograph=False
        )
        def decode(z: tf.Tensor) -> tf.Tensor:
            *wishes, limits = (
                tf.fill(tf.shape(z)[:1], x) for x in (*wish, self._longest_input + 1)
            )
            encoded, banned = self.model.condition(None, z, *wishes), (*self.banned_ids, UNK_ID)
            search = (limits, beam_size, self._length_penalty, banned)
            ids = beam_search(self.model.decoder, encoded, *search).ids[:, 0]
            words = tf.where(ids > UNK_ID, " " + self._vocabulary.tokens(ids), "")
            return tf.strings.strip(tf.strings.reduce_join(words, axis=1))

        texts: list[str] = []
        while len(texts) < count:
            shape = [min(_SAMPLE_BATCH, count - len(texts)), self._settings.latent_size]
            z = tf.random.stateless_normal(shape, [seed, len(texts)])
            texts += map(bytes.decode, decode(z).numpy())
        return texts

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def serve(text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor, beams: int) -> Any:
            name = tf.strings.lower(tf.strings.strip(style), "utf-8")
            labels = self._labels.lookup(tf.strings.regex_replace(name, r"\s+", "_"))
            in_range = (strength >= 0) & (strength <= MAX_STRENGTH)
            checks = [
                tf.Assert(tf.reduce_all(labels >= 0), [self._unknown_style]),
                tf.Assert(tf.reduce_all(in_range), [f"Give a strength from 0 to {MAX_STRENGTH}."]),
            ]
            with tf.control_dependencies(checks):
                wishes = Wishes(*(tf.broadcast_to(x, tf.shape(text)) for x in (labels, strength)))
                return self.serve(text, wishes, beams)

        def usual(beams: int) -> Any:
            return tf.function(
                lambda text, style: serve(text, style, tf.ones([1]), beams),
                input_signature=[LINES, LINES],
                autograph=False,
            )

        with_strength = tf.function(
            lambda text, style, strength: serve(text, style, strength, beam_size),
            input_signature=[LINES, LINES, tf.TensorSpec([None])],
            autograph=False,
        )
        return {
            "serving_default": usual(beam_size),
            "greedy": usual(1),
            "with_strength": with_strength,
        }

    def _style_log_probs(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(self.model.by_style(self.model.classify(ids)))

    def _bonuses(self, ids: tf.Tensor, wishes: Wishes) -> tf.Tensor:
        """`[B * K]`: what the classifier and the language model think of each of `[B, K, T]`."""
        rows, beams, steps = tf.unstack(tf.shape(ids), 3)
        ids = tf.reshape(ids, [rows * beams, steps])
        longest = tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))
        ids = ids[:, : tf.maximum(longest, 1)]
        labels, strengths = repeat_rows(wishes, beams)
        style = tf.gather(self._style_log_probs(ids), labels, batch_dims=1)
        bonuses = self._settings.rerank * strengths * style
        if model := self.model.language_model:
            log_probs = model.log_probs(model(ids, self.model.traits(labels)), ids[..., None])
            real = tf.cast(token_mask(ids), tf.float32)
            fluency = tf.reduce_sum(real * log_probs[..., 0], 1) / tf.reduce_sum(real, 1)
            bonuses += self._settings.rerank_fluency * fluency
        return bonuses
