"""Trains a model that rewrites sentences in another style, then scores and exports it.

python -m trainers.style_transfer --data=yelp --lambda_d=0.1
"""

from absl import flags

from tf_debleu.corpora import LabelledCorpus, load_labelled
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.claim import claim_run
from tf_debleu.settings.cluster import is_chief
from tf_debleu.settings.style import StyleSettings
from trainers import _command, _flags


def load_corpus(settings: StyleSettings) -> LabelledCorpus:
    return load_labelled(
        settings.data,
        encoding=settings.encoding,
        text_column=settings.text_column,
        label_column=settings.label_column,
    )


def train(settings: StyleSettings, corpus: LabelledCorpus, run_dir: str | None) -> RunFolder:
    with claim_run(run_dir, settings, corpus.hashes) as run:
        _command.import_tensorflow()
        from tf_debleu.tasks.style_transfer import StyleTransfer

        StyleTransfer(settings, corpus).run(run)
    return run


def main(_: list[str]) -> None:
    settings = _flags.settings_from_flags(StyleSettings)
    corpus = load_corpus(settings)
    run = train(settings, corpus, flags.FLAGS.run_dir)
    if not is_chief(settings.strategy):
        return
    first, second = [style for style in corpus.styles if corpus.train[style]][:2]
    _flags.print_ending(run, corpus.train[first][0], f"--style={second}")
    if settings.data is None:
        print("That was a demo on generated reviews. For real ones, add --data=yelp")


if __name__ == "__main__":
    _flags.define_training_flags(StyleSettings)
    _command.run(main)
