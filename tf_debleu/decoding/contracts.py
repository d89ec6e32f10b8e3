"""What models, decoding loops and objectives agree on.

Shapes: B batch, S source steps, T target steps, V vocabulary, E embedding, D hidden, K beams or
samples, R references. A `_mask` is true on real tokens.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from tf_debleu.layers.tied_log_probs import LogProbs
from tf_debleu.tensors.shortlist import Shortlist
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.tokenizer import Tokenizer

# A phase's `schedule_values`, such as the teacher mask, as float32 scalars.
ScheduleValues = Mapping[str, tf.Tensor]


class Batch(NamedTuple):
    """One replica's part of a training step. Each row of ids has an end token, then padding."""

    source_ids: tf.Tensor  # [B, S]
    target_ids: tf.Tensor  # [B, T]
    other_target_ids: tf.Tensor  # [B, R - 1, any], the source's other references; or padding
    labels: tf.Tensor  # [B], the style of each sentence; zeros in translation
    seed: tf.Tensor  # [2], differs between runs, steps and replicas


class Encoded(NamedTuple):
    """All that a decoder may know of its input."""

    outputs: tf.Tensor  # [B, S, D]
    mask: tf.Tensor  # [B, S]
    summary: tf.Tensor  # [B, any], the sentence as one vector; in the style model, [z; c]


class Prompted(NamedTuple):
    """In place of `Encoded`, for a decoder whose rows each read a first token of their own."""

    first_ids: tf.Tensor  # [B]
    context: Any


class Rollout(NamedTuple):
    """A decode. Position `t` stands where `target_ids[:, t]` does."""

    tokens: Any  # ids [B, T], probs [B, T, V] or a Shortlist [B, T, k], as fed back
    attention: tf.Tensor  # [B, T, S]


class Step(Protocol):
    def __call__(
        self, inputs: tf.Tensor, t: tf.Tensor, memory: Any, state: Any, /
    ) -> tuple[tf.Tensor, Any, tf.Tensor]:
        """Embeddings `[B, E]` to features `[B, E]`, the next state and attention `[B, S]`."""


class Head(Protocol):
    """A decoder's features `[..., E]` to its vocabulary, in float32."""

    vocabulary_size: int

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """`[..., V]`."""

    def logits_of(self, features: tf.Tensor, ids: tf.Tensor) -> Shortlist:
        """Only those logits of `[B, E]` that `ids` `[B, k]` name."""

    def shortlist(self, features: tf.Tensor, size: int, listed_ids: tf.Tensor) -> Shortlist:
        """The logits for `[B, E]` of `size` tokens: `listed_ids` `[B, N]`, and the best others.

        The backward pass touches only those tokens' weights.
        """

    def log_probs_at(
        self, features: tf.Tensor, ids: tf.Tensor, step_mask: tf.Tensor, temperature: float
    ) -> LogProbs:
        """The log-probabilities of `ids` `[B, K]` at each real step of `features` `[B, T, E]`."""

    def cross_entropy(
        self, features: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
    ) -> tf.Tensor:
        """The sum of `weights` `[...]` times the cross-entropy of `logits(features)` with `ids`."""


class Decoder(Protocol):
    """One step of generation.

    `memory` is fixed per sentence and `state` changes. Every leaf of both is batch-first, which is
    all that beam search needs to know. `state` may have K rows, side by side, for each of
    `memory`'s. No batch data is kept on a layer, so one decoder can serve several decodes at once.

    A decoder whose `forward` only loops over its step may set `is_recurrent = True`. A soft decode
    then takes its gradient through its own loop, and skips a second pass that would gain nothing.
    """

    @property
    def special(self) -> SpecialIds: ...

    @property
    def head(self) -> Head: ...

    def embed(self, tokens: Any) -> tf.Tensor:
        """Ids `[...]` or soft tokens to embeddings `[..., E]`."""

    def start(self, encoded: Any, max_steps: tf.Tensor) -> tuple[Any, Any]:
        """Returns `memory` and the first `state`."""

    def stepper(self, *, training: bool) -> Step:
        """The step that a loop repeats, with dropout on or off."""

    def forward(self, inputs: tf.Tensor, memory: Any, state: Any, *, training: bool) -> tf.Tensor:
        """Embeddings `[B, T, E]` to features `[B, T, E]`, for inputs known in advance."""


class TextModel(Protocol):
    """A network with its tokenizers, which share their special ids.

    Its class makes one with `create(config, assets)`.
    """

    source: Tokenizer
    target: Tokenizer
    decoder: Decoder
    variables: list[Any]  # the weights and the state of dropout's random numbers
    max_positions: int | None  # the most ids that a source or a target may have

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        """Reads ids `[B, S]`."""

    def variable_groups(self) -> dict[str, list[Any]]:
        """Variables by the name that a phase's `Update` uses for them."""

    def stored_weights(self) -> dict[str, Any]:
        """Every weight, by a name that no release may change."""
