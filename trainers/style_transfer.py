"""Trains a model that rewrites sentences in another style, then scores and exports it.

python -m trainers.style_transfer --data=yelp --lambda_d=0.1
"""

from absl import flags

from tf_debleu.corpora import load_labelled
from tf_debleu.settings.claim import claim_run
from tf_debleu.settings.style import StyleSettings
from trainers import _command, _flags


def main(_: list[str]) -> None:
    settings = _flags.settings_from_flags(StyleSettings)
    corpus = load_labelled(
        settings.data,
        encoding=settings.encoding,
        text_column=settings.text_column,
        label_column=settings.label_column,
    )
    with claim_run(flags.FLAGS.run_dir, settings, corpus.hashes) as run:
        _command.import_tensorflow()
        from tf_debleu.tasks.style_transfer import StyleTransfer

        StyleTransfer(settings, corpus).run(run)
    first, second = corpus.styles[:2]
    _flags.print_ending(run, corpus.train[first][0], f"--style={second}")
    if settings.data is None:
        print("That was a demo on generated reviews. For real ones, add --data=yelp")


if __name__ == "__main__":
    _flags.define_training_flags(StyleSettings)
    _command.run(main)
