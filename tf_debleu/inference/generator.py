"""Text in, text out: the one graph behind dev scores, `generate` and the export."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import tensorflow as tf

from tf_debleu.decoding.beam import IMPOSSIBLE, Guide, Hypotheses, beam_search
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.inference.passages import cut_to_length, in_batches
from tf_debleu.inference.segments import Segments, segmented
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.checks import Checker, reasons_text
from tf_debleu.text.spans import Role, tokenized

LINES, FLOATS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None])
# Limits on the lines of one call from Python. Each beam counts as a copy of its line.
_BATCH_CHARACTERS = 24_000
_BATCH_ROWS = 600
# Whether to split texts into sentences: never, as the training pairs show, or always.
NEVER, AS_TRAINED, ALWAYS = range(3)


class Candidate(NamedTuple):
    text: str
    score: float
    reasons: tuple[str, ...] = ()  # for which the checks mark it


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

    TRUSTS_CAPITALS = False  # as for `split_sentences`

    def __init__(self, model: Any, config: RunConfig) -> None:
        super().__init__()
        self.source, self.target = model.source, model.target
        # A variable, so that trying another needs no new trace.
        self.length_penalty = tf.Variable(float(config.length_penalty), trainable=False)
        self._splitting = tf.Variable(float(AS_TRAINED), trainable=False)
        self._in_use = threading.RLock()
        self.checker, self._unprotected = Checker(config), tuple(config.unprotected)
        self._by_sentence = config.by_sentence
        self._longest_input, self._single_sentences = config.longest_input, config.single_sentences
        self._longest_passage = config.longest_input
        # The lambda hides the Keras objects from the export, which needs only their variables.
        self._model = lambda: model
        groups = model.variable_groups()
        self._variables = [w.value for name in groups if name != "judge" for w in groups[name]]
        request = StyleRequest(tf.TensorSpec([None], tf.int32), FLOATS)
        self.search = traced(self._search, LINES, request, tf.TensorSpec([], tf.int32))
        self.checked_search = traced(self._checked_search, *self.search.input_signature)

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
        banned = self.target.banned or [[i] for i in sorted({special.pad, special.start})]
        ids = [run[0] for run in banned if len(run) == 1] + [special.unknown] * ban_unknown
        phrases, penalty = [run for run in banned if len(run) > 1], self.length_penalty
        return beam_search(decoder, encoded, max_lengths, beam_size, penalty, ids, guide, phrases)

    def serve(self, text: tf.Tensor, request: StyleRequest, beam_size: int) -> dict[str, tf.Tensor]:
        return {"text": self.search(text, request, tf.constant(beam_size))[0][:, 0]}

    def serve_with_checks(
        self, text: tf.Tensor, request: StyleRequest, beam_size: int
    ) -> dict[str, tf.Tensor]:
        texts, _, reasons = self.checked_search(text, request, tf.constant(beam_size))
        return {"text": texts[:, 0], "checks": reasons[:, 0]}

    @contextlib.contextmanager
    def searching_with(
        self, length_penalty: float | None, split_sentences: bool | None
    ) -> Iterator[None]:
        """Overrules the run's settings that are given. Other threads wait, as they share them."""
        changes = [] if length_penalty is None else self._with_length_penalty(length_penalty)
        if split_sentences is not None:
            changes.append((self._splitting, ALWAYS if split_sentences else NEVER))
        with self._in_use, contextlib.ExitStack() as stack:
            for variable, value in changes:
                stack.callback(variable.assign, variable.numpy())
                variable.assign(value)
            yield

    def _with_length_penalty(self, penalty: float) -> list[tuple[tf.Variable, float]]:
        return [(self.length_penalty, penalty)]

    def export(self, path: Path, beam_size: int) -> None:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(self, str(path), self.signatures(beam_size), options)

    def n_best(
        self, lines: Sequence[str], beam_size: int, label: int = 0, strength: float = 1.0
    ) -> list[list[Candidate]]:
        """Up to `beam_size` outputs for each line, best first. `label` is the style to write."""
        return [
            [
                Candidate(text.decode(), score, reasons_of(reasons))
                for text, score, reasons in zip(*row, strict=True)
                if score > IMPOSSIBLE / 2
            ]
            for row in search_lines(self.checked_search, lines, beam_size, label, strength)
        ]

    def generate(self, lines: Sequence[str], beam_size: int, label: int = 0) -> list[str]:
        found = search_lines(self.search, lines, beam_size, label, 1.0)
        return [texts[0].decode() for texts, *_ in found]

    def segments(self, text: tf.Tensor) -> Segments:
        """Splits lines `[B]` into layout and sentences, if the task goes sentence by sentence.

        If the model was trained on lines of several sentences, only those that are longer than any
        it has seen are split.
        """

        def should_split(blocks: tf.Tensor) -> tf.Tensor:
            usual = tf.fill(tf.shape(blocks), self._by_sentence)
            if self._by_sentence and not self._single_sentences:
                usual = self.tokenize(blocks).row_lengths() > self._longest_input
            return tf.where(tf.equal(self._splitting, AS_TRAINED), usual, self.may_cut())

        tokens = tokenized(text)
        is_layout = tokens.roles(self._unprotected) == Role.LAYOUT
        is_layout &= self._by_sentence | self.may_cut()
        return segmented(tokens, is_layout, should_split, self.TRUSTS_CAPITALS)

    def may_cut(self) -> tf.Tensor:
        """Whether the outputs for the parts of a text make up the output for the whole."""
        return self._splitting >= (AS_TRAINED if self._by_sentence else ALWAYS)

    def search_sentences(
        self, tokens: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """N tokenised sentences to texts and scores `[N, K]`. Each text has its leading space."""
        passages, rows = cut_to_length(tokens, self._longest_passage)
        texts, scores = in_batches(
            self.decode, (tf.string, tf.float32), passages, request.gather(rows), beam_size
        )
        count = tokens.nrows()
        joined = tf.strings.unsorted_segment_join(texts, rows, count)
        return joined, tf.math.unsorted_segment_sum(scores, rows, count)

    def _search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """Lines `[B]` to texts and scores `[B, K]`. A blank line gives blank texts."""
        segments, count = self.segments(text), tf.size(text)
        tokens, lines = self.tokenize(segments.sentences()), segments.lines
        texts, scores = self.search_sentences(tokens, request.gather(lines), beam_size)
        return segments.joined(texts, count), tf.math.unsorted_segment_sum(scores, lines, count)

    def _checked_search(
        self, text: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """`search`, and for each text the reasons for which it is marked, between commas."""
        texts, scores = self.search(text, request, beam_size)
        return texts, scores, reasons_text(self.checker(text, texts)[0])


def reasons_of(text: bytes) -> tuple[str, ...]:
    return tuple(filter(None, text.decode().split(",")))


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
