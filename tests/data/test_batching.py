import numpy as np
import tensorflow as tf

from tf_debleu.data.batching import Batches, Examples
from tf_debleu.text.vocabulary import EOS_ID, LEARNED_IDS

LENGTHS = [*np.random.default_rng(0).integers(1, 9, 60), 70]
# Each sentence repeats its own number, so a batch shows which ones it holds.
IDS = tf.ragged.constant([[10 + row] * n for row, n in enumerate(LENGTHS)], tf.int32)
EXAMPLES = Examples(IDS, IDS, tf.range(len(LENGTHS)), LEARNED_IDS)


def take(batches, first_step, count, **context):
    return list(batches.dataset(first_step, tf.distribute.InputContext(**context)).take(count))


def labels(batches):
    return [batch.labels.numpy().tolist() for batch in batches]


def test_each_epoch_holds_every_sentence_once_in_a_new_order_within_the_budget():
    batches = Batches(EXAMPLES, batch_tokens=30, max_length=100, seed=0)
    steps = batches.steps_per_epoch
    taken = take(batches, 0, 2 * steps)

    for epoch in (taken[:steps], taken[steps:]):
        assert sorted(np.concatenate(labels(epoch))) == list(range(61))
    assert labels(taken[:steps]) != labels(taken[steps:])
    for batch in taken:
        assert np.size(batch.target_ids) <= 30 or len(batch.labels) == 1
        for ids, row in zip(batch.target_ids.numpy(), batch.labels.numpy(), strict=True):
            assert ids[ids > 0].tolist() == [10 + row] * LENGTHS[row] + [EOS_ID]
    assert np.mean(np.concatenate([np.ravel(batch.target_ids) == 0 for batch in taken])) < 0.1


def test_a_sentence_past_the_limit_is_dropped_and_counted():
    batches = Batches(EXAMPLES, batch_tokens=30, max_length=50, seed=0)
    assert batches.longest_source == 8
    assert 60 not in np.concatenate(labels(take(batches, 0, batches.steps_per_epoch)))


def test_starting_late_gives_the_same_batches_and_seeds():
    batches = Batches(EXAMPLES, batch_tokens=30, max_length=100, seed=0)
    start = batches.steps_per_epoch + 3
    whole, late = take(batches, 0, start + 20)[start:], take(batches, start, 20)
    assert labels(whole) == labels(late)
    assert [tuple(b.seed.numpy()) for b in whole] == [tuple(b.seed.numpy()) for b in late]


def test_replicas_share_out_each_batch_and_get_their_own_seeds():
    batches = Batches(EXAMPLES, batch_tokens=30, max_length=100, seed=0)
    parts = take(batches, 0, 20, num_replicas_in_sync=2)
    joined = [sorted(a + b) for a, b in zip(labels(parts[::2]), labels(parts[1::2]), strict=True)]
    assert joined == [sorted(rows) for rows in labels(take(batches, 0, 10))]
    assert len({tuple(part.seed.numpy()) for part in parts}) == 20


def test_batches_by_source_say_nothing_of_their_targets_lengths():
    draw = np.random.default_rng(0)
    sources, targets = (
        tf.ragged.constant([[10] * n for n in draw.integers(1, 9, 800)], tf.int32) for _ in range(2)
    )
    examples = Examples(sources, targets, tf.range(800), LEARNED_IDS)

    def spread_of_mean_lengths(by_source):
        batches = Batches(examples, 200, 100, 0, by_source=by_source)
        taken = take(batches, 0, batches.steps_per_epoch)
        assert sorted(np.concatenate(labels(taken))) == list(range(800))
        return np.std([np.count_nonzero(b.target_ids) / len(b.labels) for b in taken])

    assert spread_of_mean_lengths(True) < spread_of_mean_lengths(False) / 3
