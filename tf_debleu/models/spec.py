"""What tells one Transformer from another, and the weights that follow from it."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import tensorflow as tf

Shapes = dict[str, tuple[int, ...]]


@dataclasses.dataclass(frozen=True)
class StackSpec:
    """An encoder or a decoder."""

    vocabulary_size: int
    layers: int
    heads: int
    head_width: int
    hidden_size: int  # of the feed-forward layers
    attention_bias: bool = True
    # Dropout acts on the input, and then on what each sublayer, or each whole block, adds.
    dropout_after: Literal["sublayer", "block"] = "sublayer"
    # Whether the input and each block have a random stream of their own, or use the model's.
    own_dropout_streams: bool = False


@dataclasses.dataclass(frozen=True)
class TransformerSpec:
    width: int
    encoder: StackSpec | None
    decoder: StackSpec
    # Marian and fairseq put all the sines before the cosines, each with frequencies of its own.
    positions: Literal["sinusoidal", "marian", "fairseq", "learned", "relative"]
    max_positions: int = 0  # 0 for no limit
    relative_buckets: int = 32
    relative_max_distance: int = 128
    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    normalize_first: bool = True  # Pre-norm, with one more norm after the last block.
    normalize_embeddings: bool = False
    scale_queries: bool = True
    activation: Callable[[tf.Tensor], tf.Tensor] = tf.nn.relu
    gated: bool = False
    feed_forward_bias: bool = True
    shared_embeddings: bool = True  # One table serves the encoder and the decoder.
    embedding_scale: float = 1.0
    tied_output: bool = True  # The decoder's embeddings also make the logits.
    output_scale: float = 1.0
    output_bias: bool = False
    new_ids: range = range(0)  # tokens whose rows train even if their tables are frozen

    @property
    def stacks(self) -> dict[str, StackSpec]:
        return ({"encoder": self.encoder} if self.encoder else {}) | {"decoder": self.decoder}

    def embeddings_name(self, side: str) -> str:
        return f"{'shared' if self.shared_embeddings else side}.embeddings"

    @property
    def head_name(self) -> str:
        return self.embeddings_name("decoder") if self.tied_output else "shared.output_table"

    @property
    def table_names(self) -> list[str]:
        """The weights that have a row for each token."""
        return [*dict.fromkeys([*map(self.embeddings_name, self.stacks), self.head_name])]


def weight_shapes(spec: TransformerSpec) -> Shapes:
    """Every weight by our name for it, such as `decoder.0.self_attention.query.kernel`."""
    shapes: Shapes = {}

    def dense(name: str, inputs: int, outputs: int, has_bias: bool) -> None:
        shapes[f"{name}.kernel"] = (inputs, outputs)
        if has_bias:
            shapes[f"{name}.bias"] = (outputs,)

    def norm(name: str) -> None:
        shapes[f"{name}.gamma"] = (spec.width,)
        if spec.norm == "layer":
            shapes[f"{name}.beta"] = (spec.width,)

    def attention(name: str, stack: StackSpec) -> None:
        norm(f"{name}.norm")
        inner = stack.heads * stack.head_width
        for role in ("query", "key", "value"):
            dense(f"{name}.{role}", spec.width, inner, stack.attention_bias)
        dense(f"{name}.output", inner, spec.width, stack.attention_bias)

    def feed_forward(name: str, stack: StackSpec) -> None:
        norm(f"{name}.norm")
        for role in ("gate", "linear") if spec.gated else ("hidden",):
            dense(f"{name}.{role}", spec.width, stack.hidden_size, spec.feed_forward_bias)
        dense(f"{name}.output", stack.hidden_size, spec.width, spec.feed_forward_bias)

    for side, stack in spec.stacks.items():
        shapes[spec.embeddings_name(side)] = (stack.vocabulary_size, spec.width)
        if spec.positions == "learned":
            shapes[f"{side}.positions"] = (spec.max_positions, spec.width)
        if spec.positions == "relative":
            shapes[f"{side}.relative_bias"] = (spec.relative_buckets, stack.heads)
        if spec.normalize_embeddings:
            norm(f"{side}.embedding_norm")
        for n in range(stack.layers):
            attention(f"{side}.{n}.self_attention", stack)
            if side == "decoder" and spec.encoder:
                attention(f"{side}.{n}.cross_attention", stack)
            feed_forward(f"{side}.{n}.feed_forward", stack)
        if spec.normalize_first:
            norm(f"{side}.final_norm")
    if not spec.tied_output:
        shapes["shared.output_table"] = (spec.decoder.vocabulary_size, spec.width)
    if spec.output_bias:
        shapes["shared.output_bias"] = (1, spec.decoder.vocabulary_size)
    for name in spec.table_names if spec.new_ids else ():  # See `layers.new_rows`.
        shapes[f"{name}.changes"] = (len(spec.new_ids), spec.width)
        shapes[f"{name}.gains"] = (len(spec.new_ids), 1)
    return shapes


def gelu(x: tf.Tensor, approximate: bool = False) -> tf.Tensor:
    """Computed in float32, because a CPU's `erf` is several times slower in half precision."""
    return tf.cast(tf.nn.gelu(tf.cast(x, tf.float32), approximate), x.dtype)
