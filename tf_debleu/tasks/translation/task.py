"""Translation: cross-entropy to convergence, then fine-tuning with the chosen objective."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any, cast

import tensorflow as tf

from tf_debleu.config.phases import Phase
from tf_debleu.corpora import ParallelCorpus
from tf_debleu.corpora.references import Segments
from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.data.references import other_rows
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.metrics.further import further_scores
from tf_debleu.metrics.scores import References, Scorer, bleu_tokenizer, one_each, prefixed
from tf_debleu.metrics.significance import BleuCounter, Gain, mean_gain
from tf_debleu.models.text_model import Vocabularies
from tf_debleu.objectives.text_rewards import OwnReward, RewardFunction, find_reward
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, beam_cost, spread
from tf_debleu.tasks.translation import adapting, trial
from tf_debleu.tasks.translation.corpus_stats import with_pair_stats
from tf_debleu.tasks.translation.generator import TextTranslator, usual_limit
from tf_debleu.tasks.translation.masking import masked_pairs
from tf_debleu.tasks.translation.noisy_targets import with_noise
from tf_debleu.tasks.translation.phases import finetuning, plan_phases
from tf_debleu.tasks.translation.search_tuning import best_length_penalty, best_word_reward
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tasks.translation.terms import TranslationTerms
from tf_debleu.text.vocabulary import learn_pieces
from tf_debleu.training.checkpoint import Progress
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
        settings = self.settings
        self._reward, self.own_errors = find_reward(own_reward or settings.reward)
        if own_reward:  # A function that cannot be used should say so before pretraining.
            targets = spread(corpus.dev.targets, 2)
            OwnReward(own_reward).checked(targets, [[target] for target in targets])
        self.CHOSEN_BY = "bleu" if settings.reward == "bleu" else "reward"

    @property
    def settings(self) -> TranslationSettings:
        return cast(TranslationSettings, self.config.settings)

    @classmethod
    def described(
        cls, config: RunConfig, corpus: ParallelCorpus, parent: RunConfig | None
    ) -> RunConfig:
        tokenize = config.settings.bleu_tokenize or bleu_tokenizer(corpus.train.targets)
        config = dataclasses.replace(config, bleu_tokenize=tokenize)
        return with_pair_stats(config, *corpus.train, parent)

    @functools.cached_property
    def _pairs(self) -> list[Sequence[str]]:
        """The training sources and targets, with stand-ins for their protected spans."""
        return masked_pairs(*self.corpus.train, self.config)

    def learn_vocabularies(self) -> Vocabularies:
        if self.settings.pretrained_model:
            return {}
        size, subwords = self.settings.vocabulary_size, self.settings.tokens == "subwords"
        rows = spread(range(len(self.corpus.train.sources)), _VOCABULARY_LINES)
        return {
            name: learn_pieces((lines[row] for row in rows), size, subwords=subwords)
            for name, lines in zip(("source", "target"), self._pairs, strict=True)
        }

    def adapted(self, files: ModelFiles, notify: Callable[[str], None]) -> ModelFiles:
        stand_ins = [read for read, _ in self.config.stand_ins]
        is_masked = stand_ins and any(stand_ins[0] in line for line in self._pairs[0])
        more = " ".join(stand_ins) if is_masked else ""
        return adapting.adapted(files, self.settings, *self.corpus.train, notify, more)

    def examples(self, model: TextModel) -> Examples:
        sources, targets = self._pairs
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
        """Once a trial has chosen, the fine-tuning phases are the winner's."""
        phases = plan_phases(self.settings, steps_per_epoch)
        if chosen := self.config.chosen_objective:
            earlier = [phase for phase in phases if phase.pretraining or phase.trial]
            return earlier + finetuning(self.settings, chosen, steps_per_epoch)
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        return functools.partial(TranslationTerms, model, self.settings, reward=self._reward)

    def evaluate(self, generator: TextTranslator) -> Evaluation:
        sources, references = self._dev_sample()
        outputs = generator.generate(sources, beam_size=1)
        expected = sum(statistics.fmean(len(x.split()) for x in texts) for texts in references)
        scores = self._dev_scores(outputs, references)
        scores["word_ratio"] = sum(len(x.split()) for x in outputs) / max(expected, 1)
        scores["chrf"] = self.scorer.chrf(outputs, references)["chrf"]
        scores["loops"] = 100 * statistics.fmean(map(trial.loops, outputs))
        return Evaluation(scores, [(sources[0], outputs[0])])

    def trial_outputs(self, generator: TextTranslator) -> list[str]:
        """By the run's own search, since an objective can gain greedily and lose with a beam."""
        return generator.generate(self._dev_sample()[0], self.settings.beam_size)

    def degeneration(self, scores: dict[str, float], start: dict[str, float]) -> str | None:
        return trial.degeneration(scores, start, len(self._dev_sample()[0]))

    def trial_winner(self, run: RunFolder, progress: Progress) -> tuple[str, str]:
        tried = {p["name"]: p["dev"] for p in progress.finished if p["name"].startswith("trial_")}
        outputs, faults = {}, {}
        for phase, scores in tried.items():
            objective = phase.removeprefix("trial_")
            outputs[objective] = read_json(run.trial_file(phase), list[str])
            faults[objective] = self.degeneration(scores, progress.start_scores or scores)
        if self.settings.control:  # It may have been added since the trial began.
            outputs.pop("ce", None)
        counter = BleuCounter(self._dev_sample()[1], self.config.bleu_tokenize)
        return trial.choose_objective(outputs, faults, counter)

    def tune_search(self, generator: TextTranslator) -> dict[str, float]:
        s, chosen = self.settings, dict[str, float]()
        if s.beam_size == 1:
            return chosen
        sources, references = self._dev_sample()
        counter = BleuCounter(references, self.config.bleu_tokenize)

        def search(penalty: float) -> list[str]:
            generator.length_penalty.assign(penalty)
            return generator.generate(sources, s.beam_size)

        def gain(ours: Sequence[str], theirs: Sequence[str]) -> Gain:
            if self.CHOSEN_BY == "bleu":
                return counter.gain([ours], [theirs])
            new, old = (self._reward.of_lines(outputs, references) for outputs in (ours, theirs))
            return mean_gain(new - old)

        if s.length_penalty is None:
            chosen["length_penalty"] = best_length_penalty(search, gain)
            generator.length_penalty.assign(chosen["length_penalty"])
        if s.word_reward is None and self.CHOSEN_BY == "bleu":
            candidates = generator.finished(sources, s.beam_size)
            chosen["word_reward"] = best_word_reward(candidates, counter)
            generator.word_reward.assign(chosen["word_reward"])
        return chosen

    def evaluations_to_finish(self) -> float:
        s, beam = self.settings, beam_cost(self.settings.beam_size)
        dev, test = (len(self.corpus.segments[split].sources) for split in ("dev", "test"))
        sampled, test = min(dev, s.dev_size), test * s.score_test
        tuning = sampled * beam * (3 * (s.length_penalty is None) + (s.word_reward is None))
        base_model = tuning + (1 + beam) * (test or dev) if s.pretrained_model else 0
        return (tuning + (1 + beam) * (dev + test) + base_model) / sampled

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
        return {"reward": float(self._reward.of_lines(outputs, references).mean())}

    def outcome(self, generator: TextTranslator, split: str, base: Any = None) -> Outcome:
        segments, targets = self.corpus.segments[split], getattr(self.corpus, split).targets
        sources, references = segments.sources, segments.references
        scores, outputs, before = _scored(segments, self.config, self.scorer, generator, base)
        samples = [
            {"source": sources[row], "output": outputs[row], "reference": references[row][0]}
            | ({"base": before[row]} if before else {})
            for row in spread(range(len(sources)), REPORT_SAMPLES)
        ]
        line = [next(filter(None, sources), "")]
        attention = generator.attention(masked_pairs(line, line, self.config)[0][0])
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
    sources, references = segments.sources, segments.references
    beam_size = config.settings.beam_size

    def scores_of(outputs: list[str], greedy: list[str]) -> dict[str, float]:
        return (
            scorer.translation(outputs, references)
            | scorer.bleu("greedy_bleu", greedy, references)
            | further_scores(scorer, sources, outputs, segments.with_repeats)
        )

    def decoded(model: Any) -> tuple[dict[str, float], list[str]]:
        best = [candidates[0] for candidates in model.n_best(sources, beam_size)]
        outputs = [candidate.text for candidate in best]
        greedy = outputs if beam_size == 1 else model.generate(sources, 1)
        marked = 100 * statistics.fmean(bool(candidate.reasons) for candidate in best)
        return scores_of(outputs, greedy) | {"marked": marked}, outputs

    scores, outputs = decoded(generator)
    base_scores, before = decoded(base) if base else ({}, [])
    copying = scores_of(sources, sources)
    copying["marked"] = generator.checker.percent_marked(sources, sources)
    scores |= prefixed("untouched", base_scores) | prefixed("copy", copying)
    return scores, outputs, before
