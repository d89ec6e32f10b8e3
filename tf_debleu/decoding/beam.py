"""Beam search inside the graph, for any decoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, Decoder, repeat_rows
from tf_debleu.decoding.unroll import first_inputs

IMPOSSIBLE = -1e9


class Hypotheses(NamedTuple):
    ids: tf.Tensor  # [B, K, T], padded after EOS
    scores: tf.Tensor  # [B, K], best first; near IMPOSSIBLE where a place is empty

    def best(self, count: int | tf.Tensor) -> tuple["Hypotheses", tf.Tensor]:
        """The `count` best, and the places that they had."""
        scores, places = tf.math.top_k(self.scores, count)
        return Hypotheses(tf.gather(self.ids, places, batch_dims=1), scores), places


def beam_search(
    decoder: Decoder,
    encoded: Any,
    max_lengths: tf.Tensor,
    beam_size: int | tf.Tensor,
    length_penalty: float = 0.0,
    banned_ids: Sequence[int] = (),
) -> Hypotheses:
    """The best `beam_size` sentences for each row. A beam of one is greedy decoding.

    A score is the log-probability over `((5 + length) / 6) ** length_penalty` (Wu et al. 2016).
    A row is done when no live beam, if it ended now, would beat one of its finished sentences.

    Args:
        decoder: the model.
        encoded: its input, batch-first.
        max_lengths: `[B]`, the most tokens for each row, its EOS included.
        beam_size: K.
        length_penalty: 0 for none; larger values favour longer sentences.
        banned_ids: tokens that no sentence may hold.
    """
    rows, size = tf.shape(max_lengths)[0], decoder.vocabulary_size
    max_steps = tf.maximum(tf.reduce_max(max_lengths), 1)
    memory, state = repeat_rows(decoder.start(encoded, max_steps), beam_size)
    bans = IMPOSSIBLE * tf.reduce_sum(tf.one_hot(tf.constant(banned_ids, tf.int32), size), axis=0)
    only_eos = tf.one_hot(EOS_ID, size, 0.0, IMPOSSIBLE)

    def body(
        t: tf.Tensor, done: tf.Tensor, inputs: Any, state: Any, live: Any, finished: Any
    ) -> Any:
        logits, state, _ = decoder.step(inputs, t, memory, state, training=False)
        log_probs = tf.reshape(tf.nn.log_softmax(logits), [rows, beam_size, size])
        last_step = t + 1 >= max_lengths
        allowed = tf.where(last_step[:, None], only_eos, bans)[:, None]
        totals = tf.reshape(log_probs + allowed + live.scores[..., None], [rows, beam_size * size])
        # Each beam has one EOS, so twice the beam always leaves a full beam alive.
        scores, choices = tf.math.top_k(totals, 2 * beam_size)
        parents, tokens = choices // size, choices % size
        slot = tf.one_hot(t, max_steps, dtype=tf.int32)
        ids = tf.gather(live.ids, parents, batch_dims=1) + tokens[..., None] * slot

        penalty = ((6 + tf.cast(t, tf.float32)) / 6) ** length_penalty
        ends = tf.equal(tokens, EOS_ID)
        # An EOS outside the beam proper is ignored, or a beam of one would differ from greedy.
        accepted = ends & (tf.range(2 * beam_size) < beam_size) & ~done[:, None]
        accepted &= scores > IMPOSSIBLE / 2
        finished, _ = Hypotheses(
            tf.concat([finished.ids, ids], axis=1),
            tf.concat([finished.scores, tf.where(accepted, scores / penalty, IMPOSSIBLE)], axis=1),
        ).best(beam_size)
        live, places = Hypotheses(ids, tf.where(ends, IMPOSSIBLE, scores)).best(beam_size)
        done |= last_step | (live.scores[:, 0] / penalty <= finished.scores[:, -1])

        parents = tf.gather(parents, places, batch_dims=1) + tf.range(rows)[:, None] * beam_size
        state = tf.nest.map_structure(lambda x: tf.gather(x, tf.reshape(parents, [-1])), state)
        inputs = decoder.embed(tf.reshape(tf.gather(tokens, places, batch_dims=1), [-1]))
        return t + 1, done, inputs, state, live, finished

    no_ids = tf.zeros([rows, beam_size, max_steps], tf.int32)
    # All beams begin alike, so only the first may grow.
    live = Hypotheses(no_ids, tf.one_hot(tf.zeros([rows], tf.int32), beam_size, 0.0, IMPOSSIBLE))
    finished = Hypotheses(no_ids, tf.fill([rows, beam_size], IMPOSSIBLE))
    inputs = first_inputs(decoder, rows * beam_size)
    start = (tf.constant(0), tf.zeros([rows], tf.bool), inputs, state, live, finished)
    any_size = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), start)
    loose = (*any_size[:2], *tf.nest.map_structure(_any_rows, start[2:4]), *any_size[4:])
    return tf.while_loop(lambda t, done, *_: ~tf.reduce_all(done), body, start, loose)[-1]


def _any_rows(leaf: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *leaf.shape[1:]])
