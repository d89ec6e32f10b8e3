"""A whole run: it builds a task's model, starts or resumes it, trains it and finishes it."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tf_debleu.config.phases import Phase
from tf_debleu.data.batching import Batches, Examples
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Generator
from tf_debleu.inference.loading import load_generator, make_generator, read_assets
from tf_debleu.models.building import build_model, restore_model
from tf_debleu.models.hf_weights import with_weight_layout
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import read_weights, write_arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import damaged
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.beginning import begin_run
from tf_debleu.tasks.failures import explained_failures, require_room
from tf_debleu.tasks.finishing import finish, has_scored_test
from tf_debleu.tasks.sizing import check_lengths, longest_example, with_gpu_batches
from tf_debleu.tasks.task import Task, beam_cost
from tf_debleu.training.checkpoint import Progress
from tf_debleu.training.distribute import Workers, deterministic_ops, released_graphs, unfused_ops
from tf_debleu.training.loop import Loop
from tf_debleu.training.state import frozen_and_trained
from tf_debleu.training.time_limit import TimeLimit

_XLA_LENGTH_MULTIPLE = 8


@dataclasses.dataclass
class Job:
    """`task.config` is the run's one config. What training decides is added to it."""

    task: Task
    run: RunFolder
    workers: Workers  # from `join_workers`
    notify: Callable[[str], None] = print
    show_progress: bool = True
    started: float = dataclasses.field(default_factory=time.monotonic)  # when the command began
    exports: bool = True
    # A control or a further seed. Its main run scores the base model, and sets its length.
    is_repeat: bool = False

    def complete(
        self,
        files: ModelFiles | None = None,
        weight_files: Sequence[Path] = (),
        parent: RunConfig | None = None,
        *,
        skip_if_done: bool = False,
    ) -> None:
        """Trains what is left to train, then scores and exports.

        Args:
            files: of a pretrained model.
            weight_files: its safetensors, unless a run's weights take their place.
            parent: the config of `--init_from`, if the run has not yet copied its weights.
            skip_if_done: whether to leave a finished run as it is, or score it again.
        """
        run, workers, settings = self.run, self.workers, self.task.config.settings
        if skip_if_done and run.is_finished() and (has_scored_test(run) or not settings.score_test):
            self.task.config.write(run)
            return
        with (
            released_graphs(),
            explained_failures(run, settings.strategy),
            deterministic_ops(settings.deterministic),
            unfused_ops(),
        ):
            generator, progress = None, Progress.of_finished(run)
            fingerprint = int(settings.fingerprint(self.task.config.data_hashes), 16)
            workers.require_same(fingerprint, "their settings or data")
            workers.require_same(progress is None, "the checkpoint that they found")
            if progress is None:
                generator, progress = self._train(files, weight_files, parent)
            if workers.is_chief:
                self._remove_what_only_resuming_needs()
                generator = generator or load_generator(run, self.task.config)
                finish(self.task, run, generator, progress, self.notify, self.exports)

    def _train(
        self, files: ModelFiles | None, weight_files: Sequence[Path], parent: RunConfig | None
    ) -> tuple[Generator | None, Progress]:
        """Gives the generator too, if it can serve for the final scores and the export."""
        task, run, workers, settings = self.task, self.run, self.workers, self.task.config.settings
        replicas = workers.strategy.num_replicas_in_sync
        if settings.jit_compile and replicas > 1:
            raise InputError("--jit_compile runs on one device. Add --strategy=single.")
        self.notify(workers.describe())
        # Decided once, since the chief is about to write while the others may still be reading.
        resumes = run.has_weights()
        model, assets = self._starting_model(resumes, files, weight_files, parent)
        examples = task.examples(model)
        check_lengths(examples, task.config, model.max_positions, self._note_on_data)
        if settings.batch_follows_device and not (resumes or self.is_repeat):
            weights = sum(math.prod(w.shape) for w in model.stored_weights().values())
            memory = workers.gpu_memory()
            task.config = with_gpu_batches(task.config, examples, weights, memory, replicas)
        batches = self._batches(examples, model.max_positions)

        def steps_per_epoch(*batching: Any) -> int:
            return batches(*batching).steps_per_epoch

        if resumes:
            self._check_stored_phases()
        else:
            task.config = dataclasses.replace(
                task.config,
                phases=self._new_phases(steps_per_epoch),
                longest_input=batches(task.config.settings.batch_tokens).longest_source,
                longest_output=task.longest_output(examples),
            )
        if workers.is_chief:
            self._prepare_folder(resumes, model, assets)

        generator = make_generator(model, task.config)

        @functools.lru_cache(1)
        def batches_of(number: int) -> Batches:
            phase = task.config.phases[number]
            own = task.examples_of(phase, generator, run, self.notify)
            make = batches if own is None else self._batches(own, model.max_positions)
            return make(phase.batch_tokens, phase.by_source)

        progress = Loop(
            run,
            model,
            task.objective(model, examples),
            task.config.phases,
            lambda phase: batches_of(task.config.phases.index(phase)),
            functools.partial(task.evaluate, generator),
            task.CHOSEN_BY,
            workers,
            self.notify,
            self.show_progress,
            start_is_trained=bool(settings.init_from or (files and task.SCORES_BASE_MODEL)),
            keeps_last=task.KEEPS_LAST,
            jit_compile=settings.jit_compile,
            profile=settings.profile,
            time_limit=self._time_limit(),
            started=self.started,
            degeneration=task.degeneration,
            trial_outputs=functools.partial(task.trial_outputs, generator),
            after_trial=functools.partial(self._after_trial, steps_per_epoch),
        ).train()
        # Final scores and the export are in float32, and for any one device.
        return generator if replicas == 1 and settings.precision == "float32" else None, progress

    def _note_on_data(self, sentence: str) -> None:
        self.notify(sentence)
        notes = list(dict.fromkeys([*self.task.config.data_notes, sentence]))
        self.task.config = dataclasses.replace(self.task.config, data_notes=notes)

    def _starting_model(
        self,
        resumes: bool,
        files: ModelFiles | None,
        weight_files: Sequence[Path],
        parent: RunConfig | None,
    ) -> tuple[Any, Assets]:
        """With the weights of step 0. A checkpoint, if there is one, later takes their place."""
        run, config, settings = self.run, self.task.config, self.task.config.settings
        if resumes:
            assets = read_assets(run, config)
            path = run.pretrained_file if settings.init_from else run.base_model_file
        elif parent:
            run = RunFolder(Path(settings.init_from or ""))
            assets = read_assets(run, parent)
            if assets.files and parent.data_hashes["train"] != config.data_hashes["train"]:
                assets = assets._replace(files=self.task.adapted(assets.files, self.notify))
            if settings.init_weights == "best" and parent.exports_control:
                run = RunFolder(run.control_dir)
            path = run.weights_named(settings.init_weights)
        else:
            if files:
                files = self.task.adapted(with_weight_layout(files, weight_files), self.notify)
            else:
                self.notify("Learning the vocabulary.")
            assets, path = Assets(self.task.learn_vocabularies(), files), run.base_model_file
        with self.workers.strategy.scope():
            model = build_model(config, assets, settings.precision)
        if weight_files:
            model.load_safetensors(weight_files)
        elif files or settings.init_from:
            restore_model(model, read_weights(run, path))
        return model, assets

    def _batches(self, examples: Examples, max_positions: int | None) -> Callable[..., Batches]:
        """A function of the tokens in a batch, and of whether it is sorted by source."""
        settings = self.task.config.settings
        multiple = _XLA_LENGTH_MULTIPLE if settings.jit_compile else None
        longest = longest_example(settings.max_length, max_positions)

        @functools.cache
        def batches(batch_tokens: int, by_source: bool = False) -> Batches:
            return Batches(examples, batch_tokens, longest, settings.seed, multiple, by_source)

        if not batches(settings.batch_tokens).steps_per_epoch:
            raise InputError("No training example is both short enough and not empty. Check them.")
        return batches

    def _new_phases(self, steps_per_epoch: Callable[..., int]) -> list[Phase]:
        settings = self.task.config.settings
        return [
            dataclasses.replace(phase, parts=settings.accumulate)
            for phase in self.task.phases(steps_per_epoch)
            if not (phase.pretraining and settings.init_from)
        ]

    def _time_limit(self) -> TimeLimit | None:
        settings: Any = self.task.config.settings
        if not settings.time_limit or self.is_repeat:
            return None
        repeats = 2 * settings.seeds - 1 if getattr(settings, "control", False) else 0
        to_finish, in_trial = self.task.evaluations_to_finish(), beam_cost(settings.beam_size)
        return TimeLimit(60 * settings.time_limit, to_finish, repeats, in_trial)

    def _after_trial(self, steps_per_epoch: Callable[..., int], progress: Progress) -> list[Phase]:
        task = self.task
        if task.config.chosen_objective is None:
            self.workers.gather([0])  # Waits until the chief has written the trial's outputs.
            winner, reason = task.trial_winner(self.run, progress)
            self.notify(reason)
            done = task.config.phases[: len(progress.finished)]
            task.config = dataclasses.replace(task.config, chosen_objective=winner)
            tuning = [
                p for p in self._new_phases(steps_per_epoch) if not (p.pretraining or p.trial)
            ]
            task.config = dataclasses.replace(task.config, phases=[*done, *tuning])
            if self.workers.is_chief:
                task.config.write(self.run)
        return list(task.config.phases)

    def _check_stored_phases(self) -> None:
        """A term's name chooses code, so the file may hold only names that the task would use."""

        def terms(phases: Sequence[Phase]) -> set[tuple[str, str]]:
            return {(u.group, term) for phase in phases for u in phase.updates for term in u.terms}

        stored = terms([phase for phase in self.task.config.phases if not phase.trial])
        if not stored or not stored <= terms(self.task.phases(lambda *_: 1)):
            raise damaged(self.run.config_file, "its phases do not fit its settings")

    def _prepare_folder(self, resumes: bool, model: Any, assets: Assets) -> None:
        task, run, (frozen, trained) = self.task, self.run, frozen_and_trained(model)
        run.path.mkdir(parents=True, exist_ok=True)
        if not run.results_file.exists():
            sizes = [4 * sum(math.prod(w.shape) for w in x.values()) for x in (frozen, trained)]
            require_room(run, sizes[0], sizes[1], any(p.averaged for p in task.config.phases))
        if not resumes:
            task.config = begin_run(
                run, task.config, task.corpus, assets, frozen, trained, not self.is_repeat
            )
            return
        if frozen and not run.frozen_file.exists():  # The checkpoints to come will leave them out.
            write_arrays(run.frozen_file, frozen)
        task.config.write(run)

    def _remove_what_only_resuming_needs(self) -> None:
        unscored = [] if self.task.SCORES_BASE_MODEL else [self.run.base_model_file]
        for path in (*self.run.checkpoint_files, *unscored):
            path.unlink(missing_ok=True)


def join_workers(run: RunFolder, strategy: str) -> Workers:
    """Call it before making any tensor: after that, TensorFlow cannot join a cluster."""
    with explained_failures(run, strategy):
        return Workers(strategy)
