"""Translation: cross-entropy to convergence, then fine-tuning with the chosen objective."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_debleu.corpora import ParallelCorpus
from tf_debleu.data.batching import Examples, encode_lines
from tf_debleu.inference.generator import Generator
from tf_debleu.objectives.translation import TranslationTerms
from tf_debleu.settings.phases import Phase, Update, capped_steps, length, mask_stages
from tf_debleu.settings.translation import SOFT_OBJECTIVES, TranslationSettings
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, Vocabularies, spread
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import learn_pieces
from tf_debleu.training.loop import Evaluation
from tf_debleu.training.trainer import Objective

_VOCABULARY_LINES = 500_000


class Translation(Task):
    chosen_by = "bleu"

    def __init__(self, settings: TranslationSettings, corpus: ParallelCorpus) -> None:
        super().__init__(settings, corpus.hashes, corpus.train.targets)
        self.settings, self.corpus = settings, corpus

    def learn_vocabularies(self) -> Vocabularies:
        size, subwords = self.settings.vocabulary_size, self.settings.tokens == "subwords"
        rows = spread(range(len(self.corpus.train.sources)), _VOCABULARY_LINES)
        return {
            name: learn_pieces((lines[row] for row in rows), size, subwords=subwords)
            for name, lines in zip(("source", "target"), self.corpus.train, strict=True)
        }

    def examples(self, vocabularies: Vocabularies) -> Examples:
        sources, targets = self.corpus.train
        return Examples(
            encode_lines(PieceTokenizer(vocabularies["source"]), sources),
            encode_lines(PieceTokenizer(vocabularies["target"]), targets),
            tf.zeros([len(sources)], tf.int32),
        )

    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        s = self.settings
        phases = _pretraining(s, steps_per_epoch(s.batch_tokens))
        if s.objective != "ce" or s.init_from:
            phases += _finetuning(s, steps_per_epoch(s.finetune_batch_tokens))
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        return functools.partial(TranslationTerms, model, self.settings)

    def evaluate(self, generator: Generator) -> Evaluation:
        dev = self.corpus.segments["dev"]
        sources, references = (spread(x, self.settings.dev_size) for x in dev[:2])
        outputs = generator.generate(sources, beam_size=1)
        return Evaluation(self.scorer.bleu("bleu", outputs, references), [(sources[0], outputs[0])])

    def outcome(self, generator: Any, split: str) -> Outcome:
        segments = self.corpus.segments[split]
        sources, references, _ = segments
        outputs = generator.generate(sources, self.settings.beam_size)
        scores = self.scorer.translation(outputs, references)
        scores |= self.scorer.bleu("greedy_bleu", generator.generate(sources, 1), references)
        samples = [
            {"source": sources[row], "output": outputs[row], "reference": references[row][0]}
            for row in spread(range(len(sources)), REPORT_SAMPLES)
        ]
        shown = {
            "samples": samples,
            "attention": generator.attention(next(filter(None, sources), "")),
        }
        return Outcome(
            scores,
            {self.corpus.target: (segments.by_row(outputs), getattr(self.corpus, split).targets)},
            shown,
        )


def _pretraining(s: TranslationSettings, steps_per_epoch: int) -> list[Phase]:
    def phase(name: str, update: Update, steps: float, eval_every: int) -> Phase:
        return Phase(
            name,
            [update],
            capped_steps(steps, s),
            s.batch_tokens,
            eval_every,
            s.pretrain_patience,
            hands_on="best",
            pretraining=True,
        )

    fast = Update("generator", {"ce": 1.0}, s.learning_rate, s.warmup_steps, s.decay_to)
    slow = Update("generator", {"ce": 1.0}, s.anneal_learning_rate)
    steps = max(length(s.pretrain_epochs, s.pretrain_steps, steps_per_epoch), s.fewest_steps)
    return [
        phase("pretrain", fast, steps, s.pretrain_eval_every),
        phase("anneal", slow, s.anneal_epochs * steps_per_epoch, s.pretrain_eval_every),
    ]


def _finetuning(s: TranslationSettings, steps_per_epoch: int) -> list[Phase]:
    """Every objective gets the mask schedule's phases, so all have the same steps and restarts."""
    terms = {s.objective: 1.0}
    if s.ce_share and s.objective != "ce":
        terms = {s.objective: 1 - s.ce_share, "ce": s.ce_share}
    update = Update("generator", terms, s.finetune_learning_rate)
    stages, phases = mask_stages(s, steps_per_epoch), []
    for number, (mask_name, mask, steps) in enumerate(stages, start=1):
        name, knobs = f"{s.objective}_{number}", {}
        if s.objective in SOFT_OBJECTIVES:
            name, knobs = mask_name, mask._asdict()
        elif s.objective == "mixer":
            knobs = {"gold_prefix": 1 - number / len(stages)}
        phases.append(
            Phase(
                name,
                [update],
                steps,
                s.finetune_batch_tokens,
                s.eval_every,
                s.patience,
                hands_on="best",
                knobs=knobs,
                collapse_below=s.collapse_below,
            )
        )
    return phases
