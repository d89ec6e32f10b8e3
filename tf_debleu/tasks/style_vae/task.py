"""Style transfer: an autoencoder, then the classifier's and DEBLEU's terms under teacher masks."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.config.phases import Phase, Update, capped_steps, length, mask_stages
from tf_debleu.corpora import LabelledCorpus
from tf_debleu.corpora.attributes import JOINER
from tf_debleu.corpora.labelled import Sentences
from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.errors import InputError
from tf_debleu.metrics.scores import Scorer
from tf_debleu.models.text_model import Vocabularies
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.corpus_stats import style_stats
from tf_debleu.tasks.style.logit_adjustment import logit_adjustment
from tf_debleu.tasks.style.scores import StyleScorer, Transfer, in_run_styles, transfer
from tf_debleu.tasks.style.settings import StyleSettings
from tf_debleu.tasks.style.styles import spelling_of
from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.tasks.style_vae.terms import StyleTerms
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, spread
from tf_debleu.text.vocabulary import SPECIAL_TOKENS, most_frequent
from tf_debleu.training.loop import Evaluation
from tf_debleu.training.trainer import Objective

# A linear model needs far larger steps than the networks do.
JUDGE_UPDATE = Update("judge", {"judge": 1.0}, 0.02, decay_to=0.1)
# Evaluations during training try at most this many pairs of styles. A prime, so that evenly spaced
# pairs do not all have one target.
_EVALUATED_PAIRS = 61


class StyleTransfer(Task):
    CHOSEN_BY = "score"
    AFTER_DEMO = "That was a demo on generated reviews. For real ones, add --data=yelp"

    def __init__(self, settings: StyleSettings, corpus: LabelledCorpus) -> None:
        self._lines = [line for style in corpus.styles for line in corpus.train[style]]
        habits = style_stats(corpus.train.values())
        # A pretrained model reads several sentences as easily as one.
        habits["single_sentences"] &= not settings.model
        super().__init__(
            settings,
            corpus.hashes,
            self._lines,
            styles=list(corpus.styles),
            attributes={name: list(values) for name, values in corpus.attributes.items()},
            style_labels=_style_labels(corpus),
            **habits,
        )
        self.settings, self.corpus = settings, corpus
        self._pairs = list(itertools.permutations(corpus.styles, 2))
        self._scorer = StyleScorer(self.config, self.scorer, self._lines)

    def learn_vocabularies(self) -> Vocabularies:
        s = self.settings
        counts = spelling_of(self.config).count_words(self._lines)
        words = most_frequent(counts, s.vocabulary_size, s.min_count)
        if not any(map(str.isalnum, "".join(words[len(SPECIAL_TOKENS) :]))):
            raise InputError(
                f"No word occurs {s.min_count} times in the training text, so there is nothing to "
                "learn. Check that the text column holds sentences, or give more of them."
            )
        return {"words": words}

    def examples(self, model: Any, config: RunConfig) -> Examples:
        ids = encode_lines(model.source, self._lines)
        sizes = [len(self.corpus.train[style]) for style in self.corpus.styles]
        return Examples(ids, ids, tf.repeat(tf.range(len(sizes)), sizes), model.source.special)

    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        s = self.settings
        vae = {"reconstruction": 1.0, "kl": s.kl_weight}
        ramps = {"kl": s.kl_anneal_steps}
        updates = [
            Update("generator", vae, s.learning_rate, s.warmup_steps, s.decay_to, ramps),
            Update("classifier", {"classifier": 1.0}, s.learning_rate, decay_to=s.decay_to),
            JUDGE_UPDATE,
        ]
        if s.language_model:
            name, rate = "language_model", 2 * s.learning_rate
            updates.append(Update(name, {name: 1.0}, rate, s.warmup_steps, s.decay_to))
        steps = length(s.pretrain_epochs, s.pretrain_steps, steps_per_epoch(s.batch_tokens))
        steps = capped_steps(steps, s)
        phases = [
            Phase(
                "pretrain", updates, steps, s.batch_tokens, s.pretrain_eval_every, pretraining=True
            )
        ]
        if not s.added_terms:
            return phases
        updates = [Update("generator", vae | s.added_terms, s.finetune_learning_rate)]
        if s.lambda_u:
            terms = {"classifier": 1.0, "generated_labels": s.lambda_u}
            updates.append(Update("classifier", terms, s.finetune_learning_rate))
        tokens = s.finetune_batch_tokens
        for name, mask, steps in mask_stages(s, steps_per_epoch(tokens)):
            # With no mask, DEBLEU and the classifier read the same decode.
            schedule_values = mask._asdict() if mask.masked and s.lambda_d else {}
            phases.append(
                Phase(
                    name,
                    updates,
                    steps,
                    tokens,
                    s.eval_every,
                    s.patience,
                    hands_on="best" if s.patience else "last",
                    schedule_values=schedule_values,
                    collapse_below=s.collapse_below,
                )
            )
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        ids, noises = examples.source_ids, []
        for values in model.values_of_styles.T:
            counts = np.zeros((values.max() + 1, model.decoder.head.vocabulary_size))
            of_words = np.repeat(values[examples.labels.numpy()], ids.row_lengths())
            np.add.at(counts, (of_words, ids.values.numpy()), 1)
            noises.append(StyleNoise(counts, self.settings.word_noise))
        starts = logit_adjustment(examples.labels.numpy(), model.styles)
        return functools.partial(StyleTerms, model, self.settings, noises, logit_adjustment=starts)

    def evaluate(self, generator: Any, config: RunConfig) -> Evaluation:
        pairs = spread([pair for pair in self._pairs if self.corpus.dev[pair[0]]], _EVALUATED_PAIRS)
        dev = self._dev_sample(len(pairs))
        transfers = transfer(generator, self.corpus.styles, dev, pairs, beam_size=1)
        samples = [(t.sources[0], t.outputs[0]) for t in transfers if t.sources][:2]
        return Evaluation(self._scorer.quick(generator.model, transfers), samples)

    def outcome(self, generator: Any, split: str, untouched: Any = None) -> Outcome:
        styles, lines = self.corpus.styles, getattr(self.corpus, split)
        transfers = transfer(generator, styles, lines, self._pairs, self.settings.beam_size)
        return self._outcome_of(generator, split, transfers)

    def _dev_sample(self, directions: int) -> dict[str, list[str]]:
        each = max(1, self.settings.dev_size // directions)
        return {style: spread(lines, each) for style, lines in self.corpus.dev.items()}

    def _outcome_of(self, generator: Any, split: str, transfers: list[Transfer]) -> Outcome:
        human = self.corpus.references if split == "test" else {}
        two_styles = len(self.corpus.styles) == 2
        scores = self._scorer.final(generator.model, transfers, human)
        files = {
            t.from_style if two_styles else f"{t.from_style}-{t.to_style}": (t.outputs, t.sources)
            for t in transfers
        }
        samples = [
            {
                "source": t.sources[row],
                "output": t.outputs[row],
                "from_style": t.from_style,
                "to_style": t.to_style,
            }
            for t in spread(transfers, REPORT_SAMPLES)
            for row in spread(range(len(t.sources)), max(1, REPORT_SAMPLES // len(transfers)))
        ]
        return Outcome(scores, files, {"samples": samples})

    @classmethod
    def score(
        cls,
        rows: Sentences,
        config: RunConfig,
        scorer: Scorer,
        generator: Any,
        untouched: Any = None,
    ) -> dict[str, float]:
        lines, human = in_run_styles(config, rows.lines), in_run_styles(config, rows.references)
        pairs = [pair for pair in itertools.permutations(config.styles, 2) if pair[0] in lines]
        transfers = transfer(generator, config.styles, lines, pairs, config.settings.beam_size)
        return StyleScorer(config, scorer, rows.training_lines).final(
            generator.model, transfers, human
        )

    def example(self) -> tuple[str, dict[str, str]]:
        first, second = [style for style, lines in self.corpus.train.items() if lines][:2]
        return self.corpus.train[first][0], {"style": second}


def _style_labels(corpus: LabelledCorpus) -> dict[str, int]:
    """Every name that `--style` takes. Those that leave an attribute out follow the styles."""
    names = list(corpus.styles)
    if len(corpus.attributes) > 1:
        choices = itertools.product(*([*values, ""] for values in corpus.attributes.values()))
        names += [
            JOINER.join(filter(None, some)) for some in choices if any(some) and not all(some)
        ]
    meanings = corpus.aliases | {name: name for name in names}
    return {name.lower(): names.index(meaning) for name, meaning in meanings.items()}
