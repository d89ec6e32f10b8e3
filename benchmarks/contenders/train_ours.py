"""tf-debleu's translation run, which ends a turn where it would score dev."""

from pathlib import Path
from typing import Any

from turns import Turns

from tf_debleu.corpora import load_parallel
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.translation import TranslationSettings
from trainers import _command


def main(turns: Turns) -> None:
    _command.import_tensorflow()
    from tf_debleu.tasks.translation import Translation
    from tf_debleu.training.loop import Evaluation

    class TakingTurns(Translation):
        def objective(self, *arguments: Any) -> Any:
            turns.begin_training()  # The peers are handed their ids, so making ours is not timed.
            return super().objective(*arguments)

        def evaluate(self, generator: Any) -> Evaluation:
            export = turns.folder / "export"
            turns.wait(generator.generate, lambda: generator.export(export, settings.beam_size))
            return Evaluation({"bleu": 0.0}, [])

    settings = TranslationSettings.from_json(turns.settings)
    corpus = load_parallel(settings.data, settings.source, settings.target)
    TakingTurns(settings, corpus).run(RunFolder(Path(turns.folder, "run")))


if __name__ == "__main__":
    main(Turns())
