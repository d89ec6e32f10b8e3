"""What the style tasks do alike: read a labelled corpus, and score rewrites between styles."""

import dataclasses
import itertools
from typing import Any, cast

import tensorflow as tf

from tf_debleu.config.phases import Update
from tf_debleu.corpora import LabelledCorpus
from tf_debleu.corpora.attributes import JOINER
from tf_debleu.corpora.labelled import Sentences
from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.errors import InputError
from tf_debleu.metrics.scores import Scorer, bleu_tokenizer
from tf_debleu.models.text_model import Vocabularies
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.corpus_stats import style_stats
from tf_debleu.tasks.style.scores import StyleScorer, Transfer, in_run_styles, transfer
from tf_debleu.tasks.style.settings import StyleSettings
from tf_debleu.tasks.style.styles import spelling_of
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, beam_cost, spread
from tf_debleu.text.vocabulary import SPECIAL_TOKENS, most_frequent
from tf_debleu.training.loop import Evaluation

# A linear model needs far larger steps than the networks do.
JUDGE_UPDATE = Update("judge", {"judge": 1.0}, 0.02, decay_to=0.1)
# Evaluations during training try at most this many pairs of styles. A prime, so that evenly spaced
# pairs do not all have one target.
_EVALUATED_PAIRS = 61


class StyleTransfer(Task):
    CHOSEN_BY = "score"
    AFTER_DEMO = "That was a demo on generated reviews. For real ones, add --data=yelp"
    corpus: LabelledCorpus

    def __init__(self, config: RunConfig, corpus: LabelledCorpus) -> None:
        super().__init__(config, corpus)
        self.settings = cast(StyleSettings, config.settings)
        self._lines = training_lines(corpus)
        self._pairs = list(itertools.permutations(corpus.styles, 2))
        self._scorer = StyleScorer(config, self.scorer, self._lines)

    @classmethod
    def described(
        cls, config: RunConfig, corpus: LabelledCorpus, parent: RunConfig | None
    ) -> RunConfig:
        stats = style_stats(corpus.train.values())
        if parent:  # Its vocabulary fits only the rules for words that it was learned by.
            stats["script_aware_words"] = parent.script_aware_words
            stats["turkic_case"] = parent.turkic_case
        return dataclasses.replace(
            config,
            bleu_tokenize=config.settings.bleu_tokenize or bleu_tokenizer(training_lines(corpus)),
            styles=list(corpus.styles),
            attributes={name: list(values) for name, values in corpus.attributes.items()},
            style_labels=_style_labels(corpus),
            **stats,
        )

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

    def examples(self, model: Any) -> Examples:
        ids = encode_lines(model.source, self._lines)
        sizes = [len(self.corpus.train[style]) for style in self.corpus.styles]
        return Examples(ids, ids, tf.repeat(tf.range(len(sizes)), sizes), model.source.special)

    def evaluate(self, generator: Any) -> Evaluation:
        pairs = spread([pair for pair in self._pairs if self.corpus.dev[pair[0]]], _EVALUATED_PAIRS)
        dev = self._dev_sample(len(pairs))
        transfers = transfer(generator, self.corpus.styles, dev, pairs, beam_size=1)
        samples = [(t.sources[0], t.outputs[0]) for t in transfers if t.sources][:2]
        return Evaluation(self._scorer.quick(generator.model, transfers), samples)

    def outcome(self, generator: Any, split: str, base: Any = None) -> Outcome:
        styles, lines = self.corpus.styles, getattr(self.corpus, split)
        transfers = transfer(generator, styles, lines, self._pairs, self.settings.beam_size)
        return self._outcome_of(generator, split, transfers)

    def evaluations_to_finish(self) -> float:
        splits = [self.corpus.dev, self.corpus.test][: 1 + self.settings.score_test]
        rewrites = [sum(map(len, lines.values())) * (len(lines) - 1) for lines in splits]
        sampled = min(rewrites[0], self.settings.dev_size)
        return beam_cost(self.settings.beam_size) * sum(rewrites) / max(sampled, 1)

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
        base: Any = None,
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


def training_lines(corpus: LabelledCorpus) -> list[str]:
    return [line for style in corpus.styles for line in corpus.train[style]]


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
