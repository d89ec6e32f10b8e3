"""Text in, text out: the one graph behind dev scores, `generate` and the export."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import tensorflow as tf

from tf_debleu.decoding.beam import IMPOSSIBLE, Guide, Hypotheses, beam_search
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.inference.passages import cut_to_length, in_batches
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.patterns import CUT, split_at_cuts, stripped, valid_text
from tf_debleu.text.rows import rows_of
from tf_debleu.text.sentences import split_sentences

LINES, FLOATS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None])
# Limits on the lines of one call from Python. Each beam counts as a copy of its line.
_BATCH_CHARACTERS = 24_000
_BATCH_ROWS = 600


class Candidate(NamedTuple):
    text: str
    score: float


class StyleRequest(NamedTuple):
    """The style in which to write each line. A translator ignores it."""

    labels: tf.Tensor  # int32 [B]
    strengths: tf.Tensor  # float32 [B], 1 as in training

    @classmethod
    def uniform(cls, rows: int | tf.Tensor, label: int = 0, strength: float = 1.0) -> Self:
        return cls(tf.fill([rows], label), tf.fill([rows], float(strength)))

    def gather(self, rows: tf.Tensor) -> "StyleRequest":
        return StyleRequest(*(tf.gather(part, rows) for part in self))


def traced(function: Callable[..., Any], *signature: Any) -> Any:
    return tf.function(function, input_signature=signature, autograph=False)


class Generator(tf.Module):
    """Tokenises, searches and detokenises in one graph.

    `search` splits lines into sentences, cuts long sentences into passages, decodes the passages in
    batches, and joins the outputs into lines again. A task gives `decode` and `signatures`.
    """

    def __init__(self, model: Any, config: RunConfig) -> None:
        super().__init__()
        self.source, self.target = model.source, model.target
        # A variable, so that trying another needs no new trace.
        self.length_penalty = tf.Variable(float(config.length_penalty), trainable=False)
        self._longest_input, self._single_sentences = config.longest_input, config.single_sentences
        self._longest_passage = config.longest_input
        # The lambda hides the Keras objects from the export, which needs only their variables.
        self._model = lambda: model
        groups = model.variable_groups()
        self._variables = [w.value for name in groups if name != "judge" for w in groups[name]]
        request = StyleRequest(tf.TensorSpec([None], tf.int32), FLOATS)
        self.search = traced(self._search, LINES, request, tf.TensorSpec([], tf.int32))

    @property
    def model(self) -> Any:
        return self._model()

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to the tokens that `decode` gets, and that `longest_input` counts."""
        return self.source.split(text)

    def decode(
        self, tokens: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A batch of passages to texts and scores `[B, K]`. Each text has its leading space."""
        raise NotImplementedError

    def signatures(self, beam_size: int) -> dict[str, Any]:
        """The export's functions, which call `serve`: `serving_default`, `greedy` and any more."""
        raise NotImplementedError

    def beam_search(
        self,
        encoded: Encoded,
        max_lengths: tf.Tensor,
        beam_size: int | tf.Tensor,
        ban_unknown: bool = False,
        guide: Guide | None = None,
    ) -> Hypotheses:
        special, decoder = self.target.special, self.model.decoder
        banned = self.target.banned or [[special.pad], [special.start]]
        ids = [run[0] for run in banned if len(run) == 1] + [special.unknown] * ban_unknown
        phrases, penalty = [run for run in banned if len(run) > 1], self.length_penalty
        return beam_search(decoder, encoded, max_lengths, beam_size, penalty, ids, guide, phrases)

    def serve(self, text: tf.Tensor, request: StyleRequest, beam_size: int) -> dict[str, tf.Tensor]:
        return {"text": self.search(text, request, tf.constant(beam_size))[0][:, 0]}

    def export(self, path: Path, beam_size: int) -> None:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(self, str(path), self.signatures(beam_size), options)

    def n_best(
        self, lines: Sequence[str], beam_size: int, label: int = 0, strength: float = 1.0
    ) -> list[list[Candidate]]:
        """Up to `beam_size` outputs for each line, best first. `label` is the style to write."""
        return [
            [Candidate(t.decode(), s) for t, s in zip(*row, strict=True) if s > IMPOSSIBLE / 2]
            for row in search_lines(self.search, lines, beam_size, label, strength)
        ]

    def generate(self, lines: Sequence[str], beam_size: int, label: int = 0) -> list[str]:
        return [candidates[0].text for candidates in self.n_best(lines, beam_size, label)]

    def sentences(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Splits lines `[B]` into sentences `[N]`, and gives the line of each.

        If the model was trained on lines of several sentences, only lines that are longer than any
        it has seen are split.
        """
        text = valid_text(text)
        sentences = split_sentences(text)
        if not self._single_sentences:
            lengths = self.tokenize(tf.where(sentences.row_lengths() > 1, text, "")).row_lengths()
            marked = tf.strings.unsorted_segment_join(
                sentences.values, rows_of(sentences), tf.size(text), CUT
            )
            sentences = split_at_cuts(tf.where(lengths > self._longest_input, marked, text))
        return sentences.values, rows_of(sentences)

    def search_sentences(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Sentences `[N]` to texts and scores `[N, K]`. Each text has its leading space."""
        passages, rows = cut_to_length(self.tokenize(text), self._longest_passage)
        texts, scores = in_batches(
            self.decode, (tf.string, tf.float32), passages, request.gather(rows), beam_size
        )
        count = tf.size(text)
        joined = tf.strings.unsorted_segment_join(texts, rows, count)
        return joined, tf.math.unsorted_segment_sum(scores, rows, count)

    def join(self, texts: tf.Tensor, lines: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Joins the texts `[N, K]` of sentences into `count` lines. `lines` has each one's line."""
        return stripped(tf.strings.unsorted_segment_join(texts, lines, count))

    def _search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Lines `[B]` to texts and scores `[B, K]`. A blank line gives blank texts."""
        sentences, lines = self.sentences(text)
        texts, scores = self.search_sentences(sentences, request.gather(lines), beam_size)
        count = tf.size(text)
        return self.join(texts, lines, count), tf.math.unsorted_segment_sum(scores, lines, count)


def search_lines(
    search: Callable[..., Iterable[tf.Tensor]],
    lines: Sequence[str],
    beam_size: int,
    label: int,
    strength: float,
) -> list[tuple[Any, ...]]:
    """Calls `search` on batches of lines of similar length. Returns each line's outputs."""
    batches: list[list[int]] = []
    for row in sorted(range(len(lines)), key=lambda row: len(lines[row])):
        room = min(_BATCH_CHARACTERS // max(1, len(lines[row])), _BATCH_ROWS) // beam_size
        if not batches or len(batches[-1]) >= room:
            batches.append([])
        batches[-1].append(row)
    results: dict[int, tuple[Any, ...]] = {}
    for rows in batches:
        text = tf.constant([lines[row] for row in rows])
        found = search(
            text, StyleRequest.uniform(len(rows), label, strength), tf.constant(beam_size)
        )
        results |= zip(rows, zip(*(x.numpy().tolist() for x in found), strict=True), strict=True)
    return [results[row] for row in range(len(lines))]
