import keras


def word_model(words, loss, *, activation=None, **options):
    """A model written with no knowledge of this package, with the same weights every time."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input([None], dtype="int32"),
            keras.layers.Embedding(words, 8, mask_zero=True),
            keras.layers.Dense(words, activation=activation),
        ]
    )
    model.compile(**{"optimizer": keras.optimizers.SGD(1.0)} | options, loss=loss)
    return model
