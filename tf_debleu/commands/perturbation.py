"""Plots BLEU and every loss as words of the reference are replaced or deleted.

It uses the pretrained autoencoder of a style transfer run, or trains one on --data:

tf-debleu perturbation --run_dir=RUN
tf-debleu perturbation --data=yelp
"""

from pathlib import Path

from absl.flags import FlagValues

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.commands.running import Command, Flag, show, warn_if_given
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines, require_writable, write_json
from tf_debleu.runs.folder import RunFolder

# With no noise and nothing to fine-tune, the style model is a plain autoencoder.
_AUTOENCODER = {"lambda_c": 0.0, "lambda_d": 0.0, "word_noise": 0.0, "score_test": False}
_FLAGS = [
    Flag("run_dir", str, "A finished style transfer run, or a folder to train in."),
    Flag("data", str, "Data to train an autoencoder on. With no flags: a demo."),
    Flag("seed", int, "Seed of the training and of the changes.", 0, bounds=(0,)),
    Flag("max_steps", int, "Steps of the autoencoder's training.", 500, bounds=(1,)),
]


def main(options: FlagValues) -> None:
    run = RunFolder(Path(options.run_dir).expanduser()) if options.run_dir else None
    if run is None or options.data or not run.results_file.exists():
        run, config, lines = _train_autoencoder(options)
    else:
        warn_if_given(options, "max_steps", "With a finished run")
        config = RunConfig.read(run)
        lines = _test_lines(run, config)
        require_writable(run.perturbation_file)
    import_tensorflow()
    from tf_debleu.reports.perturbation import write_perturbation_page
    from tf_debleu.tasks.style_vae.perturbation import study

    results = study(run, config, lines, options.seed)
    write_json(run.perturbation_file.with_suffix(".json"), results)
    show(f"{write_perturbation_page(run.perturbation_file, results)}\n")
    show(f"BLEU: {results['signatures']['bleu']}\nPlots: {run.perturbation_file}")


def _train_autoencoder(options: FlagValues) -> tuple[RunFolder, RunConfig, list[list[str]]]:
    from tf_debleu.api.training import train_task

    given = {"seed": options.seed, "pretrain_steps": options.max_steps}
    given |= {"data": options.data} if options.data else {}
    run, task, _ = train_task("style_transfer", given | _AUTOENCODER, options.run_dir)
    return run, task.config, list(task.corpus.test.values())


def _test_lines(run: RunFolder, config: RunConfig) -> list[list[str]]:
    """The run's own copy of its test sentences, or else those of its data."""
    if not config.styles:
        raise InputError(f"{run.path} is a translation run. Give a style transfer run, or --data.")
    styles, settings = config.styles, config.settings
    if settings.pretrained_model:
        raise InputError(f"{run.path} has no autoencoder. Give a run of another preset, or --data.")
    if "test" not in run.results():
        corpus = settings.load_corpus(settings.data, print)[1]
        return [corpus.test[style] for style in styles]
    if len(styles) > 2:
        styles = [f"{style}-{styles[index - 1]}" for index, style in enumerate(styles)]
    return [read_lines(run.reference_file(f"test.{name}")) for name in styles]


COMMAND = Command(__doc__, _FLAGS, main)
