"""Fine-tuning a user's decoder on the rewards of its samples."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_debleu import registry
from tf_debleu.decoding import feeds
from tf_debleu.errors import InputError
from tf_debleu.losses.targets import cut_at_end, without_padding
from tf_debleu.models.own_decoder import Start, Step
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.policy_gradient import Sampler
from tf_debleu.objectives.shares import share_of_mean
from tf_debleu.objectives.text_rewards import find_reward
from tf_debleu.tensors.graphs import repeat_rows
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.tuners.base import Tuner


class RewardTuner(Tuner):
    """Trains `model` by REINFORCE or minimum risk. Compile it with an optimizer alone.

    `fit(inputs, target_ids)` takes references `[B, T]` or `[B, R, T]`, and logs the samples' mean
    `reward`. `evaluate` gives that of the greedy decode. The first four arguments are those of
    `TeacherMaskTuner`, but every tensor of a `state` has the batch first.

    Args:
        eos_id: the end token.
        pad_id: the padding id of the references, or `None`. A negative id is always padding.
        objective: `"reinforce"` or `"mrt"`.
        reward: `"bleu"`, `"chrf"`, `"rouge_l"`, or a function from `outputs: list[str]` and
            `references: list[list[str]]` to a number for each output.
        tokenizer: a keras-hub tokenizer, which makes that text. Without one, each id is a word.
        samples: for each sentence.
        temperature: of REINFORCE's samples.
        sharpness: the power to which minimum risk raises its candidates' probabilities.
        seed: of the samples.
    """

    def __init__(
        self,
        model: keras.Layer,
        embedding: keras.layers.Embedding | None = None,
        start: Start | None = None,
        step: Step | None = None,
        *,
        eos_id: int,
        pad_id: int | None = 0,
        objective: str = "reinforce",
        reward: str | Callable[[list[str], list[list[str]]], Any] = "bleu",
        tokenizer: Any = None,
        samples: int = 4,
        temperature: float = 0.7,
        sharpness: float = 0.005,
        seed: int | None = None,
    ) -> None:
        super().__init__(model, embedding, start, step, temperature, seed)
        objectives: dict[str, Callable[..., tf.Tensor]] = {
            "reinforce": functools.partial(policy_gradient.reinforce, temperature=temperature),
            "mrt": functools.partial(policy_gradient.minimum_risk, sharpness=sharpness),
        }
        self._objective = registry.look_up(objectives, objective, "objective")
        if samples < 2 or samples % 1:
            raise InputError(f"samples is {samples}. Give a whole number of 2 or more.")
        if not sharpness > 0:
            raise InputError(f"sharpness is {sharpness}. Give more than 0.")
        if eos_id is None or eos_id < 0:
            raise InputError(f"eos_id is {eos_id}. Give the id with which the model ends.")
        if reward == "chrf" and tokenizer is None:
            raise InputError("chrF reads characters. Give the model's tokenizer.")
        self._score, self._own_errors = find_reward(reward)
        self._samples, self._pad_id = int(samples), pad_id
        self._text: Any = _Text(int(eos_id), tokenizer)
        self._mean_reward = keras.metrics.Mean(name="reward")
        self.supports_jit = False  # XLA has no strings, and cannot stop a decode early.
        self.built = True

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        if self.loss is not None:
            raise InputError("The reward takes the place of a loss. Give an optimizer alone.")

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        with self._own_errors():
            return super().fit(*args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        with self._own_errors():
            return super().evaluate(*args, **kwargs)

    def call(self, batch: tuple[Any, tf.Tensor], training: bool = False) -> tf.Tensor:
        """Returns this replica's share of the loss."""
        reference_ids = self._references(tf.cast(batch[1], tf.int32))
        target_ids = reference_ids[:, 0]
        steps = policy_gradient.longest_sample(tf.shape(target_ids)[1])
        decoder, encoded = self._begin(batch[0], steps, self._text.special, training)

        def reward(ids: tf.Tensor, each: int) -> tf.Tensor:
            scores = self._score(ids, repeat_rows(reference_ids, each), self._text)
            scores = tf.reshape(scores, [-1, each])
            # Log only the samples' reward: minimum risk's first candidate is the reference.
            self._mean_reward.update_state(tf.reshape(scores[:, -self._samples :], [-1]))
            return scores

        if training:
            seed, samples = self._next_seed(), self._samples
            sampler = Sampler(decoder, encoded, target_ids, seed, reward, samples, training=True)
            return self._objective(sampler)
        no_prefix = tf.zeros_like(target_ids[:, 0])
        ids = policy_gradient.decode_ids(decoder, encoded, feeds.greedy(), target_ids, no_prefix)
        return -share_of_mean(reward(ids, 1))

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        penalties = (tf.cast(penalty, tf.float32) for penalty in self.losses)
        return y_pred + sum(map(tf.nn.scale_regularization_loss, penalties))

    def _references(self, ids: tf.Tensor) -> tf.Tensor:
        """`[B, R, J]` as the objectives want them: words, one end token, then padding."""
        ids, special = ids if len(ids.shape) == 3 else ids[:, None], self._text.special
        given = without_padding(ids, ids >= 0, self._pad_id, special.end)
        is_word = cut_at_end(ids, given, special.end)[1]
        rows, count, width = tf.unstack(tf.shape(ids), 3)
        flat = (tf.reshape(x, [rows * count, width]) for x in (ids, is_word))
        sentences = special.as_sentences(tf.ragged.boolean_mask(*flat))
        sentences = tf.reshape(sentences, [rows, count, tf.shape(sentences)[1]])
        exists = tf.reduce_any(given, 2) | (tf.range(count) == 0)
        return tf.where(exists[..., None], sentences, special.pad)

    def _consumes_weights(self, mark_padding: bool) -> bool:
        if not mark_padding:
            raise InputError("Rewards cannot be weighted. Give sample_weight only to mark padding.")
        return True


class _Text:
    """The part of a `Tokenizer` that rewards use, from a keras-hub tokenizer or from none."""

    def __init__(self, eos_id: int, tokenizer: Any) -> None:
        other = int(eos_id == 0)  # What follows the end is never read, so any other id pads.
        self.special, self._tokenizer = SpecialIds(other, other, eos_id, other), tokenizer

    def decode(self, ids: tf.Tensor) -> tf.Tensor:
        rows, tokenizer = tf.reshape(ids, [-1, tf.shape(ids)[-1]]), self._tokenizer
        is_word = self.special.token_mask(rows) & (rows != self.special.end)
        if tokenizer is None:
            words = tf.ragged.boolean_mask(tf.strings.as_string(rows), is_word)
            text = tf.strings.reduce_join(words, 1, separator=" ")
        else:
            # A model may have more ids than its tokenizer, as T5 does.
            is_word &= rows < tokenizer.vocabulary_size()
            is_word &= tf.reduce_all(rows[..., None] != list(tokenizer.special_token_ids), 2)
            text = tokenizer.detokenize(tf.ragged.boolean_mask(rows, is_word))
        return tf.reshape(text, tf.shape(ids)[:-1])
