"""What pretrained encoder-decoder models share. Each architecture is a subclass in its own file."""

import functools
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded, Step
from tf_debleu.errors import InputError
from tf_debleu.layers.cached_attention import Cache
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.layers.head import TableHead
from tf_debleu.layers.stack import Memory, Stack
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.text_model import Assets, picked
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.tokenizer import Tokenizer

# With its block's number, or none if it comes before the blocks.
_ENCODER_WEIGHT = re.compile(r"encoder\.(?!final)\w+\.(\d+)?")


class PretrainedConfig(NamedTuple):
    prefix: str
    dropout: float
    freeze: str = "none"


class Network(NamedTuple):
    """What an architecture makes of its backbone."""

    backbone: Any
    embeddings: Any  # [V, D], of both sides
    output_table: Any  # [V, D]
    encoder: Stack
    decoder: Stack
    source_lead: Sequence[int] = ()  # ids before each source and its prefix
    target_lead: Sequence[int] = ()  # ids that the decoder reads before its start token
    positions: int | None = None  # the most ids that either side has room for


class PretrainedDecoder:
    """A `contracts.Decoder` whose state is one key/value cache for each block."""

    def __init__(self, network: Network, special: SpecialIds, dropout: Any) -> None:
        self.special, self.head = special, TableHead(network.output_table, dropout.compute_dtype)
        self._embeddings, self._stack = network.embeddings, network.decoder
        self._lead, self._dropout = list(network.target_lead), dropout

    def embed(self, tokens: Any) -> tf.Tensor:
        return embed_tokens(tf.cast(self._embeddings, self._dropout.compute_dtype), tokens)

    def start(self, encoded: Encoded, max_steps: tf.Tensor) -> tuple[Memory, tuple[Cache, ...]]:
        stack, rows = self._stack, tf.shape(encoded.mask)[0]
        memory = stack.memory(encoded.outputs, encoded.mask)
        room, dtype = max_steps + len(self._lead), self._dropout.compute_dtype
        empty = Cache.empty(rows, stack.heads, room, stack.head_width, dtype)
        state = tuple(empty for _ in stack.blocks)
        for position, token in enumerate(self._lead):
            inputs = self.embed(tf.fill([rows], token))
            state = self._step(inputs, tf.constant(position), memory, state, False)[1]
        return memory, state

    def stepper(self, *, training: bool) -> Step:
        lead = len(self._lead)
        return lambda x, t, memory, state: self._step(x, t + lead, memory, state, training)

    def forward(
        self, inputs: tf.Tensor, memory: Memory, state: Any, *, training: bool
    ) -> tf.Tensor:
        if self._lead:
            inputs = tf.concat([self.embed(_for_each_row(self._lead, inputs)), inputs], axis=1)
        positions = tf.range(tf.shape(inputs)[1])
        dropout = functools.partial(self._dropout, training=training)
        features = self._stack.run(inputs, positions <= positions[:, None], dropout, memory)[0]
        return features[:, len(self._lead) :] if self._lead else features

    def _step(
        self, inputs: tf.Tensor, position: tf.Tensor, memory: Memory, state: Any, training: bool
    ) -> tuple[tf.Tensor, tuple[Cache, ...], tf.Tensor]:
        visible = tf.range(state[0].size_once_written()) <= position
        dropout = functools.partial(self._dropout, training=training)
        features, state, attention = self._stack.run(
            inputs[:, None], visible, dropout, memory, state, position
        )
        shape = [tf.shape(inputs)[0], tf.shape(memory.mask)[1]]
        return tf.squeeze(features, 1), state, tf.reshape(tf.reduce_mean(attention, 1), shape)


class PretrainedModel:
    """A `contracts.TextModel` whose weights a keras-hub backbone holds."""

    # Weights that a file may have and that the backbone lacks.
    ZEROS: Sequence[str] = ()

    def __init__(self, files: ModelFiles, config: PretrainedConfig) -> None:
        self._name, self._weights = files.name, NamedWeights()
        prefix = config.prefix.strip()
        self.source, self.target = self.tokenizers(files, has_prefix=bool(prefix))
        with warnings.catch_warnings():
            # A backbone traces its own forward pass, which we do not use, and Keras warns about it.
            warnings.filterwarnings("ignore", ".*does not support masking")
            self.network = network = self.make_network(files, self._weights)
        self._freeze = config.freeze
        self._dropout: Any = ByteDropout(config.dropout)
        self.decoder = PretrainedDecoder(network, self.target.special, self._dropout)
        self.lead_ids = [
            *network.source_lead,
            *self.target.encode(tf.constant([prefix])).to_list()[0],
        ]
        lead = max(len(self.lead_ids), len(network.target_lead))
        self.max_positions = network.positions and network.positions - lead

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        assert assets.files
        return cls(assets.files, picked(PretrainedConfig, config.settings))

    def tokenizers(self, files: ModelFiles, *, has_prefix: bool) -> tuple[Tokenizer, Tokenizer]:
        """Of the source and of the target."""
        raise NotImplementedError

    def make_network(self, files: ModelFiles, weights: NamedWeights) -> Network:
        raise NotImplementedError

    @property
    def variables(self) -> list[Any]:
        return [*self._weights.variables.values(), *self._dropout.variables]

    def variable_groups(self) -> dict[str, list[Any]]:
        groups: dict[str, list[Any]] = {"generator": [], "frozen": []}
        for name, weight in self._weights.variables.items():
            groups["frozen" if self._is_frozen(name, weight) else "generator"].append(weight)
        return groups

    def _is_frozen(self, name: str, weight: Any) -> bool:
        network = self.network
        if weight is network.embeddings or weight is network.output_table:
            return self._freeze != "none"
        if self._freeze == "lower" and (block := _ENCODER_WEIGHT.match(name)):
            return int(block[1] or 0) < len(network.encoder.blocks) // 2
        return self._freeze == "encoder" and name.startswith("encoder.")

    def stored_weights(self) -> dict[str, Any]:
        return self._weights.variables

    def load_safetensors(self, paths: Sequence[Path]) -> None:
        self._weights.load(paths, self._name, self.ZEROS)

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        """The prefix is put in here, so the outputs are longer than `source_ids`."""
        mask = self.source.special.token_mask(source_ids)
        return self.encode_tokens(source_ids, mask, training=training)

    def encode_tokens(self, tokens: Any, mask: tf.Tensor, *, training: bool) -> Encoded:
        """Reads ids or soft tokens."""
        inputs = self.decoder.embed(tokens)
        if self.lead_ids:
            inputs = tf.concat([self.decoder.embed(_for_each_row(self.lead_ids, mask)), inputs], 1)
            mask = tf.pad(mask, [[0, 0], [len(self.lead_ids), 0]], constant_values=True)
        dropout = functools.partial(self._dropout, training=training)
        outputs = self.network.encoder.run(inputs, mask[:, None, None], dropout)[0]
        return Encoded(outputs, mask, summary=outputs[:, 0])


def require_usual(files: ModelFiles, usual: Mapping[str, Any]) -> None:
    """Refuses a variant of the architecture that the backbone does not have."""
    for key, value in usual.items():
        if files.config.get(key) not in (None, value):
            raise InputError(
                f"{files.name} has {key}={files.config[key]}, and only {value} is supported. "
                "Choose another model."
            )


def _for_each_row(ids: Sequence[int], batch: tf.Tensor) -> tf.Tensor:
    return tf.broadcast_to(tf.constant(ids, tf.int32), [tf.shape(batch)[0], len(ids)])
