"""The generator of the fluent preset: a beam of rewrites, ranked by the model's critic."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.decoding.beam import IMPOSSIBLE, length_divisor
from tf_debleu.inference.generator import FLOATS, LINES, StyleRequest, search_lines, traced
from tf_debleu.inference.passages import cut_to_length, in_batches
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.fluent import ranking
from tf_debleu.tasks.fluent.model import FluentModel
from tf_debleu.tasks.fluent.ngram_counts import NgramPenalty
from tf_debleu.tasks.fluent.plain import plain
from tf_debleu.tasks.fluent.respelling import keeps_names, keeps_verbatim, respelled
from tf_debleu.tasks.fluent.rewrites import Rewrite
from tf_debleu.tasks.style.generator import StyleGenerator
from tf_debleu.tensors.graphs import repeat_rows

# A passage with more tokens, which only a very long word can cause, is left unchanged.
_MAX_TOKENS = 256
_EXTRA_LENGTH = 8
# A candidate that lost a name or a number is replaced by its source, and loses this many nats.
_FALLBACK_PENALTY = 20.0
_NEARLY_BEST = 2.0  # in nats
_FEATURES = ("search", "guidance", "repeats", *ranking.MEASURES)
_GUIDE = NgramPenalty(style=1.2, context=0.4)


class FluentRewriter(StyleGenerator):
    def __init__(self, model: FluentModel, config: RunConfig) -> None:
        super().__init__(model, config)
        self.words, self._detached_clitics = model.words, config.detached_clitics
        self._max_tokens = min(model.max_positions or _MAX_TOKENS, _MAX_TOKENS)
        self._ranking_weights = dict(config.ranking_weights or ranking.WEIGHTS)
        self.rank = traced(self._rank, *self.search.input_signature)

    def rewrite(
        self, lines: Sequence[str], beam_size: int, label: int, strength: float = 1.0
    ) -> list[Rewrite]:
        found = search_lines(self._best, lines, beam_size, label, strength)
        return [Rewrite(text.decode(), *scores) for text, *scores in found]

    def best_few(self, lines: Sequence[str], beam_size: int, label: int) -> list[list[Rewrite]]:
        """Each line's best rewrite, and the others that rank nearly as high."""

        def search(*arguments: Any) -> tuple[tf.Tensor, ...]:
            rewrites, totals = self.rank(*arguments)
            return totals >= totals[:, :1] - _NEARLY_BEST, *rewrites

        return [
            [Rewrite(text.decode(), *rest) for kept, text, *rest in zip(*row, strict=True) if kept]
            for row in search_lines(search, lines, beam_size, label, 1.0)
        ]

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def with_scores(
            text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor, min_confidence: tf.Tensor
        ) -> dict[str, tf.Tensor]:
            request = self.checked_request(text, style, strength)
            best = self._best(text, request, tf.constant(beam_size))
            doubtful = best.confidence < tf.broadcast_to(min_confidence, tf.shape(text))
            return best._replace(text=tf.where(doubtful, text, best.text))._asdict()

        own = {"with_scores": traced(with_scores, LINES, LINES, FLOATS, FLOATS)}
        return super().signatures(beam_size) | own

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.words.split(text)

    def _search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        rewrites, totals = self.rank(text, request, beam_size)
        return rewrites.text, totals

    def _best(self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor) -> Rewrite:
        return Rewrite(*(field[:, 0] for field in self.rank(text, request, beam_size)[0]))

    def _rank(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[Rewrite, tf.Tensor]:
        """Each line's candidates and their ranking scores, as `[B, K]` tensors, best first."""
        # A passage is a sentence or, if that is too long for the model, a part of one.
        segments = self.segments(text)
        words = self.tokenize(segments.sentences())
        words, segment_of_passage = cut_to_length(words, self._longest_input)
        line_ids = tf.gather(segments.lines, segment_of_passage)
        request = request.gather(line_ids)
        dtypes = tf.string, dict.fromkeys(_FEATURES, tf.float32)
        texts, features = in_batches(self.candidates, dtypes, words, request, beam_size)
        style_scale = self._settings.rerank * request.strengths[:, None]
        totals = ranking.totals(features, self._ranking_weights, style_scale)
        totals = tf.where(features["search"] > IMPOSSIBLE / 2, totals, IMPOSSIBLE)
        totals, order = tf.math.top_k(totals, beam_size)
        style, fluency = (tf.exp(features[name]) for name in ("style", "fluency"))
        fields = Rewrite(texts, style, fluency, features["content"], ranking.confidences(features))
        texts, *scores = (tf.gather(x, order, batch_dims=1) for x in fields)
        rows = tf.shape(text)[0]
        # A line of several passages gets the worst of their scores. A blank line gets 1.
        scores = [tf.minimum(tf.math.unsorted_segment_min(x, line_ids, rows), 1.0) for x in scores]
        texts = tf.strings.unsorted_segment_join(texts, segment_of_passage, segments.tokens.count)
        rewrites = Rewrite(segments.joined(texts, rows), *scores)
        return rewrites, tf.math.unsorted_segment_sum(totals, line_ids, rows)

    def candidates(
        self, words: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """Texts `[B, K]` for the passages `words`, and each ranking feature `[B, K]`."""
        model, pieces, special = self.model, self.source.pieces, self.source.special
        whole = pieces.split(plain(self.words.spelling, words))
        tokens = whole[:, : self._max_tokens - 1]
        source_ids = special.as_sentences(pieces.ids(tokens))
        encoded = model.encode(source_ids, training=False)
        labels = self._names.whole_styles(request.labels, lambda: model.criticise(encoded).styles())
        lengths, traits = special.token_count(source_ids), model.traits(labels)
        ids, scores = self.beam_search(
            model.in_style(encoded, labels, request.strengths),
            tf.minimum(lengths + lengths // 4 + _EXTRA_LENGTH, self._max_tokens),
            beam_size,
            guide=functools.partial(self._guide, traits, request.strengths),
        )

        texts = pieces.decode_copying_unknowns(tokens, source_ids, ids)
        outputs = self.words.split(tf.reshape(texts, [-1]))
        sources = tf.gather(words, repeat_rows(tf.range(tf.size(lengths)), beam_size))
        usable = keeps_names(self.words, sources, outputs) & (outputs.row_lengths() > 0)
        usable &= repeat_rows(whole.row_lengths() < self._max_tokens, beam_size)
        texts = respelled(self.words, sources, outputs, self._detached_clitics)
        source_text = tf.strings.reduce_join(sources, axis=1)
        usable &= keeps_verbatim(source_text, texts)
        texts = tf.where(usable, texts, source_text)
        repeats = tf.where(usable, ranking.new_repeats(self.words.spelling, sources, outputs), 0.0)
        texts, usable, repeats, is_copy = (
            tf.reshape(x, tf.shape(scores)) for x in (texts, usable, repeats, texts == source_text)
        )
        width = tf.maximum(tf.shape(ids)[2], tf.shape(source_ids)[1])
        ids, copies = special.widened(ids, width), special.widened(source_ids, width)
        ids = tf.where(usable[..., None], ids, copies[:, None])

        def measured(candidate: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
            beam, copied = candidate
            penalty = _guidance(model.ngrams.of_sentences(beam, traits), request.strengths)
            guidance = penalty / length_divisor(special.token_count(beam), self.length_penalty)
            return ranking.measures(model, source_ids, beam, labels, copied) | {
                "guidance": guidance
            }

        # One beam at a time, so that memory does not grow with the beam size.
        features = tf.map_fn(
            measured,
            (tf.transpose(ids, [1, 0, 2]), tf.transpose(is_copy)),
            fn_output_signature=dict.fromkeys([*ranking.MEASURES, "guidance"], FLOATS),
            parallel_iterations=1,
        )
        scores -= _FALLBACK_PENALTY * tf.cast(~usable, tf.float32)
        features = tf.nest.map_structure(tf.transpose, features)
        return texts, features | {"search": scores, "repeats": repeats}

    def _guide(
        self,
        traits: tf.Tensor,
        strengths: tf.Tensor,
        rows: tf.Tensor,
        beams: tf.Tensor,
        tokens: tf.Tensor,
    ) -> tf.Tensor:
        """The n-gram penalty of each next token. Without it the beam fills with synonyms for one
        edit, and never makes a second.
        """
        earlier = tf.pad(beams, [[0, 0], [0, 0], [2, 0]], constant_values=-1)
        traits, strengths = (tf.gather(x, rows)[:, None, None] for x in (traits, strengths))
        penalty = self.model.ngrams.of_tokens(
            tokens, earlier[..., -1:], earlier[..., -2:-1], traits
        )
        return _guidance(penalty, strengths)


def _guidance(penalty: NgramPenalty, strengths: tf.Tensor) -> tf.Tensor:
    return _GUIDE.style * strengths * penalty.style + _GUIDE.context * penalty.context
