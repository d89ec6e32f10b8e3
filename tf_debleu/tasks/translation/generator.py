"""The generator of a translation run."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.decoding import feeds
from tf_debleu.decoding.beam import IMPOSSIBLE, length_divisor
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.decoding.unroll import unroll
from tf_debleu.inference.generator import LINES, Generator, StyleRequest, search_lines, traced
from tf_debleu.inference.segments import Segments
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.search_tuning import Finished
from tf_debleu.tasks.translation.truecasing import truecased
from tf_debleu.text.checks import NUMBERS, as_reason, is_normal, reasons_text
from tf_debleu.text.patterns import contains, is_wordless, stripped
from tf_debleu.text.protection import Protector
from tf_debleu.text.rows import in_rows, places_of, rows_of, selected
from tf_debleu.text.sentences import WIDE_TERMINAL
from tf_debleu.text.spans import Role, Tokens, tokenized

# T5 and BART were pretrained on inputs of this many tokens, so shorter ones are never cut.
_PRETRAINED_INPUT = 512
# In nats, for a candidate of the first and of the second reading: what it costs to be of that
# reading, and to miscopy a span. So the second reading wins only if the first went wrong.
_READING_COSTS, _MISCOPY_COSTS = (0.0, 20.0), (70.0, 30.0)


def usual_limit(source_lengths: Any) -> Any:
    """The longest output, unless training had longer targets. Lengths include the end token."""
    return 2 * source_lengths + 10


class TextTranslator(Generator):
    TRUSTS_CAPITALS = True

    def __init__(self, model: TextModel, config: RunConfig) -> None:
        super().__init__(model, config)
        self.word_reward = tf.Variable(float(config.word_reward), trainable=False)
        self.checked_search = self.search  # The checks choose among this search's candidates.
        self._protector = Protector(config)
        self._keeps_numbers = not any(
            is_normal(f"{n}_lost", config.difference_rates) for n in NUMBERS[1:]
        )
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
            return self._finished(self.tokenize(text)[:, : self._longest_passage], beams)

        graph = traced(search, LINES, tf.TensorSpec([], tf.int32))

        def with_spans(text: tf.Tensor, _: StyleRequest, beams: tf.Tensor) -> Any:
            """Only the first reading is searched. The second is for the few lines that fail."""
            tokens = tokenized(text)
            readings = self._protector.readings(tokens, *self._roles(tokens))
            texts, *measures = graph(readings.texts[: len(text)], beams)
            restored = self._protector.restored(readings, tf.tile(texts, [2, 1]))
            return stripped(restored.texts[: len(text)]), *measures

        found = search_lines(with_spans, lines, beam_size, 0, 1.0)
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

    def _with_length_penalty(self, penalty: float) -> list[tuple[tf.Variable, float]]:
        """A word reward would overrule the penalty."""
        return [*super()._with_length_penalty(penalty), (self.word_reward, 0.0)]

    def _search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """Lines `[B]` to texts, scores and the reasons for which the checks mark them `[B, K]`."""
        segments, count = self.segments(text), tf.size(text)
        texts, scores, flags = self._translated(segments, beam_size)
        # Chinese and Japanese have no space between sentences.
        previous = tf.pad(texts, [[1, 0], [0, 0]], constant_values="")[:-1]
        touching = contains(previous, f"[^ ]{WIDE_TERMINAL}$")
        texts = tf.where(touching, tf.strings.regex_replace(texts, "^ ", ""), texts)
        scores, faults = (
            tf.math.unsorted_segment_sum(x, segments.lines, count)
            for x in (scores, tf.cast(flags, tf.int32))
        )
        return segments.joined(texts, count), scores, reasons_text(faults > 0)

    def _translated(self, segments: Segments, beam_size: tf.Tensor) -> list[tf.Tensor]:
        """The texts, scores and flags of each segment's K best candidates.

        A sentence with spans may be searched in two readings, whose candidates compete.
        """
        tokens, (roles, optional) = segments.tokens, self._roles(segments.tokens)
        is_text = (roles == Role.PLAIN) | optional
        has_words = tokens.total(is_text & ~is_wordless(tokens.values)) > 0
        is_copied = segments.is_layout | (~has_words & self._keeps_verbatim)
        readings = self._protector.readings(tokens, roles, optional)
        sources = tf.where(tf.tile(is_copied, [2]), "", readings.texts)
        texts, scores, truncated = self._search_readings(sources, beam_size)
        texts, miscopied, guessed = self._protector.restored(
            readings._replace(texts=sources), texts
        )
        is_read, both = sources != "", tf.tile(segments.texts, [2])
        flags, costs = self.checker(tf.where(is_read, both, ""), texts)
        flags |= as_reason(guessed, "guessed") | as_reason(truncated[:, None], "truncated")
        reading = (tf.range(2 * tokens.count) // tokens.count)[:, None]
        costs += tf.gather(_READING_COSTS, reading)
        costs += tf.where(miscopied, tf.gather(_MISCOPY_COSTS, reading), 0.0)
        texts = tf.where(is_read[:, None], texts, both[:, None])
        scores = tf.where(is_read[:, None] | (reading == 0), scores, IMPOSSIBLE)

        texts, scores, costs, flags = (
            tf.concat(tf.split(x, 2), axis=1) for x in (texts, scores, costs, flags)
        )  # [N, 2 K]
        totals, order = tf.math.top_k(scores - costs, beam_size)
        texts, costs, flags = (tf.gather(x, order, batch_dims=1) for x in (texts, costs, flags))
        # The best candidate keeps the model's score.
        return [texts, totals + costs[:, :1], flags]

    def _roles(self, tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
        """The protector's roles, with what a vocabulary cannot spell, and which are optional.

        A pretrained model gets a stand-in for any such word. Only numbers and symbols are put back
        if it leaves them out, since the task may be to drop a name.
        """
        roles = self._protector.roles(tokens)
        roles, nothing = (
            tf.where(roles == Role.LAYOUT, Role.PLAIN, roles),
            tf.zeros_like(roles, "bool"),
        )
        keeps_symbols, is_plain = self._keeps_verbatim and self._keeps_numbers, tokens.kinds == 0
        if self.target.copies_unknowns or not (self._is_pretrained or keeps_symbols):
            return roles, nothing
        has_symbol = is_plain & contains(tokens.values, r"[\pN\p{Sc}\p{So}]")
        asked = is_plain if self._is_pretrained else has_symbol
        words = tf.where(asked, tokens.values, "")
        unspellable = ~self.source.can_spell(words)
        if copied := "".join(rf"\x{{{ord(c):x}}}" for c in self.source.copied_characters):
            unspellable |= contains(words, f"[{copied}]")
        role = tf.where(~is_wordless(tokens.values) & self._is_pretrained, Role.WORD, Role.SIGN)
        return tf.where(unspellable, role, roles), unspellable & ~(has_symbol & keeps_symbols)

    def _search_readings(self, sources: tf.Tensor, beam_size: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Texts and scores `[N, K]`, and whether the end of each source had to be left out."""
        if not self._is_pretrained and self.source.has_capitals:
            sources = truecased(self.source, sources)
        tokens = self.tokenize(sources)
        truncated = (tokens.row_lengths() > self._longest_passage) & ~self.may_cut()
        fits = (places_of(tokens) < self._longest_passage) | self.may_cut()
        values, rows = selected(fits, tokens.values, rows_of(tokens))
        tokens = in_rows(values, rows, tokens.nrows())
        request = StyleRequest.uniform(tf.size(sources))
        return *self.search_sentences(tokens, request, beam_size), truncated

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
        def signature(serve: Any, beams: int) -> Any:
            return traced(
                lambda text: serve(text, StyleRequest.uniform(tf.size(text)), beams), LINES
            )

        return {
            "serving_default": signature(self.serve, beam_size),
            "greedy": signature(self.serve, 1),
            "with_checks": signature(self.serve_with_checks, beam_size),
        }
