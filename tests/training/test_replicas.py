import json

import numpy as np

from tests.commands import python


def test_one_global_batch_gives_the_same_update_and_logs_on_one_device_and_on_two():
    results = json.loads(python("-m", "tests.training.two_replicas").stdout)
    one, two = results["one"], results["two"]

    assert results["replicas"] == 2
    assert np.abs(one["moments"]).max() > 1e-2
    np.testing.assert_allclose(two["moments"], one["moments"], atol=1e-4)
    for name in ("loss", "ce_loss", "debleu_loss", "tokens"):
        np.testing.assert_allclose(two["logs"][name], one["logs"][name], rtol=1e-3)
