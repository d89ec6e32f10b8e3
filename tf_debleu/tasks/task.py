"""A whole run, from vocabulary to report. A subclass supplies what is particular to its task."""

import abc
import contextlib
import dataclasses
import errno
import functools
import importlib.metadata
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu import reports
from tf_debleu.data.batching import Batches, Examples
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Generator
from tf_debleu.inference.loading import build_generator, load_generator, read_vocabularies
from tf_debleu.metrics.scores import Scorer, bleu_tokenizer
from tf_debleu.run_folder import FORMAT_VERSION, RunFolder, write_json, write_lines
from tf_debleu.settings.claim import identity
from tf_debleu.settings.common import Settings
from tf_debleu.settings.phases import Phase
from tf_debleu.stored_arrays import Arrays, read_arrays, restore, write_arrays
from tf_debleu.training.distribute import Team
from tf_debleu.training.loop import Evaluation, Loop
from tf_debleu.training.trainer import Objective

Vocabularies = Mapping[str, Sequence[str]]
REPORT_SAMPLES = 30
_XLA_LENGTH_MULTIPLE = 8
_LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
_PACKAGES = ("tf-debleu", "tensorflow", "tensorflow-text", "keras", "keras-nlp", "sacrebleu")


class Outcome(NamedTuple):
    """A split as the kept weights decode it."""

    scores: dict[str, float]
    files: dict[str, tuple[Sequence[str], Sequence[str]]]  # outputs and references, by suffix
    samples: dict[str, Any]


class Task(abc.ABC):
    chosen_by: str

    def __init__(self, settings: Settings, hashes: Mapping[str, str], text: Sequence[str]) -> None:
        """`text` is like what the model will write."""
        tokenize = bleu_tokenizer(text)
        self._settings, self.scorer = settings, Scorer(tokenize)
        self.config: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "task": settings.TASK,
            "settings": dataclasses.asdict(settings),
            "versions": _versions(),
            "data_hashes": dict(hashes),
            "bleu_tokenize": tokenize,
        }

    @abc.abstractmethod
    def learn_vocabularies(self) -> Vocabularies: ...

    @abc.abstractmethod
    def examples(self, vocabularies: Vocabularies) -> Examples: ...

    @abc.abstractmethod
    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        """`steps_per_epoch` takes the tokens in a batch."""

    @abc.abstractmethod
    def objective(self, model: Any, examples: Examples) -> Objective: ...

    @abc.abstractmethod
    def evaluate(self, generator: Generator) -> Evaluation:
        """Quick dev scores, decoded greedily."""

    @abc.abstractmethod
    def outcome(self, generator: Generator, split: str) -> Outcome: ...

    def run(self, run: RunFolder) -> None:
        with _explained_failures(run, self._settings):
            self._run(run, Team(self._settings.strategy))

    def _run(self, run: RunFolder, team: Team) -> None:
        settings = self._settings
        if settings.jit_compile and team.strategy.num_replicas_in_sync > 1:
            raise InputError("--jit_compile runs on one device. Add --strategy=single.")
        digest = int(identity(settings, self.config["data_hashes"]), 16)
        team.require_same(digest, "their settings or data")
        vocabularies = self._vocabularies(run)
        examples = self.examples(vocabularies)

        @functools.cache
        def batches(batch_tokens: int) -> Batches:
            multiple = _XLA_LENGTH_MULTIPLE if settings.jit_compile else None
            return Batches(examples, batch_tokens, settings.max_length, settings.seed, multiple)

        self._check_lengths(batches(settings.batch_tokens))
        phases = self.phases(lambda batch_tokens: batches(batch_tokens).steps_per_epoch)
        phases = [
            dataclasses.replace(phase, parts=settings.accumulate)
            for phase in phases
            if not (phase.pretraining and settings.init_from)
        ]
        self.config |= {
            "phases": [dataclasses.asdict(phase) for phase in phases],
            "vocabularies": {name: len(tokens) for name, tokens in vocabularies.items()},
            "longest_input": batches(settings.batch_tokens).longest_source,
        }
        start = self._starting_weights(run)
        if team.is_chief:
            self._begin(run, vocabularies, start)

        keras.utils.set_random_seed(settings.seed)
        with team.strategy.scope():
            generator = build_generator(self.config, vocabularies, settings.precision)
        model = generator.model
        if start:
            restore(model.weights, start)
        progress = Loop(
            run,
            model,
            self.objective(model, examples),
            phases,
            batches,
            functools.partial(self.evaluate, generator),
            self.chosen_by,
            team,
            jit_compile=settings.jit_compile,
            profile=settings.profile,
        ).train()
        if not team.is_chief:
            return
        if team.strategy.num_replicas_in_sync > 1 or settings.precision != "float32":
            generator = load_generator(run)  # Scores and the export are for any one device.
        self._finish(run, generator, {"best": progress.best, "phases": progress.finished})

    def _vocabularies(self, run: RunFolder) -> Vocabularies:
        if _has_weights(run):
            return read_vocabularies(run)
        if self._settings.init_from:
            return read_vocabularies(RunFolder(Path(self._settings.init_from)))
        print("Learning the vocabulary.", flush=True)
        return self.learn_vocabularies()

    def _check_lengths(self, batches: Batches) -> None:
        limit = f"--max_length={self._settings.max_length} tokens"
        if not batches.steps_per_epoch:
            raise InputError(f"Every training example is longer than {limit}. Raise that limit.")
        if batches.dropped:
            print(f"Left out {batches.dropped} training examples longer than {limit}.")

    def _starting_weights(self, run: RunFolder) -> Arrays:
        if not self._settings.init_from:
            return {}
        start = run if run.pretrained_file.exists() else RunFolder(Path(self._settings.init_from))
        return read_arrays(start.pretrained_file)

    def _begin(self, run: RunFolder, vocabularies: Vocabularies, start: Arrays) -> None:
        # config.json goes first: it is what marks the folder as this run's.
        if not run.config_file.exists():
            write_json(run.config_file, self.config)
        if not _has_weights(run):
            for name, tokens in vocabularies.items():
                write_lines(run.vocabulary_file(name), tokens)
            if start:
                write_arrays(run.pretrained_file, start)

    def _finish(self, run: RunFolder, generator: Generator, results: dict[str, Any]) -> None:
        print(f"Scoring the best weights, from step {results['best']['step']}.", flush=True)
        if not results["best"]["score"]:
            print("Every dev score was 0, so those are the last. BLEU needs four-word matches.")
        outcome = self.outcome(generator, "dev")
        results["dev"] = outcome.scores
        # A run that has scored its test set keeps that score.
        if self._settings.score_test or run.export_dir.exists():
            outcome = self.outcome(generator, "test")
            results["test"] = outcome.scores
            for suffix, (outputs, references) in outcome.files.items():
                write_lines(run.output_file(f"test.{suffix}"), outputs)
                write_lines(run.reference_file(f"test.{suffix}"), references)
            generator.export(run.export_dir, self._settings.beam_size)
        write_json(run.samples_file, outcome.samples)
        write_json(run.results_file, results | {"signatures": self.scorer.signatures})
        reports.write_report(run)


def _has_weights(run: RunFolder) -> bool:
    return any(path.exists() for path in (run.pretrained_file, *run.checkpoint_files))


@contextlib.contextmanager
def _explained_failures(run: RunFolder, settings: Settings) -> Iterator[None]:
    """Python and TensorFlow each have their own error for a full disk."""
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        if any(
            os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        ):
            raise InputError(
                f"There is no room left to write in {run.path}. Make some, and repeat the command "
                "to carry on from the last whole checkpoint."
            ) from error
        if settings.strategy == "multi_worker" and isinstance(error, _LOST_WORKER):
            raise InputError(
                "Another worker has stopped. Repeat the command on every worker to carry on from "
                "the last checkpoint."
            ) from error
        raise


def spread(items: Sequence[Any], wanted: int) -> list[Any]:
    """At most `wanted` evenly spaced items."""
    taken = min(len(items), wanted)
    return [items[index * len(items) // taken] for index in range(taken)]


def _versions() -> dict[str, str]:
    """Of the packages that are installed: a checkout can run without being one."""
    found = (importlib.metadata.distributions(name=name) for name in _PACKAGES)
    return {package.name: package.version for packages in found for package in packages}
