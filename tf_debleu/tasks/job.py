"""A whole run: it builds a task's model, starts or resumes it, trains it and finishes it."""

import dataclasses
import functools
import importlib.metadata
import math
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tf_debleu.config.phases import Phase
from tf_debleu.data.batching import Batches, Examples
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Generator
from tf_debleu.inference.loading import load_generator, make_generator, read_assets
from tf_debleu.models.building import build_model
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import read_arrays, restore, write_arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder, replacing, vocabulary_hash, write_json, write_lines
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.failures import explained_failures, require_room
from tf_debleu.tasks.finishing import finish
from tf_debleu.tasks.task import Task
from tf_debleu.training.distribute import Workers, deterministic_ops, unfused_ops
from tf_debleu.training.loop import Loop

_XLA_LENGTH_MULTIPLE = 8
_PACKAGES = ("tf-debleu", "tensorflow", "tensorflow-text", "keras", "keras-nlp", "sacrebleu")


@dataclasses.dataclass
class Job:
    task: Task
    run: RunFolder
    workers: Workers  # from `join_workers`
    files: ModelFiles | None = None  # of a pretrained model
    weight_files: Sequence[Path] = ()  # its safetensors, unless a run's weights take their place
    notify: Callable[[str], None] = print
    show_progress: bool = True

    def complete(self) -> None:
        self._settings = settings = self.task.config.settings
        with (
            explained_failures(self.run, settings.strategy),
            deterministic_ops(settings.deterministic),
            unfused_ops(),
        ):
            self._complete(self.workers)

    def _complete(self, workers: Workers) -> None:
        task, run, settings = self.task, self.run, self._settings
        replicas, config = workers.strategy.num_replicas_in_sync, task.config
        if settings.jit_compile and replicas > 1:
            raise InputError("--jit_compile runs on one device. Add --strategy=single.")
        workers.require_same(
            int(settings.identity(config.data_hashes), 16), "their settings or data"
        )
        self.notify(workers.describe())
        # Decided once, since the chief is about to write while the others may still be reading.
        resumes = run.has_weights()
        if resumes:
            config = RunConfig.read(run)
            task.scorer.tokenize = config.bleu_tokenize
        elif settings.init_from:
            config = config.with_words_of(RunConfig.read(RunFolder(Path(settings.init_from))))
        assets = self._assets(resumes)
        with workers.strategy.scope():
            model = build_model(config, assets, settings.precision)
        self._load_start(model, resumes)

        examples = task.examples(model, config)
        batches = self._batches(examples, model.max_positions)
        phases = self._phases(batches)
        if not resumes:
            config = dataclasses.replace(
                config,
                versions=_versions(),
                phases=[dataclasses.asdict(phase) for phase in phases],
                vocabularies={name: len(tokens) for name, tokens in assets.vocabularies.items()},
                vocabulary_hashes={n: vocabulary_hash(v) for n, v in assets.vocabularies.items()},
                longest_input=batches(settings.batch_tokens).longest_source,
                longest_output=task.longest_output(examples),
            )
        if workers.is_chief and not run.results_file.exists():
            run.path.mkdir(parents=True, exist_ok=True)
            size = 4 * sum(math.prod(w.shape) for w in model.stored_weights().values())
            require_room(run, size, averaged=any(phase.averaged for phase in phases))
        if workers.is_chief and not resumes:
            self._begin(config, assets, model)

        generator = make_generator(model, config)

        phase_batches: dict[str, Batches] = {}

        def batches_of(phase: Phase) -> Batches:
            if phase.name not in phase_batches:
                phase_batches.clear()
                own = task.examples_of(phase, generator, run, self.notify)
                make = batches if own is None else self._batches(own, model.max_positions)
                phase_batches[phase.name] = make(phase.batch_tokens, phase.by_source)
            return phase_batches[phase.name]

        progress = Loop(
            run,
            model,
            task.objective(model, examples),
            phases,
            batches_of,
            functools.partial(task.evaluate, generator, config),
            task.CHOSEN_BY,
            workers,
            self.notify,
            self.show_progress,
            start_is_trained=bool(settings.init_from or (assets.files and task.SCORES_UNTOUCHED)),
            keeps_last=task.KEEPS_LAST,
            jit_compile=settings.jit_compile,
            profile=settings.profile,
        ).train()
        if not workers.is_chief:
            return
        if replicas > 1 or settings.precision != "float32":
            generator = load_generator(run)  # Scores and the export are for any one device.
        self._choose_length_penalty(generator, config)
        finish(task, run, generator, progress, self.notify)

    def _choose_length_penalty(self, generator: Generator, config: RunConfig) -> None:
        if config.chosen_length_penalty is not None:
            return
        if (penalty := self.task.length_penalty(generator, config)) is not None:
            self.notify(f"Beam search did best on dev with a length penalty of {penalty:g}.")
            generator.length_penalty.assign(penalty)
            write_json(self.run.config_file, self.run.config() | {"chosen_length_penalty": penalty})

    def _assets(self, resumes: bool) -> Assets:
        if resumes:
            return read_assets(self.run)
        if self._settings.init_from:
            return read_assets(RunFolder(Path(self._settings.init_from)))
        if not self.files:
            self.notify("Learning the vocabulary.")
        return Assets(self.task.learn_vocabularies(), self.files)

    def _load_start(self, model: Any, resumes: bool) -> None:
        """The weights of step 0. A checkpoint, if there is one, then takes their place."""
        run, settings = self.run, self._settings
        if resumes:
            path = run.pretrained_file if settings.init_from else run.untouched_file
            if path.exists():
                restore(model.stored_weights(), read_arrays(path))
        elif settings.init_from:
            path = RunFolder(Path(settings.init_from)).weights_named(settings.init_weights)
            restore(model.stored_weights(), read_arrays(path))
        elif self.files:
            model.load_safetensors(self.weight_files)

    def _batches(self, examples: Examples, max_positions: int | None) -> Callable[..., Batches]:
        """By the tokens in a batch, and whether it is sorted by source."""
        settings = self._settings
        multiple = _XLA_LENGTH_MULTIPLE if settings.jit_compile else None
        longest, limit = settings.max_length, f"--max_length={settings.max_length} tokens"
        fix = "Raise that limit."
        if max_positions and longest >= max_positions:
            longest, fix = max_positions - 1, "Shorten the texts."
            limit = f"the {longest} tokens that this model has room for"

        @functools.cache
        def batches(batch_tokens: int, by_source: bool = False) -> Batches:
            return Batches(examples, batch_tokens, longest, settings.seed, multiple, by_source)

        if not batches(settings.batch_tokens).steps_per_epoch:
            raise InputError(f"Every training example is longer than {limit}. {fix}")
        if dropped := batches(settings.batch_tokens).dropped:
            self.notify(f"Left out {dropped} training examples longer than {limit}.")
        return batches

    def _phases(self, batches: Callable[..., Batches]) -> list[Phase]:
        return [
            dataclasses.replace(phase, parts=self._settings.accumulate)
            for phase in self.task.phases(lambda *how: batches(*how).steps_per_epoch)
            if not (phase.pretraining and self._settings.init_from)
        ]

    def _begin(self, config: RunConfig, assets: Assets, model: Any) -> None:
        """config.json marks the folder as this run's, and the weights mark its start as whole."""
        run = self.run
        write_json(run.config_file, config.to_json())
        for name, tokens in assets.vocabularies.items():
            write_lines(run.vocabulary_file(name), tokens)
        if assets.files:
            assets.files.copy_to(run.model_dir)
        if self._settings.init_from:
            write_arrays(run.pretrained_file, model.stored_weights())
            untouched = RunFolder(Path(self._settings.init_from)).untouched_file
            if self.task.SCORES_UNTOUCHED and untouched.exists():
                with untouched.open("rb") as start, replacing(run.untouched_file) as copy:
                    shutil.copyfileobj(start, copy)
        elif assets.files:
            write_arrays(run.untouched_file, model.stored_weights())


def join_workers(run: RunFolder, strategy: str) -> Workers:
    """Comes before the task, whose first tensor would make it too late to join a cluster."""
    with explained_failures(run, strategy):
        return Workers(strategy)


def _versions() -> dict[str, str]:
    """Of the packages that are installed: a checkout can run without being one."""
    found = (importlib.metadata.distributions(name=name) for name in _PACKAGES)
    return {package.name: package.version for packages in found for package in packages}
