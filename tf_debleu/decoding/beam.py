"""Beam search inside the graph, for any decoder."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding.contracts import Decoder
from tf_debleu.layers.top_k import top_k
from tf_debleu.tensors.graphs import repeat_rows

IMPOSSIBLE = -1e9
# Given the rows' indices in the batch `[B]`, their beams so far `[B, K, t]` and candidate next
# tokens `[B, K, N]`, returns a penalty of 0 or less to add to each candidate's score.
Guide = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


class Hypotheses(NamedTuple):
    ids: tf.Tensor  # [B, K, T], padded after EOS
    scores: tf.Tensor  # [B, K], best first; near IMPOSSIBLE where there is no hypothesis

    def best(self, count: int | tf.Tensor) -> tuple["Hypotheses", tf.Tensor]:
        """The `count` best hypotheses, and their indices among the K."""
        scores, places = tf.math.top_k(self.scores, count)
        return Hypotheses(tf.gather(self.ids, places, batch_dims=1), scores), places


class _Search(NamedTuple):
    """The rows that are not done. `inputs` and `state` have K rows for each."""

    rows: tf.Tensor  # their indices in the batch
    memory: Any
    live: Hypotheses
    inputs: tf.Tensor
    state: Any


def beam_search(
    decoder: Decoder,
    encoded: Any,
    max_lengths: tf.Tensor,
    beam_size: int | tf.Tensor,
    length_penalty: float | tf.Tensor = 0.0,
    banned_ids: Sequence[int] = (),
    guide: Guide | None = None,
    banned_phrases: Sequence[Sequence[int]] = (),
) -> Hypotheses:
    """The best `beam_size` sentences for each row. A beam of one is greedy decoding.

    A score is the log-probability over `((5 + length) / 6) ** length_penalty` (Wu et al. 2016).
    A row is done when no live beam, if it ended now, would beat one of its finished sentences.
    It then leaves the batch. Stopping as soon as a finished one leads cost 0.4 BLEU on Multi30k.

    Args:
        decoder: the model.
        encoded: its input, batch-first.
        max_lengths: `[B]`, the most tokens for each row, its EOS included.
        beam_size: K.
        length_penalty: 0 for none; larger values favour longer sentences.
        banned_ids: tokens that no sentence may hold.
        guide: adds a penalty to the scores of each beam's likeliest next tokens.
        banned_phrases: runs of tokens that none may hold. A run may begin with the start token.
    """
    rows, max_steps = tf.shape(max_lengths)[0], tf.maximum(tf.reduce_max(max_lengths), 1)
    memory, state = decoder.start(encoded, max_steps)
    step, end_id = decoder.stepper(training=False), decoder.special.end

    def body(t: tf.Tensor, search: _Search, results: Hypotheses) -> Any:
        features, state, _ = step(search.inputs, t, search.memory, search.state)
        last_step = t + 1 >= tf.gather(max_lengths, search.rows)
        logits, live = decoder.head.logits(features), search.live
        banned = tf.constant([banned_ids], tf.int32)
        if banned_phrases:
            endings = _phrase_endings(live.ids[..., :t], decoder.special.start, banned_phrases)
            banned = tf.concat([tf.tile(banned, [tf.shape(endings)[0], 1]), endings], axis=1)
        scores, tokens = _next_tokens(logits, beam_size, last_step, end_id, banned)
        if guide:
            scores += guide(search.rows, live.ids[..., :t], tokens)
        scores, parents, tokens = _extensions(live.scores[..., None] + scores, tokens)
        slot = tf.one_hot(t, max_steps, dtype=tf.int32)
        ids = tf.gather(search.live.ids, parents, batch_dims=1) + tokens[..., None] * slot

        penalty = length_divisor(t + 1, length_penalty)
        ends = tf.equal(tokens, end_id)
        # Only an EOS among the K best counts, so that a beam of one is greedy decoding.
        accepted = ends & (tf.range(2 * beam_size) < beam_size) & (scores > IMPOSSIBLE / 2)
        earlier = _gather(results, search.rows)
        finished, _ = Hypotheses(
            tf.concat([earlier.ids, ids], axis=1),
            tf.concat([earlier.scores, tf.where(accepted, scores / penalty, IMPOSSIBLE)], axis=1),
        ).best(beam_size)
        results = tf.nest.map_structure(
            lambda old, new: tf.tensor_scatter_nd_update(old, search.rows[:, None], new),
            results,
            finished,
        )
        live, places = Hypotheses(ids, tf.where(ends, IMPOSSIBLE, scores)).best(beam_size)
        done = last_step | (live.scores[:, 0] / penalty <= finished.scores[:, -1])

        going = tf.cast(tf.where(~done)[:, 0], tf.int32)
        parents, tokens = (
            tf.gather(tf.gather(x, places, batch_dims=1), going) for x in (parents, tokens)
        )
        places, memory, live = _gather((search.rows, search.memory, live), going)
        state = _gather(state, tf.reshape(parents + going[:, None] * beam_size, [-1]))
        inputs = decoder.embed(tf.reshape(tokens, [-1]))
        return t + 1, _Search(places, memory, live, inputs, state), results

    no_ids = tf.zeros([rows, beam_size, max_steps], tf.int32)
    # All beams begin alike, so only the first may grow.
    live = Hypotheses(no_ids, tf.one_hot(tf.zeros([rows], tf.int32), beam_size, 0.0, IMPOSSIBLE))
    inputs = decoder.embed(tf.fill([rows * beam_size], decoder.special.start))
    search = _Search(tf.range(rows), memory, live, inputs, repeat_rows(state, beam_size))
    results = Hypotheses(no_ids, tf.fill([rows, beam_size], IMPOSSIBLE))
    any_size = Hypotheses(tf.TensorShape([None] * 3), tf.TensorShape([None] * 2))
    any_rows = tf.nest.map_structure(lambda leaf: tf.TensorShape([None, *leaf.shape[1:]]), search)
    ids, scores = tf.while_loop(
        lambda t, search, _: tf.size(search.rows) > 0,
        body,
        (tf.constant(0), search, results),
        (tf.TensorShape([]), any_rows._replace(live=any_size), any_size),
    )[-1]
    return Hypotheses(decoder.special.cut_at_end(ids), scores)


def length_divisor(lengths: tf.Tensor, length_penalty: float | tf.Tensor) -> tf.Tensor:
    """What a log-probability is divided by (Wu et al. 2016). `lengths` include the end token."""
    return ((5 + tf.cast(lengths, tf.float32)) / 6) ** length_penalty


def _phrase_endings(ids: tf.Tensor, start_id: int, phrases: Sequence[Sequence[int]]) -> tf.Tensor:
    """`[B * K, phrases]`: the token with which each beam of `ids` would complete each, or -1."""
    width = max(map(len, phrases))
    wanted = tf.constant([[-1] * (width - len(phrase)) + [*phrase] for phrase in phrases])
    ids = tf.pad(ids, [[0, 0], [0, 0], [1, 0]], constant_values=start_id)
    last = tf.pad(ids, [[0, 0], [0, 0], [width, 0]], constant_values=-1)[..., 1 - width :]
    same = tf.equal(tf.reshape(last, [-1, 1, width - 1]), wanted[:, :-1]) | (wanted[:, :-1] < 0)
    return tf.where(tf.reduce_all(same, axis=2), wanted[:, -1], -1)


def _next_tokens(
    logits: tf.Tensor,
    beam_size: int | tf.Tensor,
    must_end: tf.Tensor,
    end_id: int,
    banned_ids: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The log-probabilities and ids `[B, K, N]` of each beam's likeliest tokens.

    `banned_ids` has a row for each beam, or one for all.
    """
    scores, tokens = top_k(logits, beam_size + 1 + banned_ids.shape[1])
    # The largest probability gives the log-normaliser, several times quicker than a log-softmax.
    largest = tf.reduce_max(tf.nn.softmax(logits), axis=1, keepdims=True)
    normalisers = scores[:, :1] - tf.math.log(largest)

    shape = [tf.size(must_end), beam_size, tf.shape(tokens)[1]]
    banned = tf.reduce_any(tf.equal(tokens[..., None], banned_ids[:, None]), axis=2)
    must_end = repeat_rows(must_end, beam_size)[:, None]
    only_eos = tf.where(tf.range(shape[2]) < 1, logits[:, end_id, None], IMPOSSIBLE)
    scores = tf.where(must_end, only_eos, tf.where(banned, IMPOSSIBLE, scores)) - normalisers
    return tf.reshape(scores, shape), tf.reshape(tf.where(must_end, end_id, tokens), shape)


def _extensions(totals: tf.Tensor, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The scores, parent beams and tokens `[B, 2 K]` of each row's best next steps.

    At most K of them are an EOS, one for each beam, so K always remain to go on.
    """
    rows, beam_size, width = tf.unstack(tf.shape(totals), 3)
    totals, tokens = (tf.reshape(x, [rows, beam_size * width]) for x in (totals, tokens))
    scores, choices = tf.math.top_k(totals, 2 * beam_size)
    return scores, choices // width, tf.gather(tokens, choices, batch_dims=1)


def _gather(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda leaf: tf.gather(leaf, rows), structure)
