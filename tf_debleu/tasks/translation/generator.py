"""The generator of a translation run."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.decoding import feeds
from tf_debleu.decoding.beam import IMPOSSIBLE, length_divisor
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.decoding.unroll import unroll
from tf_debleu.inference.generator import LINES, Generator, StyleRequest, search_lines, traced
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.search_tuning import Finished
from tf_debleu.tasks.translation.truecasing import truecased
from tf_debleu.tasks.translation.verbatim import put_back, taken_out
from tf_debleu.text.patterns import contains, is_wordless, stripped, valid_text
from tf_debleu.text.rows import counted
from tf_debleu.text.sentences import WIDE_TERMINAL
from tf_debleu.text.verbatim import holds_all, verbatim_parts

# T5 and BART were pretrained on inputs of this many tokens, so shorter ones are never cut.
_PRETRAINED_INPUT = 512


def usual_limit(source_lengths: Any) -> Any:
    """The longest output, unless training had longer targets. Lengths include the end token."""
    return 2 * source_lengths + 10


class TextTranslator(Generator):
    def __init__(self, model: TextModel, config: RunConfig) -> None:
        super().__init__(model, config)
        self.word_reward = tf.Variable(float(config.word_reward), trainable=False)
        self._is_pretrained = not config.vocabularies
        self._max_positions = model.max_positions or tf.int32.max
        self._longest_output, self._keeps_verbatim = config.longest_output, config.keeps_verbatim
        if self._is_pretrained:
            wanted = max(config.longest_input, _PRETRAINED_INPUT)
            self._longest_input = self._longest_passage = min(wanted, self._max_positions - 1)
        else:
            # Allow twice the training length: half a sentence translates badly, and a rare name,
            # spelled letter by letter, can make a short sentence long.
            self._longest_passage = min(2 * config.longest_input, self._max_positions - 1)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        lengths = tf.maximum(usual_limit(source_lengths), self._longest_output + 1)
        return tf.minimum(lengths, self._max_positions)

    def decode(
        self, tokens: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        texts, scores, log_probs, lengths = self._finished(tokens, beam_size)
        rewarded = tf.where(scores > IMPOSSIBLE / 2, log_probs + self.word_reward * lengths, scores)
        scores = tf.where(tf.equal(self.word_reward, 0.0), scores, rewarded)
        scores, order = tf.math.top_k(scores, beam_size)
        return tf.gather(texts, order, batch_dims=1), scores

    def finished(self, lines: Sequence[str], beam_size: int) -> list[list[Finished]]:
        """The sentences that a search of each whole line ends with, before any word reward."""

        def search(text: tf.Tensor, beams: tf.Tensor) -> Any:
            tokens = self.tokenize(valid_text(text))[:, : self._longest_passage]
            texts, *measures = self._finished(tokens, beams)
            return stripped(texts), *measures

        graph = traced(search, LINES, tf.TensorSpec([], tf.int32))
        found = search_lines(lambda text, _, beams: graph(text, beams), lines, beam_size, 0, 1.0)
        return [
            [
                Finished(t.decode(), p, n)
                for t, s, p, n in zip(*row, strict=True)
                if s > IMPOSSIBLE / 2
            ]
            for row in found
        ]

    def _finished(self, tokens: tf.RaggedTensor, beam_size: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Texts, scores, log-probabilities and lengths, each `[B, K]`."""
        source_ids = self.source.special.as_sentences(self.source.ids(tokens))
        encoded = self.model.encode(source_ids, training=False)
        max_lengths = self.max_lengths(self.source.special.token_count(source_ids))
        copies_unknowns = self.target.copies_unknowns
        ids, scores = self.beam_search(encoded, max_lengths, beam_size, not copies_unknowns)
        if copies_unknowns:
            texts = self.target.decode_copying_unknowns(tokens, source_ids, ids)
        else:
            texts = self.target.decode(ids)
        lengths = tf.cast(self.target.special.token_count(ids), tf.float32)
        return texts, scores, scores * length_divisor(lengths, self.length_penalty), lengths

    def sentences(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        sentences, lines = super().sentences(text)
        if not self._is_pretrained and self.source.has_capitals:
            sentences = truecased(self.source, sentences)
        return sentences, lines

    def search_sentences(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A sentence with an address or emoji is translated twice: with it, and without it.

        If the model copied it, the first translation is used, since the model knows where it
        belongs. Otherwise it is inserted into the second.
        """
        if not self._keeps_verbatim:
            return super().search_sentences(text, request, beam_size)
        parts, taken = verbatim_parts(text)
        if not self._is_pretrained:
            has_symbol = contains(parts.values, r"[\pN\p{Sc}\p{So}]")
            taken |= has_symbol & ~self.source.can_spell(parts.values)
        rest = taken_out(parts, taken)
        nothing_to_do, has_taken = is_wordless(rest), counted(parts, taken) > 0
        both = tf.where(nothing_to_do, "", tf.stack([text, tf.where(has_taken, rest, "")]))
        request = request.gather(tf.tile(tf.range(tf.size(text)), [2]))
        found = super().search_sentences(tf.reshape(both, [-1]), request, beam_size)
        texts, scores = (tf.split(x, 2) for x in found)
        copied = holds_all(texts[0][:, 0], parts, taken)[:, None]
        written = tf.where(copied, texts[0], put_back(texts[1], parts, taken))
        return tf.where(nothing_to_do[:, None], text[:, None], written), tf.where(copied, *scores)

    def join(self, texts: tf.Tensor, lines: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Chinese and Japanese have no space between sentences."""
        previous = tf.pad(texts, [[1, 0], [0, 0]], constant_values="")[:-1]
        touching = contains(previous, f"[^ ]{WIDE_TERMINAL}$")
        texts = tf.where(touching, tf.strings.regex_replace(texts, "^ ", ""), texts)
        return super().join(texts, lines, count)

    def attention(self, line: str) -> dict[str, Any]:
        """The tokens of a line and of its greedy output, and the attention between them."""
        tokens = self.source.split(tf.constant([line]))[:, : self._longest_input]
        ids = self.source.special.as_sentences(self.source.ids(tokens))
        encoded, steps = self.model.encode(ids, training=False), self.max_lengths(ids.shape[1])
        output_ids, weights = unroll(self.model.decoder, encoded, feeds.greedy(), steps)
        # Leave out the attention on a pretrained model's task prefix and language token.
        weights = weights[0, :, len(getattr(self.model, "lead_ids", ())) :][:, : ids.shape[1]]
        ends = tf.equal(output_ids[0], self.target.special.end)
        outputs = tf.where(ends, "</s>", self.target.tokens(output_ids[0]))
        return {
            "source": [*(t.decode(errors="replace") for t in tokens.values.numpy()), "</s>"],
            "output": [token.decode(errors="replace") for token in outputs.numpy()],
            "weights": weights.numpy().astype(float).round(3).tolist(),
        }

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def with_beams(beams: int) -> Any:
            return traced(
                lambda text: self.serve(text, StyleRequest.uniform(tf.size(text)), beams), LINES
            )

        return {"serving_default": with_beams(beam_size), "greedy": with_beams(1)}
