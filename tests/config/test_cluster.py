import json

import pytest
import tensorflow as tf
from tensorflow.python.distribute import multi_worker_util

from tf_debleu.config.cluster import is_chief
from tf_debleu.errors import InputError

TWO = ["127.0.0.1:1", "127.0.0.1:2"]
ONE = ["127.0.0.1:3"]


@pytest.fixture
def place(monkeypatch):
    def place(cluster, kind="worker", index=0):
        config = {"cluster": cluster, "task": {"type": kind, "index": index}}
        monkeypatch.setenv("TF_CONFIG", json.dumps(config))

    return place


@pytest.mark.parametrize("spell", [int, str, float])
@pytest.mark.parametrize("others", [{}, {"chief": ONE}, {"evaluator": ONE}, {"ps": []}])
def test_the_chief_is_the_one_that_tensorflow_takes(place, others, spell):
    cluster, chiefs = {"worker": TWO} | others, 0
    for kind in cluster.keys() & {"chief", "worker"}:
        for index in range(len(cluster[kind])):
            place(cluster, kind, spell(index))
            read = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            expected = multi_worker_util.is_chief(read.cluster_spec(), read.task_type, read.task_id)
            assert is_chief("multi_worker") == expected
            chiefs += expected
    assert chiefs == 1


def test_a_job_may_be_empty_or_map_indices_to_addresses(place):
    place({"chief": [], "worker": {"1": TWO[1], "0": TWO[0]}})
    assert is_chief("multi_worker")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({"worker": TWO}, "worker", 2), "lists this worker"),
        (({"worker": TWO}, "worker", -1), "lists this worker"),
        (({"worker": TWO}, "worker", "first"), "lists this worker"),
        (({"worker": TWO[0]},), "lists this worker"),
        (({"worker": ONE, "chief": TWO},), "at most one chief"),
        (({"worker": TWO, "ps": ONE},), "'ps' tasks"),
        (({"worker": TWO}, "evaluator"), "nothing to do"),
    ],
)
def test_a_place_that_cannot_train_is_refused(place, arguments, cause):
    place(*arguments)
    with pytest.raises(InputError, match=cause):
        is_chief("multi_worker")


def test_a_cluster_is_pointed_out_unless_a_strategy_was_chosen(place):
    place({"worker": TWO}, index=1)
    with pytest.raises(InputError, match=r"2 tasks.*--strategy=multi_worker"):
        is_chief("auto")
    assert is_chief("single") and is_chief("mirrored")
    place({"worker": ONE, "ps": []})
    assert is_chief("auto")
