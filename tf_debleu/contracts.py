"""What models, decoding loops and objectives agree on.

Shapes: B batch, S source steps, T target steps, V vocabulary, E embedding, D hidden, K beams or
samples. A `_mask` is true on real tokens.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
PAD_ID, BOS_ID, EOS_ID, UNK_ID = range(len(SPECIAL_TOKENS))

# The current values of a phase's knobs, as float32 scalars.
Knobs = Mapping[str, tf.Tensor]


class Batch(NamedTuple):
    """One replica's part of a training step. Each row of ids ends in EOS, then padding."""

    source_ids: tf.Tensor  # [B, S]
    target_ids: tf.Tensor  # [B, T]
    labels: tf.Tensor  # [B], the style of each sentence; zeros in translation
    seed: tf.Tensor  # [2], differs between runs, steps and replicas


class Encoded(NamedTuple):
    """All that a decoder may know of its input."""

    outputs: tf.Tensor  # [B, S, D]
    mask: tf.Tensor  # [B, S]
    summary: tf.Tensor  # [B, any], the sentence as one vector; in the style model, [z; c]


class Shortlist(NamedTuple):
    """A soft token cut down to its likeliest few entries."""

    ids: tf.Tensor  # [..., k]
    values: tf.Tensor  # [..., k], logits or probs


class Rollout(NamedTuple):
    """A decode. Position `t` stands where `target_ids[:, t]` does."""

    tokens: Any  # ids [B, T], probs [B, T, V] or a Shortlist [B, T, k], as fed back
    attention: tf.Tensor  # [B, T, S]


class Step(Protocol):
    def __call__(
        self, inputs: tf.Tensor, t: tf.Tensor, memory: Any, state: Any, /
    ) -> tuple[tf.Tensor, Any, tf.Tensor]:
        """Embeddings `[B, E]` to features `[B, E]`, the next state and attention `[B, S]`."""


class StepDecoder(Protocol):
    """One step of generation.

    `memory` is fixed per sentence and `state` changes. Every leaf of both is batch-first, which is
    all that beam search needs to know. `state` may have K rows, side by side, for each of
    `memory`'s. No batch data is kept on a layer, so one decoder can serve several decodes at once.
    """

    vocabulary_size: int

    def embed(self, tokens: Any) -> tf.Tensor:
        """Ids `[...]` or soft tokens to embeddings `[..., E]`."""

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """The features of a step to float32 `[..., V]`."""

    def start(self, encoded: Any, max_steps: tf.Tensor) -> tuple[Any, Any]:
        """Returns `memory` and the first `state`."""

    def stepper(self, *, training: bool) -> Step:
        """Called once before a loop, so that it can lay the weights out for all the steps."""


class Decoder(StepDecoder, Protocol):
    embedding: Any  # the `TokenEmbedding` behind `embed` and `logits`

    def forward(self, inputs: tf.Tensor, memory: Any, state: Any, *, training: bool) -> tf.Tensor:
        """Embeddings `[B, T, E]` to features `[B, T, E]`, for inputs known in advance."""


class Model(Protocol):
    """What training needs of a network."""

    decoder: Decoder
    weights: list[Any]
    variables: list[Any]  # the weights and the state of dropout's random numbers

    def variable_groups(self) -> dict[str, list[Any]]:
        """Variables by the name that a phase's `Update` uses for them."""


class Translator(Model, Protocol):
    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        """Reads ids `[B, S]`."""


def under_xla() -> bool:
    """Whether the code being traced will be compiled, so that no shape may depend on a value."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def token_mask(ids: tf.Tensor) -> tf.Tensor:
    """True up to and including the first EOS of each row."""
    return tf.cumsum(tf.cast(tf.equal(ids, EOS_ID), tf.int32), axis=-1, exclusive=True) < 1


def token_count(ids: tf.Tensor) -> tf.Tensor:
    """The length of each row, its EOS included."""
    return tf.reduce_sum(tf.cast(token_mask(ids), tf.int32), axis=-1)


def end_with_eos(ids: tf.Tensor) -> tf.Tensor:
    """A decode `[B, T]` as a sentence `[B, T + 1]`: words, one EOS, then padding."""
    ids = tf.pad(tf.maximum(ids, EOS_ID), [[0, 0], [0, 1]], constant_values=EOS_ID)
    return tf.where(token_mask(ids), ids, PAD_ID)


def repeat_rows(structure: Any, times: int | tf.Tensor) -> Any:
    """`[B, ...]` to `[B * times, ...]` in every leaf, each row's copies side by side."""

    def repeat(leaf: tf.Tensor) -> tf.Tensor:
        return tf.gather(leaf, tf.range(tf.shape(leaf)[0] * times) // times)

    return tf.nest.map_structure(repeat, structure)
