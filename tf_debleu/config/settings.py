"""Settings that both trainers have, and the means to declare and check one."""

import dataclasses
import hashlib
import json
import math
import re
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import msgspec

from tf_debleu.errors import InputError
from tf_debleu.registry import Architecture

_WIDEST = 16_385
BLEU_TOKENIZERS = ("13a", "none", "intl", "char", "zh")

NEWEST_RECIPE = 2


def option(default: Any, help: str, **limits: Any) -> Any:
    """A setting that has a flag. `limits` are `choices`, `at_least`, `above` and `below`."""
    return dataclasses.field(default=default, metadata={"help": help, **limits})


class TeacherMask(NamedTuple):
    """In each period the model reads `unmasked` of its own tokens and `masked` gold ones."""

    unmasked: int
    masked: int


def parse_masks(schedule: str) -> list[TeacherMask]:
    matches = [re.fullmatch(r"\s*(\d{1,6}):(\d{1,6})\s*", mask) for mask in schedule.split(",")]
    masks = [TeacherMask(int(match[1]), int(match[2])) for match in matches if match]
    if len(masks) < len(matches) or not all(mask.unmasked for mask in masks):
        raise InputError(
            f"Cannot read the teacher masks {schedule!r}. Write unmasked:masked, with at least one "
            "unmasked step each, such as 2:2,4:2,1:0."
        )
    return masks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A field made by `option` has a flag. The others are chosen by the preset.

    A subclass's docstring is its command's help.
    """

    TASK: ClassVar[str]
    # Settings that a run shares with the run it starts from, because they shape the weights.
    ARCHITECTURE: ClassVar[tuple[str, ...]]
    # The scores whose gains a comparison shows. Its bootstrap tests the last.
    MAIN_SCORES: ClassVar[tuple[str, ...]]
    # Settings that may change when a run resumes. The data is compared by its content.
    INCIDENTAL: ClassVar[tuple[str, ...]] = (
        "data",
        "encoding",
        "text_column",
        "label_column",
        "score_test",
        "profile",
        "deterministic",
    )

    data: str | None = option(None, "A folder, a table or a data set's name. Left out: a demo.")
    encoding: str | None = option(None, "The data's text encoding, when the guess is wrong.")
    init_from: str | None = option(
        None, "A run whose pretrained weights and vocabulary to start from, skipping pretraining."
    )
    init_weights: str = option(
        "pretrained",
        "Which of --init_from's weights: those before its fine-tuning, or its best.",
        choices=("pretrained", "best"),
    )
    recipe: int = option(
        1,
        "The edition of the presets. Left out: the newest, or that of the run being resumed.",
        at_least=1,
        below=NEWEST_RECIPE + 1,
    )
    seed: int = option(0, "Seed of every random choice.", at_least=0, below=2**31)
    max_steps: int | None = option(None, "A cap on the steps of each phase.", at_least=1)
    strategy: str = option(
        "auto",
        "mirrored trains on all local devices; auto does so when there are several GPUs; "
        "multi_worker reads TF_CONFIG.",
        choices=("auto", "single", "mirrored", "multi_worker"),
    )
    precision: str = option(
        "float32", "Keras dtype policy.", choices=("float32", "mixed_float16", "mixed_bfloat16")
    )
    accumulate: int = option(
        1, "Run each batch in this many parts, to save memory.", at_least=1, below=1025
    )
    jit_compile: bool = option(False, "Compile the train step with XLA, on one device.")
    deterministic: bool = option(
        False, "Use only deterministic ops, so that a run on a GPU can be repeated. It is slower."
    )
    profile: bool = option(False, "Trace a few steps of each phase for TensorBoard's profiler.")
    score_test: bool = option(
        True, "Score the test set and export. Turn it off while choosing settings on dev."
    )

    pretrain_epochs: float | None = option(None, "Length of pretraining, in epochs.", above=0)
    pretrain_steps: int | None = option(None, "Length of pretraining, in steps.", at_least=1)
    finetune_epochs: float | None = option(None, "Length of all fine-tuning, in epochs.", above=0)
    finetune_steps: int | None = option(None, "Length of all fine-tuning, in steps.", at_least=1)
    learning_rate: float = option(2e-3, "Adam's peak rate in pretraining.", above=0)
    finetune_learning_rate: float = option(1e-4, "Adam's rate in fine-tuning.", above=0)
    batch_tokens: int = option(1000, "Tokens in a pretraining batch.", at_least=1)
    finetune_batch_tokens: int = option(1000, "Tokens in a fine-tuning batch.", at_least=1)
    eval_every: int = option(100, "Fine-tuning steps between dev evaluations.", at_least=1)
    patience: int | None = option(
        None, "End a fine-tuning phase after this many evaluations without a gain.", at_least=1
    )
    collapse_below: float = option(
        0.0,
        "Return to the best weights when fine-tuning's dev score falls below this share of theirs.",
        at_least=0,
        below=1,
    )
    free_length: bool = option(
        False, "Let a soft decode end where the model ends it, under the brevity penalty."
    )
    masks: str = option(
        "2:2,4:2,1:0",
        "Teacher masks, as unmasked:masked. They share fine-tuning equally; repeat one to give it "
        "more.",
    )
    feed: str = option("softmax", "How a soft token is made.", choices=("softmax", "gumbel"))
    temperature: float = option(1.0, "Softmax temperature of a soft token.", above=0)
    top_k: int = option(
        0, "Entries kept of a soft token, which is quicker. 0 keeps all.", at_least=0, below=1001
    )
    feedback_gradient: bool = option(
        True,
        "Differentiate through the soft tokens that a decoder reads, as the paper does. With no "
        "teacher mask that gradient is mostly noise.",
    )
    dropout: float = option(0.2, "Dropout rate.", at_least=0, below=1)
    vocabulary_size: int = option(4000, "Tokens to learn for each vocabulary.", at_least=10)
    max_length: int = option(
        100, "Longer sentences, in tokens, are left out of training.", at_least=1, below=10_000
    )
    beam_size: int = option(5, "Beams for the final scores and the export.", at_least=1, below=101)
    length_penalty: float = option(1.0, "Beam search's liking for long outputs.", at_least=0)

    bleu_tokenize: str | None = option(
        None, "sacrebleu's tokenizer. Left out: chosen from the text.", choices=BLEU_TOKENIZERS
    )

    embedding_size: int = option(
        128, "Width of the embeddings, and of a Transformer.", at_least=2, below=_WIDEST
    )
    encoder_size: int = option(
        128, "Units in each direction of a recurrent encoder.", at_least=1, below=_WIDEST
    )
    hidden_size: int = option(
        256,
        "Units of a recurrent decoder, or of a Transformer's feed-forward layers.",
        at_least=1,
        below=_WIDEST,
    )

    pretrain_eval_every: int = 500
    warmup_steps: int = 100
    # The share of the learning rate left at the end of pretraining.
    decay_to: float = 0.1
    # Evaluations during training read at most this many dev sentences.
    dev_size: int = 2000
    order_weights: tuple[float, ...] = (0.1, 0.3, 0.3, 0.3)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None and (need := _unmet_limit(value, field.metadata)):
                raise InputError(f"--{field.name}={value} cannot be used. Give {need}.")
        parse_masks(self.masks)
        if self.init_weights != "pretrained" and not self.init_from:
            raise InputError("--init_weights chooses among a run's weights. Add --init_from=RUN.")
        if self.jit_compile and self.strategy in ("mirrored", "multi_worker"):
            raise InputError(
                f"--jit_compile cannot be used with --strategy={self.strategy}. Drop one."
            )
        if self.feed == "gumbel" and not self.feedback_gradient:
            raise InputError(
                "--nofeedback_gradient would score other samples than the decoder read. "
                "Give --feed=softmax with it."
            )
        if self.top_k == 1:
            raise InputError("--top_k=1 leaves a soft token no gradient. Give 0, or 2 or more.")

    @property
    def model_name(self) -> str:
        """A key of the task's models, or where a pretrained model lies."""
        raise NotImplementedError

    def load_corpus(self, data: Any, notify: Callable[[str], None]) -> tuple[Self, Any]:
        """These settings with what the data decides filled in, and the corpus.

        That has `hashes`, and `held_out(split)` gives rows like those of `load_split`.
        """
        raise NotImplementedError

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Any]:
        """The name and rows of a split to score. None is cut from the data."""
        raise NotImplementedError

    def essentials(self) -> dict[str, Any]:
        return {k: v for k, v in dataclasses.asdict(self).items() if k not in self.INCIDENTAL}

    def identity(self, hashes: Mapping[str, str]) -> str:
        """Six hexadecimal digits: the same for the same command and data, others for any other."""
        # Defaults are left out, so that a setting added later does not move a run's folder.
        defaults = type(self)().essentials()
        chosen = {name: v for name, v in self.essentials().items() if v != defaults[name]}
        described = json.dumps([chosen, dict(hashes)], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:6]

    def unused(self) -> tuple[str, ...]:
        """Settings that the chosen model ignores."""
        return ()

    @classmethod
    def options(cls) -> dict[str, dataclasses.Field[Any]]:
        return {field.name: field for field in dataclasses.fields(cls) if "help" in field.metadata}

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        """Where the preset that `given` asks for differs from the defaults."""
        raise NotImplementedError

    @classmethod
    def resolve(cls, architecture: Architecture | None = None, /, **given: Any) -> Self:
        """The defaults, overruled by the preset, overruled by `given`.

        `architecture` is that of a pretrained model, which has a schedule of its own.
        """
        values = cls.preset_values(given, architecture)
        for stage in ("pretrain", "finetune"):
            lengths = {f"{stage}_epochs": None, f"{stage}_steps": None}
            if lengths.keys() & given.keys():
                values |= lengths
        return cls(**values | given)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """Settings that a run stored. Those added since then take their defaults.

        Raises a `TypeError` for a name or a value that these settings cannot have.
        """
        if unknown := values.keys() - {field.name for field in dataclasses.fields(cls)}:
            raise TypeError(f"there is no setting named {min(unknown)!r}")
        try:
            return msgspec.convert(values, cls)
        except msgspec.ValidationError as error:
            raise TypeError(error) from error


def value_type(field: dataclasses.Field[Any]) -> Any:
    """`int` for `int | None`."""
    return (*typing.get_args(field.type), field.type)[0]


def _unmet_limit(value: Any, limits: Mapping[str, Any]) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return "a finite number"
    if "choices" in limits and value not in limits["choices"]:
        return f"one of {', '.join(limits['choices'])}"
    if "at_least" in limits and value < limits["at_least"]:
        return f"{limits['at_least']} or more"
    if "above" in limits and value <= limits["above"]:
        return f"more than {limits['above']}"
    if "below" in limits and value >= limits["below"]:
        return f"less than {limits['below']}"
    return None
