"""Style transfer from a pretrained model, on pairs that the run makes for itself."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

from tf_debleu.config.phases import Phase, Update
from tf_debleu.corpora import LabelledCorpus
from tf_debleu.data.batching import Examples
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent import ranking
from tf_debleu.tasks.fluent.settings import FluentSettings
from tf_debleu.tasks.fluent.synthetic_pairs import PairMaker
from tf_debleu.tasks.fluent.terms import FluentTerms, Pool
from tf_debleu.tasks.sizing import longest_example
from tf_debleu.tasks.style.scores import Transfer
from tf_debleu.tasks.style.task import JUDGE_UPDATE, StyleTransfer, training_lines
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, spread
from tf_debleu.training.interrupts import immediate_interrupts
from tf_debleu.training.trainer import Objective

_CRITIC_TERMS = {"style": 0.3, "naturalness": 0.3}
_FIRST_TERMS = {"rewrite": 1.0} | _CRITIC_TERMS
_ROUND_TERMS = {"debleu_forced": 1.0} | _CRITIC_TERMS
_CLITIC = re.compile(r"\w( ?)(?:n't|'(?:s|m|ll|re|ve))\b")
_SAMPLED_LINES = 5000


class FluentTransfer(StyleTransfer):
    # The dev score misses broken sentences and ignores the critic, which improves to the end.
    KEEPS_LAST = True
    settings: FluentSettings

    @classmethod
    def described(
        cls, config: RunConfig, corpus: LabelledCorpus, parent: RunConfig | None
    ) -> RunConfig:
        gaps = _CLITIC.findall("\n".join(spread(training_lines(corpus), _SAMPLED_LINES)))
        return dataclasses.replace(
            super().described(config, corpus, parent),
            detached_clitics=gaps.count(" ") > gaps.count(""),
            ranking_weights=ranking.WEIGHTS,
            single_sentences=False,  # A pretrained model reads several as easily as one.
        )

    def examples(self, model: Any) -> Examples:
        """The corpus as it is. It sets the length of an epoch, and the critic reads it."""
        examples = super().examples(model)
        model.ngrams.count(examples.source_ids, model.traits(examples.labels))
        self._mean_length = float(examples.source_ids.row_lengths().numpy().mean()) + 1
        return examples

    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        s = self.settings
        steps = s.pretrain_length(steps_per_epoch(s.batch_tokens))
        update = Update("generator", _FIRST_TERMS, s.learning_rate, s.warmup_steps, s.decay_to)
        schedule = (s.capped(steps), s.batch_tokens, s.pretrain_eval_every)
        phases = [Phase("pretrain", [update, JUDGE_UPDATE], *schedule, pretraining=True)]
        tokens, rate = s.finetune_batch_tokens, s.finetune_learning_rate
        steps = s.capped(s.finetune_length(steps_per_epoch(tokens)))
        update = Update("generator", _ROUND_TERMS, rate, s.warmup_steps // 4, s.decay_to)
        names = [f"round_{number + 1}" for number in range(s.rounds)]
        return phases + [Phase(name, [update], steps, tokens, s.eval_every) for name in names]

    def examples_of(
        self, phase: Phase, generator: Any, run: RunFolder, notify: Callable[[str], None]
    ) -> Examples:
        lines = [self.corpus.train[style] for style in self.corpus.styles]
        maker = PairMaker(lines, self.settings, generator, run, notify)
        count = round(phase.steps * phase.batch_tokens / self._mean_length)
        with immediate_interrupts():  # This takes minutes, and stores the pairs as it goes.
            size = self.settings.round_size
            own = [] if phase.pretraining else maker.rewritten(phase.name, size)
            twins = maker.mined() if self.settings.twins else []
            # Edited pairs, which the critic learns from, and mined ones each keep about a quarter.
            # Mined pairs are written by people on both sides, so each is used twice.
            least = max(count // 4, len(own) // 4, 1)
            edited = max(count - len(own) - 2 * len(twins), least)
            twins = spread(twins * 2, max(count - len(own) - edited, least))
            return maker.as_examples(own + twins + maker.edited(phase.name, edited))

    def objective(self, model: Any, examples: Examples) -> Objective:
        longest = longest_example(self.settings.max_length, model.max_positions)
        pool = Pool(examples, longest, self.settings.seed)
        return functools.partial(FluentTerms, model, pool)

    def outcome(self, generator: Any, split: str, base: Any = None) -> Outcome:
        """Dev is sampled, as in training. Samples include the surest and the least sure."""
        styles, lines = self.corpus.styles, getattr(self.corpus, split)
        if split == "dev":
            lines = self._dev_sample(len(self._pairs))
        transfers, samples = [], []
        for old, new in self._pairs:
            rewrites = generator.rewrite(lines[old], self.settings.beam_size, styles.index(new))
            transfers.append(Transfer(old, new, lines[old], [r.text for r in rewrites]))
            samples += [
                {"source": line, "output": r.text, "from_style": old, "to_style": new}
                | {"confidence": round(r.confidence, 3)}
                for line, r in zip(lines[old], rewrites, strict=True)
                if line
            ]
        outcome = self._outcome_of(generator, split, transfers)
        ranked, count = sorted(samples, key=lambda x: -x["confidence"]), REPORT_SAMPLES // 3
        shown = {"samples": spread(samples, REPORT_SAMPLES)}
        return outcome._replace(
            samples=shown | {"best": ranked[:count], "worst": ranked[::-1][:count]}
        )
