"""tf-debleu's translation run, which ends a turn where it would score dev."""

import sys
from pathlib import Path
from typing import Any

import msgspec
from turns import Turns

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.corpora import load_parallel
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.translation.settings import TranslationSettings


def main(turns: Turns) -> None:
    import_tensorflow()
    from tf_debleu.tasks.job import Job
    from tf_debleu.tasks.translation.task import Translation
    from tf_debleu.training.distribute import Workers
    from tf_debleu.training.loop import Evaluation
    from tf_debleu.training.state import TrainingState

    class TakingTurns(Translation):
        def objective(self, *arguments: Any) -> Any:
            turns.begin_training()  # The peers are handed their ids, so making ours is not timed.
            return super().objective(*arguments)

        def evaluate(self, generator: Any) -> Evaluation:
            export = turns.folder / "export"
            turns.wait(generator.generate, lambda: generator.export(export, settings.beam_size))
            return Evaluation({"bleu": 0.0}, [])

    # The race decides when training ends, so the constant dev score must not.
    given = turns.settings | {"pretrain_patience": sys.maxsize}
    settings = msgspec.convert(given, TranslationSettings)
    corpus = load_parallel(settings.data, settings.source, settings.target)
    run = RunFolder(Path(turns.folder, "run"))
    files = ModelFiles.find(settings.model) if settings.pretrained_model else None
    weights = files.weight_files() if files else ()
    TrainingState.save = lambda *_: None  # No peer saves either.
    config = TakingTurns.described(RunConfig(settings=settings), corpus, None)
    Job(TakingTurns(config, corpus), run, Workers("single")).complete(files, weights)


if __name__ == "__main__":
    main(Turns())
