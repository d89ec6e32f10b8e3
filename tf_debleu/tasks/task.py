"""What is particular to a task. `job.Job` does the rest of a run."""

import abc
import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from tf_debleu.config.cluster import is_chief
from tf_debleu.config.phases import Phase
from tf_debleu.corpora.references import Segments
from tf_debleu.data.batching import Examples
from tf_debleu.metrics.scores import Scorer
from tf_debleu.models.text_model import Vocabularies
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.training.checkpoint import Progress
from tf_debleu.training.loop import Evaluation
from tf_debleu.training.trainer import Objective

REPORT_SAMPLES = 30


class Outcome(NamedTuple):
    """A split as the kept weights decode it."""

    scores: dict[str, float]
    files: dict[str, tuple[Sequence[str], Sequence[str]]]  # outputs and references, by suffix
    samples: dict[str, Any]
    segments: Segments | None = None  # if the files' rows are not what was scored
    base_files: Mapping[str, Sequence[str]] = {}  # the base model's outputs, by suffix


class Task(abc.ABC):
    """A subclass is made from a run's config, and from the corpus that its settings load."""

    CHOSEN_BY: str  # the dev score that makes weights the best
    KEEPS_LAST: ClassVar = False  # whether the last weights are kept, whatever their dev score
    AFTER_DEMO: ClassVar[str]
    SCORES_BASE_MODEL: ClassVar = False  # whether a pretrained model can do the task as it comes
    # Surrounds the run, to raise what a user's own code raised inside a graph.
    own_errors: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext

    def __init__(self, config: RunConfig, corpus: Any) -> None:
        self.config, self.corpus = config, corpus
        self.scorer = Scorer(config.bleu_tokenize)
        self.is_chief = is_chief(config.settings.strategy)

    @classmethod
    @abc.abstractmethod
    def described(cls, config: RunConfig, corpus: Any, parent: RunConfig | None) -> RunConfig:
        """A new run's config, with what its corpus shows. `parent` is that of `--init_from`."""

    @abc.abstractmethod
    def learn_vocabularies(self) -> Vocabularies:
        """Those that the model does not bring with it."""

    def adapted(self, files: ModelFiles, notify: Callable[[str], None]) -> ModelFiles:
        """A pretrained model's files, with what the corpus needs of its tokenizer."""
        return files

    @abc.abstractmethod
    def examples(self, model: Any) -> Examples: ...

    def examples_of(
        self, phase: Phase, generator: Any, run: RunFolder, notify: Callable[[str], None]
    ) -> Examples | None:
        """What a phase trains on in place of `examples`. It is asked as the phase begins."""
        return None

    def longest_output(self, examples: Examples) -> int:
        """The longest target that exceeds the usual limit on an output for its source, or 0."""
        return 0

    @abc.abstractmethod
    def phases(self, steps_per_epoch: Callable[..., int]) -> list[Phase]:
        """`steps_per_epoch` takes the tokens in a batch, and may take a phase's `by_source`."""

    @abc.abstractmethod
    def objective(self, model: Any, examples: Examples) -> Objective: ...

    @abc.abstractmethod
    def evaluate(self, generator: Any) -> Evaluation:
        """Quick dev scores, decoded greedily."""

    def degeneration(self, scores: dict[str, float], start: dict[str, float]) -> str | None:
        """How the outputs with these dev `scores` have gone wrong since `start`, if they have."""
        return None

    def trial_outputs(self, generator: Any) -> list[str]:
        """For a task that has trial phases: the dev outputs on which they are compared."""
        raise NotImplementedError

    def trial_winner(self, run: RunFolder, progress: Progress) -> tuple[str, str]:
        """For a task that has trial phases: the objective to go on with, and why."""
        raise NotImplementedError

    def tune_search(self, generator: Any) -> dict[str, float]:
        """Sets the search settings that do best on dev, and returns those that it chose."""
        return {}

    def evaluations_to_finish(self) -> float:
        """About how many of `evaluate`'s greedy passes the final scores take as long as."""
        raise NotImplementedError

    @abc.abstractmethod
    def outcome(self, generator: Any, split: str, base: Any = None) -> Outcome:
        """`base` is a generator with the weights that a pretrained model came with."""

    @classmethod
    @abc.abstractmethod
    def score(
        cls, rows: Any, config: RunConfig, scorer: Scorer, generator: Any, base: Any = None
    ) -> dict[str, float]:
        """The scores of `outcome`, for the `rows` that `Settings.load_split` gave."""

    @abc.abstractmethod
    def example(self) -> tuple[str, dict[str, str]]:
        """A line to try the finished run on, and the options that `generate` needs for it."""


def beam_cost(beam_size: int) -> float:
    """The time of a search, where a greedy one takes 1."""
    return 1 + 0.6 * (beam_size - 1)


def spread(items: Sequence[Any], wanted: int) -> list[Any]:
    """At most `wanted` evenly spaced items."""
    taken = min(len(items), wanted)
    return [items[index * len(items) // taken] for index in range(taken)]
