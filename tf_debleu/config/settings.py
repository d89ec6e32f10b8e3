"""The settings that every task has, and how a new run's are put together."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

from tf_debleu.config.data_rules import ALL_RULES, DataRule
from tf_debleu.config.devices import DeviceConfig
from tf_debleu.config.options import option
from tf_debleu.config.schedule import ScheduleConfig
from tf_debleu.errors import InputError
from tf_debleu.registry import TASKS, Architecture, TaskEntry

BLEU_TOKENIZERS = ("13a", "none", "intl", "char", "zh")
# Stands for `data` in the settings of a run whose data had no path.
IN_MEMORY = "in memory"
# The length of a phase that only the clock ends.
UNLIMITED_STEPS = 10**9


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(DeviceConfig, ScheduleConfig):
    """A task's subclass adds its own settings and its presets."""

    TASK: ClassVar[str]  # its key in `registry.TASKS`
    HELP: ClassVar[str]  # of its command
    # The scores whose gains a comparison shows. Its bootstrap tests the last.
    MAIN_SCORES: ClassVar[tuple[str, ...]]
    # Whether to stop if the default `max_length` would leave out over a tenth of them.
    NEEDS_MOST_EXAMPLES: ClassVar = False

    # A run that resumes compares its data by content, so the data may move.
    data: str | None = option(
        None,
        "A folder, a table or a data set's name. Left out: a demo.",
        role="incidental",
        is_path=True,
    )
    encoding: str | None = option(
        None, "The data's text encoding, when the guess is wrong.", "files", role="incidental"
    )
    data_rules: tuple[DataRule, ...] = option((), role="incidental")  # `resolve` gives them all.
    init_from: str | None = option(
        None,
        "A run whose pretrained weights and vocabulary to start from, skipping pretraining.",
        is_path=True,
    )
    init_weights: str = option(
        "pretrained",
        "Which of --init_from's weights: those before its fine-tuning, or its best.",
        choices=("pretrained", "best"),
    )
    seed: int = option(0, "Seed of every random choice.", at_least=0, below=2**31)
    dropout: float = option(0.2, "Dropout rate.", at_least=0, below=1)
    vocabulary_size: int = option(
        4000, "Tokens to learn for each vocabulary.", "built_in", role="architecture", at_least=10
    )
    max_length: int = option(
        100, "Longer sentences, in tokens, are left out of training.", at_least=1, below=10_000
    )
    beam_size: int = option(5, "Beams for the final scores and the export.", at_least=1, below=101)
    length_penalty: float | None = option(
        1.0,
        "Beam search's liking for long outputs. Left out, a translator chooses it on dev.",
        at_least=0,
    )
    bleu_tokenize: str | None = option(
        None, "sacrebleu's tokenizer. Left out: chosen from the text.", choices=BLEU_TOKENIZERS
    )
    score_test: bool = option(
        True,
        "Score the test set and export. Turn it off while choosing settings on dev.",
        role="command",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_weights != "pretrained" and not self.init_from:
            raise InputError("--init_weights chooses among a run's weights. Add --init_from=RUN.")

    @classmethod
    def resolve(cls, architecture: Architecture | None = None, /, **given: Any) -> Self:
        """A new run's settings: the defaults, overruled by one preset, overruled by `given`.

        `architecture` is that of a pretrained model, which has a schedule of its own.
        """
        cancelled = cls.cancelled_lengths(given)
        values = cls.preset_values(given, architecture) | cancelled
        values["data_rules"] = ALL_RULES
        if given.get("finetune_minutes") and "finetune_steps" not in cancelled:
            values |= {"finetune_epochs": None, "finetune_steps": UNLIMITED_STEPS}
        return cls(**values | given)

    @classmethod
    def cancelled_lengths(cls, flags: Iterable[str]) -> dict[str, Any]:
        """A length that is given, in either unit, cancels the preset's in both, and its minimum."""
        values: dict[str, Any] = {}
        for stage, fewest in {"pretrain": "steps", "finetune": "finetune_steps"}.items():
            lengths = dict.fromkeys([f"{stage}_epochs", f"{stage}_steps"])
            if lengths.keys() & flags:
                values |= lengths | {f"fewest_{fewest}": 0}
        return {name: value for name, value in values.items() if name in cls.declared()}

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        """Where the preset that `given` asks for differs from the defaults."""
        raise NotImplementedError

    @classmethod
    def is_asked_for(cls, given: Mapping[str, Any]) -> bool:
        """Whether these flags choose this task, if its command has several."""
        return True

    @property
    def entry(self) -> TaskEntry:
        return TASKS[self.TASK]

    @property
    def pretrained_model(self) -> str | None:
        """`hf://OWNER/NAME` or a folder. None for a model that is trained from scratch."""
        return None

    def skipped_parts(self) -> dict[str, str]:
        """The parts that this run lacks, each with its cause as the subject of a sentence."""
        parts = {} if self.data else {"files": "Without --data this is a demo, which"}
        if self.init_from:
            parts["pretraining"] = "--init_from skips pretraining, and so"
        return parts

    def load_corpus(
        self, data: Any, notify: Callable[[str], None], seen: Any = None
    ) -> tuple[Self, Any]:
        """These settings with what the data decides filled in, and the corpus.

        The corpus has `hashes`, and its `held_out(split)` gives rows like those of `load_split`.
        `seen` has hashes of the sources that `--init_from` trained on, which stay out of test.
        """
        raise NotImplementedError

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Any]:
        """The name and rows of a split to score. No rows are held out of it."""
        raise NotImplementedError

    def rules_for_other_data(self) -> list[DataRule]:
        """All of them, except that a model which learned Moses's escapes is scored with them."""
        return [r for r in ALL_RULES if r in self.data_rules or r != DataRule.MOSES_ESCAPES]

    def essentials(self) -> dict[str, Any]:
        """The settings that cannot change once a run has begun."""
        return {name: getattr(self, name) for name in self.with_role("training", "architecture")}

    def fingerprint(self, data_hashes: Mapping[str, str]) -> str:
        """Six hexadecimal digits, which differ if the essential settings or the data do."""
        described = json.dumps([self.essentials(), dict(data_hashes)], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:6]
