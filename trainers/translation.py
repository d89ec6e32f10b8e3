"""Trains a translator with cross-entropy, fine-tunes it, then scores and exports it.

python -m trainers.translation --data=multi30k --objective=ce --run_dir=runs/ce
python -m trainers.translation --data=multi30k --objective=debleu --init_from=runs/ce
"""

import dataclasses

from absl import flags

from tf_debleu.corpora import load_parallel
from tf_debleu.settings.claim import claim_run
from tf_debleu.settings.cluster import is_chief
from tf_debleu.settings.translation import TranslationSettings
from trainers import _command, _flags


def main(_: list[str]) -> None:
    settings = _flags.settings_from_flags(TranslationSettings)
    corpus = load_parallel(
        settings.data, settings.source, settings.target, encoding=settings.encoding
    )
    settings = dataclasses.replace(settings, source=corpus.source, target=corpus.target)
    with claim_run(flags.FLAGS.run_dir, settings, corpus.hashes) as run:
        _command.import_tensorflow()
        from tf_debleu.tasks.translation import Translation

        Translation(settings, corpus).run(run)
    if not is_chief(settings.strategy):
        return
    _flags.print_ending(run, corpus.train.sources[0])
    if settings.data is None:
        print("That was a demo on generated sentences. For real ones, add --data=multi30k")


if __name__ == "__main__":
    _flags.define_training_flags(TranslationSettings)
    _command.run(main)
