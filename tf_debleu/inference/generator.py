"""Lines in, lines out: the one function behind dev scores, `generate` and the export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding.beam import IMPOSSIBLE, Hypotheses, beam_search
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.inference.passages import cut_to_length, in_batches
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.patterns import CUT, split_at_cuts, stripped, valid_text
from tf_debleu.text.rows import rows_of
from tf_debleu.text.sentences import split_sentences

LINES = tf.TensorSpec([None], tf.string)
# Of the lines that are searched in one call, times the beam.
_BATCH_CHARACTERS = 24_000
_BATCH_ROWS = 600


class Candidate(NamedTuple):
    text: str
    score: float


class StyleRequest(NamedTuple):
    """How each line is to be written. A translator ignores them."""

    labels: tf.Tensor  # int32 [B], the style
    strengths: tf.Tensor  # float32 [B], 1 as in training

    @classmethod
    def alike(cls, rows: int | tf.Tensor, label: int = 0, strength: float = 1.0) -> "StyleRequest":
        return cls(tf.fill([rows], label), tf.fill([rows], float(strength)))

    def of_rows(self, rows: tf.Tensor) -> "StyleRequest":
        return StyleRequest(*(tf.gather(part, rows) for part in self))


class Generator(tf.Module):
    """Tokenises, searches and detokenises in one graph. Subclasses say how for their task."""

    def __init__(self, model: Any, config: RunConfig) -> None:
        super().__init__()
        self.source, self.target = model.source, model.target
        chosen = config.chosen_length_penalty
        penalty = config.settings.length_penalty if chosen is None else chosen
        # A variable, so that trying another needs no new trace.
        self.length_penalty = tf.Variable(float(penalty), trainable=False)
        self._longest_input, self._single_sentences = config.longest_input, config.single_sentences
        self._longest_passage = config.longest_input
        # The export needs the variables, and none of the Keras objects around them.
        self._model = lambda: model
        groups = model.variable_groups()
        self._variables = [w.value for name in groups if name != "judge" for w in groups[name]]
        request = StyleRequest(tf.TensorSpec([None], tf.int32), tf.TensorSpec([None]))
        signature = [LINES, request, tf.TensorSpec([], tf.int32)]
        self.search = tf.function(self._search, input_signature=signature, autograph=False)

    @property
    def model(self) -> Any:
        return self._model()

    @property
    def banned_ids(self) -> list[int]:
        return sorted({self.target.special.pad, self.target.special.start})

    def read(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to the tokens that `longest_input` limits."""
        return self.source.split(text)

    def shown(self, tokens: tf.RaggedTensor, source_ids: tf.Tensor) -> tf.Tensor:
        """The ids that the model is given."""
        return source_ids

    def encode(self, source_ids: tf.Tensor, request: StyleRequest) -> Encoded:
        raise NotImplementedError

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        """Text `[B, K]` for `output_ids` `[B, K, T]`, with any space that should precede it."""
        raise NotImplementedError

    def signatures(self, beam_size: int) -> dict[str, Any]:
        """The export's functions, which call `serve`: `serving_default`, `greedy` and any more."""
        raise NotImplementedError

    def hypotheses(
        self, source_ids: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> Hypotheses:
        return beam_search(
            self.model.decoder,
            self.encode(source_ids, request),
            self.max_lengths(self.source.special.token_count(source_ids)),
            beam_size,
            self.length_penalty,
            self.banned_ids,
        )

    def serve(self, text: tf.Tensor, request: StyleRequest, beam_size: int) -> dict[str, tf.Tensor]:
        return {"text": self.search(text, request, tf.constant(beam_size))[0][:, 0]}

    def export(self, path: Path, beam_size: int) -> None:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(self, str(path), self.signatures(beam_size), options)

    def n_best(
        self, lines: Sequence[str], beam_size: int, label: int = 0, strength: float = 1.0
    ) -> list[list[Candidate]]:
        """Up to `beam_size` outputs for each line, best first. `label` is the style to write."""
        results: list[list[Candidate]] = [[] for _ in lines]
        for rows in similar_lengths(lines, beam_size):
            text = tf.constant([lines[row] for row in rows])
            request = StyleRequest.alike(len(rows), label, strength)
            texts, scores = self.search(text, request, tf.constant(beam_size))
            for row, line_texts, line_scores in zip(
                rows, texts.numpy(), scores.numpy(), strict=True
            ):
                pairs = zip(line_texts, line_scores.tolist(), strict=True)
                results[row] = [Candidate(t.decode(), s) for t, s in pairs if s > IMPOSSIBLE / 2]
        return results

    def generate(self, lines: Sequence[str], beam_size: int, label: int = 0) -> list[str]:
        return [candidates[0].text for candidates in self.n_best(lines, beam_size, label)]

    def sentences(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Lines `[B]`, cut at sentence ends where the model needs that, and the line of each part.

        It does if it was trained on one sentence at a time, or has seen no line as long.
        """
        text = valid_text(text)
        sentences = split_sentences(text)
        if not self._single_sentences:
            lengths = self.read(tf.where(sentences.row_lengths() > 1, text, "")).row_lengths()
            marked = tf.strings.unsorted_segment_join(
                sentences.values, rows_of(sentences), tf.size(text), CUT
            )
            sentences = split_at_cuts(tf.where(lengths > self._longest_input, marked, text))
        return sentences.values, rows_of(sentences)

    def search_sentences(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Texts and scores `[B, K]`, with any space that should precede each text."""
        passages, rows = cut_to_length(self.read(text), self._longest_passage)
        texts, scores = in_batches(
            self._decode, (tf.string, tf.float32), passages, request.of_rows(rows), beam_size
        )
        count = tf.size(text)
        joined = tf.strings.unsorted_segment_join(texts, rows, count)
        return joined, tf.math.unsorted_segment_sum(scores, rows, count)

    def join(self, texts: tf.Tensor, lines: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """The texts `[N, K]` of sentences, as `count` lines."""
        return stripped(tf.strings.unsorted_segment_join(texts, lines, count))

    def _search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Lines `[B]` to texts and scores `[B, K]`. A blank line gives blank texts."""
        sentences, lines = self.sentences(text)
        texts, scores = self.search_sentences(sentences, request.of_rows(lines), beam_size)
        count = tf.size(text)
        return self.join(texts, lines, count), tf.math.unsorted_segment_sum(scores, lines, count)

    def _decode(
        self, tokens: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        source_ids = self.source.special.as_sentences(self.source.ids(tokens))
        output_ids, scores = self.hypotheses(self.shown(tokens, source_ids), request, beam_size)
        padded_tokens = tf.pad(tokens.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
        return self.write(padded_tokens, source_ids, output_ids), scores


def similar_lengths(lines: Sequence[str], beam_size: int) -> list[list[int]]:
    batches: list[list[int]] = []
    for row in sorted(range(len(lines)), key=lambda row: len(lines[row])):
        room = min(_BATCH_CHARACTERS // max(1, len(lines[row])), _BATCH_ROWS) // beam_size
        if not batches or len(batches[-1]) >= room:
            batches.append([])
        batches[-1].append(row)
    return batches
