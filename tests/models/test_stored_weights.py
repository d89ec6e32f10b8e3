import itertools

import numpy as np
import pytest

from tests import tiny
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import read_arrays, restore, snapshot, write_arrays


@pytest.mark.parametrize("name", [*tiny.MODELS, "style"])
def test_every_weight_has_a_name_of_its_own_that_a_second_model_shares(name, tmp_path):
    first, second = (
        (tiny.style_vae() if name == "style" else tiny.translator(name))[0] for _ in range(2)
    )
    weights, others = ([*itertools.chain(*m.variable_groups().values())] for m in (first, second))
    for number, weight in enumerate(weights):
        weight.assign(np.full(weight.shape, number))

    write_arrays(tmp_path / "weights.npz", first.stored_weights())
    restore(second.stored_weights(), read_arrays(tmp_path / "weights.npz"))

    assert [weight.numpy().mean() for weight in others] == [*range(len(weights))]


def test_weights_of_another_shape_are_refused():
    with pytest.raises(InputError, match="hold no"):
        restore(
            tiny.translator(vocabulary=10)[0].stored_weights(),
            snapshot(tiny.translator()[0].stored_weights()),
        )


def test_a_pickle_among_the_weights_is_never_loaded(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "loaded").mkdir, ()

    np.savez(tmp_path / "weights.npz", table=np.array([Marker()], object))
    with pytest.raises(InputError, match="not an archive of weights"):
        read_arrays(tmp_path / "weights.npz")
    assert not (tmp_path / "loaded").exists()
