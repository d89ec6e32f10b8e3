"""Style transfer: an autoencoder, then the classifier's and DEBLEU's terms under teacher masks."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.corpora import LabelledCorpus
from tf_debleu.corpora.attributes import JOINER
from tf_debleu.data.batching import Examples, encode_lines, pad_with_eos
from tf_debleu.inference.generator import Generator
from tf_debleu.metrics.perplexity import TrigramModel
from tf_debleu.metrics.scores import one_each
from tf_debleu.objectives.style import StyleTerms
from tf_debleu.objectives.style_noise import StyleNoise
from tf_debleu.settings.phases import Phase, Update, capped_steps, length, mask_stages
from tf_debleu.settings.style import StyleSettings
from tf_debleu.tasks.task import REPORT_SAMPLES, Outcome, Task, Vocabularies, spread
from tf_debleu.text.vocabulary import most_frequent
from tf_debleu.text.words import WordTokenizer, count_words
from tf_debleu.training.loop import Evaluation
from tf_debleu.training.trainer import Objective

# A linear model needs far larger steps than the networks do.
_JUDGE_LEARNING_RATE = 0.02
_JUDGE_BATCH = 500
# Evaluations during training try at most this many pairs of styles. A prime, so that evenly spaced
# pairs do not all have one target.
_EVALUATED_PAIRS = 61
_TRIGRAM_LINES = 500_000


class Transfer(NamedTuple):
    """The lines of one style, rewritten into another."""

    from_style: str
    to_style: str
    sources: Sequence[str]
    outputs: Sequence[str]


class StyleTransfer(Task):
    chosen_by = "score"

    def __init__(self, settings: StyleSettings, corpus: LabelledCorpus) -> None:
        self._lines = [line for style in corpus.styles for line in corpus.train[style]]
        super().__init__(settings, corpus.hashes, self._lines)
        self.settings, self.corpus = settings, corpus
        self._pairs = list(itertools.permutations(corpus.styles, 2))
        self._trigrams: TrigramModel | None = None
        self.config |= {
            "styles": list(corpus.styles),
            "attributes": {name: list(values) for name, values in corpus.attributes.items()},
            "style_labels": _style_labels(corpus),
        }

    def learn_vocabularies(self) -> Vocabularies:
        s = self.settings
        return {"words": most_frequent(count_words(self._lines), s.vocabulary_size, s.min_count)}

    def examples(self, vocabularies: Vocabularies) -> Examples:
        ids = encode_lines(WordTokenizer(vocabularies["words"]), self._lines)
        sizes = [len(self.corpus.train[style]) for style in self.corpus.styles]
        return Examples(ids, ids, tf.repeat(tf.range(len(sizes)), sizes))

    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        s = self.settings
        vae = {"reconstruction": 1.0, "kl": s.kl_weight}
        ramps = {"kl": s.kl_anneal_steps}
        updates = [
            Update("generator", vae, s.learning_rate, s.warmup_steps, s.decay_to, ramps),
            Update("classifier", {"classifier": 1.0}, s.learning_rate, decay_to=s.decay_to),
            Update("judge", {"judge": 1.0}, _JUDGE_LEARNING_RATE, decay_to=0.1),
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
            knobs = mask._asdict() if mask.masked and s.lambda_d else {}
            phases.append(
                Phase(
                    name,
                    updates,
                    steps,
                    tokens,
                    s.eval_every,
                    s.patience,
                    hands_on="best" if s.patience else "last",
                    knobs=knobs,
                    collapse_below=s.collapse_below,
                )
            )
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        ids, noises = examples.source_ids, []
        for values in model.values_of_styles.T:
            counts = np.zeros((values.max() + 1, model.decoder.vocabulary_size))
            of_words = np.repeat(values[examples.labels.numpy()], ids.row_lengths())
            np.add.at(counts, (of_words, ids.values.numpy()), 1)
            noises.append(StyleNoise(counts, self.settings.word_noise))
        return functools.partial(StyleTerms, model, self.settings, noises)

    def evaluate(self, generator: Generator) -> Evaluation:
        pairs = spread([pair for pair in self._pairs if self.corpus.dev[pair[0]]], _EVALUATED_PAIRS)
        each = max(1, self.settings.dev_size // len(pairs))
        dev = {style: spread(lines, each) for style, lines in self.corpus.dev.items()}
        transfers = self._transfer(generator, dev, pairs, beam_size=1)
        samples = [(t.sources[0], t.outputs[0]) for t in transfers if t.sources][:2]
        return Evaluation(self._scores(generator, transfers), samples)

    def outcome(self, generator: Generator, split: str) -> Outcome:
        lines = getattr(self.corpus, split)
        transfers = self._transfer(generator, lines, self._pairs, self.settings.beam_size)
        scores, two_styles = self._scores(generator, transfers), len(self.corpus.styles) == 2
        sources = [line for t in transfers for line in t.sources]
        scores["source_perplexity"] = self._perplexity(generator, _ids(generator, sources))
        human = self.corpus.references
        if (
            split == "test"
            and two_styles
            and (rewritten := [t for t in transfers if human.get(t.from_style)])
        ):
            references = [row for t in rewritten for row in zip(*human[t.from_style], strict=True)]
            outputs = [line for t in rewritten for line in t.outputs]
            scores |= self.scorer.bleu("ref_bleu", outputs, references)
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

    def _transfer(
        self,
        generator: Generator,
        lines: Mapping[str, Sequence[str]],
        pairs: Sequence[tuple[str, str]],
        beam_size: int,
    ) -> list[Transfer]:
        styles = self.corpus.styles
        return [
            Transfer(
                old, new, lines[old], generator.generate(lines[old], beam_size, styles.index(new))
            )
            for old, new in pairs
        ]

    def _perplexity(self, generator: Generator, ids: tf.RaggedTensor) -> float:
        if self._trigrams is None:
            counted = encode_lines(generator.tokenizer, spread(self._lines, _TRIGRAM_LINES))
            self._trigrams = TrigramModel(counted, generator.model.decoder.vocabulary_size)
        return self._trigrams.perplexity(ids)

    def _scores(self, generator: Generator, transfers: Sequence[Transfer]) -> dict[str, float]:
        sources = [line for t in transfers for line in t.sources]
        outputs = [line for t in transfers for line in t.outputs]
        wanted = [self.corpus.styles.index(t.to_style) for t in transfers for _ in t.outputs]
        copies = [a.split() == b.split() for a, b in zip(sources, outputs, strict=True)]
        ids, values = _ids(generator, outputs), generator.model.values_of_styles
        right = values[_judge(generator.model, ids)] == values[wanted]  # [lines, attributes]
        scores = {"accuracy": 100 * float(right.all(axis=1).mean())}
        if len(names := self.corpus.attributes) > 1:
            shares = zip(names, right.mean(axis=0).tolist(), strict=True)
            scores |= {f"{name}_accuracy": 100 * share for name, share in shares}
        scores |= self.scorer.bleu("self_bleu", outputs, one_each(sources))
        return scores | {
            "copies": 100 * float(np.mean(copies)),
            "perplexity": self._perplexity(generator, ids),
            "score": math.sqrt(scores["accuracy"] * scores["self_bleu"]),
        }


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


def _ids(generator: Generator, lines: Sequence[str]) -> tf.RaggedTensor:
    return generator.tokenizer.ids(generator.tokenizer.split(tf.constant(lines)))


def _judge(model: Any, ids: tf.RaggedTensor) -> np.ndarray:
    """The style of each line, by the classifier that the generator never trained against."""
    batches = (ids[start : start + _JUDGE_BATCH] for start in range(0, ids.shape[0], _JUDGE_BATCH))
    logits = [model.by_style(model.judge(pad_with_eos(batch))) for batch in batches]
    return np.concatenate(logits).argmax(axis=1)
