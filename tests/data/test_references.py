import random

import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.data.batching import Batches, Examples
from tf_debleu.data.references import MOST_REFERENCES, other_rows
from tf_debleu.tensors.special_ids import SpecialIds


@pytest.mark.parametrize("seed", range(5))
def test_each_row_gets_the_first_other_targets_of_its_source(seed):
    rng = random.Random(seed)
    sources = [str(int(rng.expovariate(0.3))) for _ in range(150)]
    targets = [str(rng.randrange(12)) for _ in sources]
    usable = np.array([rng.random() < 0.9 for _ in sources])

    expected = []
    for row, source in enumerate(sources):
        firsts = {}
        for other in np.flatnonzero(usable):
            if usable[row] and sources[other] == source and targets[other] != targets[row]:
                firsts.setdefault(targets[other], other)
        expected.append([*firsts.values()][: MOST_REFERENCES - 1])

    assert other_rows(sources, targets, usable).to_list() == expected
    assert max(map(len, expected)) == MOST_REFERENCES - 1


def test_a_corpus_with_one_target_for_each_source_has_none():
    assert other_rows(["a", "b", "a"], ["x", "x", "x"], np.ones(3, bool)) is None


@pytest.mark.parametrize("multiple", [None, 8])
def test_a_batch_holds_them_with_the_tokenizers_own_end_and_padding(multiple):
    ids = tf.ragged.constant([[10], [11, 11], [12], [13, 13, 13]], tf.int32)
    others = other_rows("aaba", "wxyz", np.ones(4, bool))
    examples = Examples(ids, ids, tf.range(4), SpecialIds(7, 0, 5, 3), others)

    (batch,) = (
        Batches(examples, 99, 9, 0, multiple).dataset(0, tf.distribute.InputContext()).take(1)
    )

    found = dict(zip(batch.labels.numpy(), batch.other_target_ids.numpy().tolist(), strict=True))
    more = [7] * 4 if multiple else []
    assert found[0] == [[11, 11, 5, 7, *more], [13, 13, 13, 5, *more]]
    assert found[2] == [[7, 7, 7, 7, *more]] * 2
