"""Translation: cross-entropy to convergence, then fine-tuning with the chosen objective."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any, cast

import tensorflow as tf

from tf_debleu.config.phases import Phase, Update
from tf_debleu.corpora import ParallelCorpus
from tf_debleu.corpora.references import Segments
from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.metrics.scores import References, Scorer, bleu_tokenizer, one_each, prefixed
from tf_debleu.models.text_model import Vocabularies
from tf_debleu.objectives.text_rewards import OwnReward, RewardFunction, find_reward
from tf_debleu.registry import decodes_of
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, spread
from tf_debleu.tasks.translation.corpus_stats import pair_stats
from tf_debleu.tasks.translation.generator import TextTranslator, usual_limit
from tf_debleu.tasks.translation.length_penalty import best_length_penalty
from tf_debleu.tasks.translation.noisy_targets import with_noise
from tf_debleu.tasks.translation.references import other_rows
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tasks.translation.terms import TranslationTerms
from tf_debleu.text.vocabulary import learn_pieces
from tf_debleu.training.loop import Evaluation
from tf_debleu.training.trainer import Objective

_VOCABULARY_LINES = 500_000


class Translation(Task):
    AFTER_DEMO = "That was a demo on generated sentences. For real ones, add --data=multi30k"
    SCORES_BASE_MODEL = True
    corpus: ParallelCorpus

    def __init__(
        self, config: RunConfig, corpus: ParallelCorpus, own_reward: RewardFunction | None = None
    ) -> None:
        super().__init__(config, corpus)
        self.settings = settings = cast(TranslationSettings, config.settings)
        self._reward, self.own_errors = find_reward(own_reward or settings.reward)
        if own_reward:  # A function that cannot be used should say so before pretraining.
            targets = spread(corpus.dev.targets, 2)
            OwnReward(own_reward).checked(targets, [[target] for target in targets])
        self.CHOSEN_BY = "bleu" if settings.reward == "bleu" else "reward"

    @classmethod
    def described(
        cls, config: RunConfig, corpus: ParallelCorpus, parent: RunConfig | None
    ) -> RunConfig:
        tokenize = config.settings.bleu_tokenize or bleu_tokenizer(corpus.train.targets)
        stats: dict[str, Any] = pair_stats(*corpus.train)
        return dataclasses.replace(config, bleu_tokenize=tokenize, **stats)

    def learn_vocabularies(self) -> Vocabularies:
        if self.settings.pretrained_model:
            return {}
        size, subwords = self.settings.vocabulary_size, self.settings.tokens == "subwords"
        rows = spread(range(len(self.corpus.train.sources)), _VOCABULARY_LINES)
        return {
            name: learn_pieces((lines[row] for row in rows), size, subwords=subwords)
            for name, lines in zip(("source", "target"), self.corpus.train, strict=True)
        }

    def examples(self, model: TextModel) -> Examples:
        sources, targets = self.corpus.train
        if self.settings.target_noise:
            targets = with_noise(targets, self.settings.target_noise)
        source_ids, target_ids = (
            encode_lines(model.source, sources),
            encode_lines(model.target, targets),
        )
        others = None
        if self.settings.pool_references and self.settings.objective != "ce":
            usable = target_ids.row_lengths().numpy() <= self.settings.max_length
            others = other_rows(sources, targets, usable)
        labels = tf.zeros([len(sources)], tf.int32)
        return Examples(source_ids, target_ids, labels, model.target.special, others)

    def longest_output(self, examples: Examples) -> int:
        source, target = (
            x.row_lengths().numpy() for x in (examples.source_ids, examples.target_ids)
        )
        cut_short = (target >= usual_limit(source + 1)) & (target <= self.settings.max_length)
        return int(target[cut_short].max(initial=0))

    def phases(self, steps_per_epoch: Callable[..., int]) -> list[Phase]:
        s = self.settings
        phases = _pretraining(s, steps_per_epoch(s.batch_tokens))
        if s.objective != "ce" or s.init_from:
            phases += _finetuning(s, steps_per_epoch(s.finetune_batch_tokens, s.batch_by_source))
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        return functools.partial(TranslationTerms, model, self.settings, reward=self._reward)

    def evaluate(self, generator: TextTranslator) -> Evaluation:
        sources, references = self._dev_sample()
        outputs = generator.generate(sources, beam_size=1)
        expected = sum(statistics.fmean(len(x.split()) for x in texts) for texts in references)
        scores = self._dev_scores(outputs, references)
        scores["word_ratio"] = sum(len(x.split()) for x in outputs) / max(expected, 1)
        return Evaluation(scores, [(sources[0], outputs[0])])

    def length_penalty(self, generator: TextTranslator) -> float | None:
        if self.settings.length_penalty is not None or self.settings.beam_size == 1:
            return None
        sources, references = self._dev_sample()

        def score(penalty: float) -> float:
            generator.length_penalty.assign(penalty)
            outputs = generator.generate(sources, self.settings.beam_size)
            return self._dev_scores(outputs, references)[self.CHOSEN_BY]

        return best_length_penalty(score)

    def _dev_sample(self) -> list[list[Any]]:
        """Sources, and their references."""
        rows: Sequence[Sequence[Any]] = self.corpus.segments["dev"][:2]
        if not self.settings.pool_references:
            rows = self.corpus.dev.sources, one_each(self.corpus.dev.targets)
        return [spread(side, self.settings.dev_size) for side in rows]

    def _dev_scores(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        return self.scorer.bleu("bleu", outputs, references) | self._rewarded(outputs, references)

    def _rewarded(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        if self.CHOSEN_BY != "reward":
            return {}
        return {"reward": self._reward.mean(outputs, references)}

    def outcome(self, generator: TextTranslator, split: str, base: Any = None) -> Outcome:
        segments, targets = self.corpus.segments[split], getattr(self.corpus, split).targets
        sources, references, _ = segments
        scores, outputs, before = _scored(segments, self.config, self.scorer, generator, base)
        samples = [
            {"source": sources[row], "output": outputs[row], "reference": references[row][0]}
            for row in spread(range(len(sources)), REPORT_SAMPLES)
        ]
        attention = generator.attention(next(filter(None, sources), ""))
        return Outcome(
            scores | self._rewarded(outputs, references),
            {self.corpus.target: (segments.by_row(outputs), targets)},
            {"samples": samples, "attention": attention},
            None if references == one_each(targets) else segments,
            {self.corpus.target: segments.by_row(before)} if before else {},
        )

    @classmethod
    def score(
        cls,
        rows: Segments,
        config: RunConfig,
        scorer: Scorer,
        generator: Any,
        base: Any = None,
    ) -> dict[str, float]:
        return _scored(rows, config, scorer, generator, base)[0]

    def example(self) -> tuple[str, dict[str, str]]:
        return self.corpus.train.sources[0], {}


def _scored(
    segments: Segments, config: RunConfig, scorer: Scorer, generator: Any, base: Any
) -> tuple[dict[str, float], list[str], list[str]]:
    """The scores beside the baselines', and each model's output for each distinct source."""
    sources, references, _ = segments
    beam_size = config.settings.beam_size
    outputs = generator.generate(sources, beam_size)
    greedy = outputs if beam_size == 1 else generator.generate(sources, 1)
    scores = scorer.translation(outputs, references) | scorer.bleu(
        "greedy_bleu", greedy, references
    )
    before = base.generate(sources, beam_size) if base else []
    if before:
        scores |= prefixed("untouched", scorer.translation(before, references))
    return scores | scorer.copying(sources, references), outputs, before


def _pretraining(s: TranslationSettings, steps_per_epoch: int) -> list[Phase]:
    def phase(name: str, update: Update, steps: float, eval_every: int) -> Phase:
        return Phase(
            name,
            [update],
            s.capped(steps),
            s.batch_tokens,
            eval_every,
            s.pretrain_patience,
            restore_best=True,
            pretraining=True,
        )

    fast = Update("generator", {"ce": 1.0}, s.learning_rate, s.warmup_steps, s.decay_to)
    slow = Update("generator", {"ce": 1.0}, s.anneal_learning_rate)
    steps = max(s.pretrain_length(steps_per_epoch), s.fewest_steps)
    phases = [
        phase("pretrain", fast, steps, s.pretrain_eval_every),
        phase("anneal", slow, s.anneal_epochs * steps_per_epoch, s.pretrain_eval_every),
    ]
    return [phase for phase in phases if phase.steps]


def _finetuning(s: TranslationSettings, steps_per_epoch: int) -> list[Phase]:
    """Every objective gets the mask schedule's phases, so all have the same steps and restarts."""
    update = Update("generator", s.terms(), s.finetune_learning_rate, s.finetune_warmup_steps)
    stages, phases = s.mask_stages(s.masks, steps_per_epoch), []
    for number, (mask_name, mask, steps) in enumerate(stages, start=1):
        name, schedule_values = f"{s.objective}_{number}", {}
        if "soft" in decodes_of(s.objective):
            name, schedule_values = mask_name, mask._asdict()
        elif s.objective == "mixer":
            schedule_values = {"gold_prefix": 1 - number / len(stages)}
        phases.append(
            Phase(
                name,
                [update],
                steps,
                s.finetune_batch_tokens,
                s.eval_every,
                s.patience,
                restore_best=True,
                schedule_values=schedule_values,
                collapse_below=s.collapse_below,
                by_source=s.batch_by_source,
                averaged=s.average_weights,
            )
        )
    return phases
