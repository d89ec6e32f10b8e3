"""The settings of the translation trainer."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

from tf_debleu.config.options import option
from tf_debleu.config.schedule import EarlyStoppingConfig
from tf_debleu.config.settings import Settings
from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.config.widths import WidthConfig
from tf_debleu.corpora import ParallelCorpus, load_parallel
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.parallel import load_segments
from tf_debleu.corpora.references import Segments
from tf_debleu.errors import InputError
from tf_debleu.registry import (
    AUTO,
    MIXTURES,
    MODELS,
    OBJECTIVES,
    OWN_REWARD,
    REWARDS,
    Architecture,
    decodes_of,
    terms_of,
)
from tf_debleu.tasks.translation import presets

_architecture = functools.partial(option, role="architecture")
_FINE = "finetuning"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TranslationSettings(Settings, SoftDecodeConfig, EarlyStoppingConfig, WidthConfig):
    TASK = "translation"
    HELP = """Trains a model on pairs of texts, fine-tunes it on BLEU, then scores and exports it.

    tf-debleu translation --data=multi30k --objective=ce --run_dir=runs/ce
    tf-debleu translation --data=multi30k --objective=debleu --init_from=runs/ce
    tf-debleu translation --data=pairs.csv --model=hf://google-t5/t5-small
    """
    MAIN_SCORES = ("bleu",)
    NEEDS_MOST_EXAMPLES = True

    source: str | None = _architecture(
        None, "The language to translate from, as the data names it."
    )
    target: str | None = _architecture(None, "The language to translate into.")
    preset: str = option("small", "Sizes and schedule.", choices=("small", "paper"))
    target_noise: float = option(
        0.0,
        "For experiments: shuffle the words of each training target, drop this share of them, and "
        "insert as many.",
        at_least=0,
        below=1,
    )
    # Whether rows that share a source share their targets as references, in training and on dev.
    pool_references: bool = True

    model: str = _architecture(
        "lstm",
        f"{' or '.join(MODELS)}, from scratch; or a pretrained T5, mT5, BART, Marian, M2M100, NLLB "
        "or mBART, as hf://OWNER/NAME, hf://OWNER/NAME@REVISION or a folder. A "
        "pretrained model has its own defaults.",
        is_path=True,
    )
    prefix: str = _architecture(
        "", "Text that a pretrained model reads before each source.", "pretrained"
    )
    source_language: str | None = _architecture(
        None, "A multilingual model's code for the sources. Left out: from --source.", "pretrained"
    )
    target_language: str | None = _architecture(
        None, "A multilingual model's code for the targets. Left out: from --target.", "pretrained"
    )
    freeze: str = option(
        "none",
        "What of a pretrained model is not trained, which saves time and memory: its embeddings; "
        "those and the encoder's lower half; or those and all the encoder.",
        "pretrained",
        choices=("none", "embeddings", "lower", "encoder"),
    )
    tokens: str = _architecture(
        "subwords", "What the vocabularies hold.", "built_in", choices=("subwords", "words")
    )
    attention: str = _architecture(
        "luong", "The LSTM's attention.", "recurrent", choices=("luong", "bahdanau")
    )
    layers: int = _architecture(
        3, "Blocks on each side of a Transformer.", "transformer", at_least=1, below=101
    )
    heads: int = _architecture(4, "Attention heads of a Transformer.", "transformer", at_least=1)

    label_smoothing: float = option(0.1, "Cross-entropy's label smoothing.", at_least=0, below=1)
    anneal_epochs: float = 1
    anneal_learning_rate: float = 1e-4
    pretrain_patience: int = 5
    # Pretraining is never shorter, since a few epochs of a tiny corpus would teach nothing.
    fewest_steps: int = 500
    # Whether pretraining is evaluated at least twice an epoch, so that dev can end it in time.
    evaluations_follow_data: bool = False

    objective: str = option(
        "debleu",
        "What to fine-tune with after cross-entropy. auto lets a short trial on dev choose. ce "
        "alone stops after pretraining; with --init_from it is the control.",
        choices=(AUTO, *OBJECTIVES, *MIXTURES),
    )
    control: bool = option(
        False,
        "Also fine-tune the same start with cross-entropy, in the run's control/, say what BLEU "
        "training gained over that, and export the better of the two.",
        role="incidental",
    )
    seeds: int = option(
        1,
        "With --control: repeat both fine-tunings with this many seeds, and pool them.",
        "control",
        role="incidental",
        at_least=1,
        below=101,
    )
    finetune_minutes: float | None = option(
        None, "Length of all fine-tuning, in minutes of training steps.", _FINE, above=0
    )
    length_price: bool = option(
        False,
        "Hold a soft decode at the references' length by a price on length, and not by each "
        "batch's brevity penalty.",
        _FINE,
        "soft_decode",
    )
    word_reward: float | None = option(
        0.0,
        "If not 0, beam search returns the finished sentence with the best log-probability plus "
        "this for each token. Left out: chosen on dev.",
    )
    ce_share: float = option(
        0.0,
        "The share of cross-entropy in the fine-tuning loss.",
        _FINE,
        "sequence_level",
        at_least=0,
        below=1,
    )
    cross_entropy_weight: float = option(
        0.3, "The cross-entropy that debleu_forced adds to DEBLEU.", _FINE, "one_pass", at_least=0
    )
    finetune_dropout: bool = option(
        False, "Keep dropout on in the objectives that decode or sample.", _FINE, "decoding"
    )
    finetune_warmup_steps: int = option(
        0, "Steps over which the rate climbs in each fine-tuning phase.", _FINE, at_least=0
    )
    batch_by_source: bool = option(
        False, "Fine-tune on batches of sources of one length, and not of targets.", _FINE
    )
    average_weights: bool = option(
        False, "In fine-tuning, score and keep a running mean of the weights.", _FINE
    )

    reward: str = option(
        "bleu",
        "What reinforce, mixer and mrt maximise, and what chooses the weights on dev. "
        f"{OWN_REWARD} stands for one given from Python.",
        choices=(*REWARDS, OWN_REWARD),
    )
    samples: int = option(
        4, "Samples a sentence for reinforce, mixer and mrt.", _FINE, "sampling", at_least=1
    )
    sample_temperature: float = option(
        1.0, "Temperature of the samples of reinforce and mixer.", _FINE, "reinforce", above=0
    )
    baseline: str = option(
        "mean",
        "What reinforce and mixer subtract from a reward: the other samples' mean, or the greedy "
        "decode's.",
        _FINE,
        "reinforce",
        choices=("mean", "greedy"),
    )
    mrt_sharpness: float = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model == "transformer" and self.embedding_size % self.heads:
            raise InputError(
                f"--heads={self.heads} does not divide --embedding_size={self.embedding_size}. "
                "Change one of them."
            )
        if self.pretrained_model is not None and self.preset == "paper":
            raise InputError(
                f"--model={self.model} cannot be used with --preset=paper, which trains from "
                f"scratch. Give one of {', '.join(MODELS)}, or leave out --preset."
            )
        if self.reward != "bleu" and self._uses_soft_counts:
            raise InputError(
                f"--objective={self.objective} takes no reward. Give --objective=reinforce or mrt."
            )
        if self.reward != "bleu" and self.jit_compile:
            raise InputError("That reward reads text, which XLA cannot. Drop --jit_compile.")
        if self.control and self.strategy == "multi_worker":
            raise InputError(
                "--control trains on one machine. Give --nocontrol, and then train --objective=ce "
                "with this run as --init_from."
            )
        if self.control and self.objective == "ce":
            raise InputError("--objective=ce is the control itself. Give another, or --nocontrol.")
        if self._uses_reinforce and self.baseline == "mean" and self.samples < 2:
            raise InputError(
                "--baseline=mean needs a second sample to compare with. "
                "Give --samples=2 or more, or --baseline=greedy."
            )

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        return presets.preset_values(given, architecture)

    @property
    def pretrained_model(self) -> str | None:
        return None if self.model in MODELS else self.model

    @property
    def _uses_reinforce(self) -> bool:
        return not {"reinforce", "mixer"}.isdisjoint(terms_of(self.objective))

    @property
    def _uses_soft_counts(self) -> bool:
        return self.objective == "debleu_forced" or "soft" in decodes_of(self.objective)

    def terms(self, objective: str) -> dict[str, float]:
        """The weighted terms of fine-tuning with `objective`."""
        share = 0.0 if objective == "ce" else self.ce_share
        names = terms_of(objective)
        return dict.fromkeys(names, (1 - share) / len(names)) | ({"ce": share} if share else {})

    def repeated(self, run_dir: str, **changes: Any) -> Self:
        """Of another fine-tuning, from the weights that the run in `run_dir` began to fine-tune."""
        alone: dict[str, Any] = {"control": False, "seeds": 1}
        start: dict[str, Any] = {"init_from": run_dir, "init_weights": "pretrained"}
        return dataclasses.replace(self, **alone | start | changes)

    def skipped_parts(self) -> dict[str, str]:
        of_model = {
            "pretrained": self.pretrained_model,
            "built_in": not self.pretrained_model,
            "recurrent": self.model == "lstm",
            "transformer": self.model == "transformer",
        }
        of_objective = {
            "sequence_level": self.objective != "ce",
            "one_pass": "debleu_forced" in terms_of(self.objective),
            "decoding": decodes_of(self.objective) != {"forced"},
            "soft_counts": self._uses_soft_counts,
            "soft_decode": "soft" in decodes_of(self.objective),
            "sampling": "sampled" in decodes_of(self.objective),
            "reinforce": self._uses_reinforce,
        }
        parts = {part: f"--model={self.model}" for part, used in of_model.items() if not used}
        parts |= super().skipped_parts()
        if self.objective == "ce" and not self.init_from:
            parts[_FINE] = "--objective=ce stops after pretraining, and so"
        if not self.control:
            parts["control"] = "Without --control, a run"
        cause = f"--objective={self.objective}"
        return parts | {part: cause for part, used in of_objective.items() if not used}

    def load_corpus(
        self, data: Any, notify: Callable[[str], None], seen: Any = None
    ) -> tuple[Self, ParallelCorpus]:
        corpus = load_parallel(
            data,
            self.source,
            self.target,
            encoding=self.encoding,
            notify=notify,
            rules=self.data_rules,
            seen=seen,
        )
        return dataclasses.replace(self, source=corpus.source, target=corpus.target), corpus

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Segments]:
        reader = Reader(self.encoding, notify, self.rules_for_other_data())
        return load_segments(data, self.source, self.target, split, reader)
