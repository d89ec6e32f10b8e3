"""Rewriting sentences into other styles, and scoring the rewrites."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.corpora.labelled_files import References
from tf_debleu.data.encoding import encode_lines
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Generator
from tf_debleu.metrics.scores import Scorer, one_each, prefixed
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.perplexity import TrigramModel
from tf_debleu.tasks.task import spread
from tf_debleu.text.checks import Checker

_JUDGE_BATCH = 500
_TRIGRAM_LINES = 500_000


class Transfer(NamedTuple):
    """The lines of one style, rewritten into another."""

    from_style: str
    to_style: str
    sources: Sequence[str]
    outputs: Sequence[str]


def transfer(
    generator: Generator,
    styles: Sequence[str],
    lines: Mapping[str, Sequence[str]],
    pairs: Sequence[tuple[str, str]],
    beam_size: int,
) -> list[Transfer]:
    return [
        Transfer(old, new, lines[old], generator.generate(lines[old], beam_size, styles.index(new)))
        for old, new in pairs
    ]


def in_run_styles(config: RunConfig, by_style: Mapping[str, Any]) -> dict[str, Any]:
    """Renames the keys of `by_style`, which may be any alias of `--style`, to the run's names."""
    renamed = {}
    for name, value in by_style.items():
        label = config.style_labels.get(name.lower(), len(config.styles))
        if label >= len(config.styles) or config.styles[label] in renamed:
            raise InputError(
                f"The data has the style {name[:40]!r}, which is unknown to this run or is a "
                f"second name for one. Label each sentence as one of: {', '.join(config.styles)}."
            )
        renamed[config.styles[label]] = value
    return renamed


class StyleScorer:
    """Scores rewrites. Perplexity is under a trigram model of `training_lines`, if given."""

    def __init__(self, config: RunConfig, scorer: Scorer, training_lines: Sequence[str]) -> None:
        self._config, self._scorer, self._lines = config, scorer, training_lines
        self._trigrams: TrigramModel | None = None

    def quick(self, model: Any, transfers: Sequence[Transfer]) -> dict[str, float]:
        """The scores that need no human references, as evaluations during training give."""
        sources = [line for t in transfers for line in t.sources]
        outputs = [line for t in transfers for line in t.outputs]
        wanted = [self._config.styles.index(t.to_style) for t in transfers for _ in t.outputs]
        copies = [a.split() == b.split() for a, b in zip(sources, outputs, strict=True)]
        ids, values = model.source.encode(tf.constant(outputs)), model.values_of_styles
        right = values[_judge(model, ids)] == values[wanted]  # [lines, attributes]
        scores = {"accuracy": 100 * float(right.all(axis=1).mean())}
        if len(names := self._config.attributes) > 1:
            shares = zip(names, right.mean(axis=0).tolist(), strict=True)
            scores |= {f"{name}_accuracy": 100 * share for name, share in shares}
        scores |= self._scorer.bleu("self_bleu", outputs, one_each(sources))
        scores["copies"] = 100 * float(np.mean(copies))
        if self._lines:
            scores["perplexity"] = self._perplexity(model, ids)
        return scores | {"score": math.sqrt(scores["accuracy"] * scores["self_bleu"])}

    def final(
        self, model: Any, transfers: Sequence[Transfer], human: References
    ) -> dict[str, float]:
        """`quick`, plus BLEU against human rewrites, the copy baseline and the judge's recall."""
        copies = [t._replace(outputs=t.sources) for t in transfers]
        scores, copying = (
            self.quick(model, texts) | self._reference_bleu(texts, human) | self._marked(texts)
            for texts in (transfers, copies)
        )
        if "perplexity" in copying:
            scores["source_perplexity"] = copying["perplexity"]
        return scores | prefixed("copy", copying) | self._recall(model, transfers)

    def _marked(self, transfers: Sequence[Transfer]) -> dict[str, float]:
        sources = [line for t in transfers for line in t.sources]
        outputs = [line for t in transfers for line in t.outputs]
        return {"marked": Checker(self._config).percent_marked(sources, outputs)}

    def _recall(self, model: Any, transfers: Sequence[Transfer]) -> dict[str, float]:
        """The share of each style's real sentences that the judge finds to be of that style."""
        shares = {}
        for style, lines in {t.from_style: t.sources for t in transfers}.items():
            if lines := list(filter(None, lines)):
                found = _judge(model, model.source.encode(tf.constant(lines)))
                shares[style] = 100 * float(np.mean(found == self._config.styles.index(style)))
        return prefixed("recall", shares)

    def _reference_bleu(self, transfers: Sequence[Transfer], human: References) -> dict[str, float]:
        rewritten = [t for t in transfers if human.get(t.from_style)]
        # With more than two styles, the data does not say which style a human rewrite is in.
        if not rewritten or len(self._config.styles) > 2:
            return {}
        references = [row for t in rewritten for row in zip(*human[t.from_style], strict=True)]
        outputs = [line for t in rewritten for line in t.outputs]
        return self._scorer.bleu("ref_bleu", outputs, references)

    def _perplexity(self, model: Any, ids: tf.RaggedTensor) -> float:
        if self._trigrams is None:
            counted = encode_lines(model.source, spread(self._lines, _TRIGRAM_LINES))
            self._trigrams = TrigramModel(counted, model.decoder.head.vocabulary_size)
        return self._trigrams.perplexity(ids)


def _judge(model: Any, ids: tf.RaggedTensor) -> np.ndarray:
    """The style of each line, by the classifier that the generator never trained against."""
    batches = (ids[start : start + _JUDGE_BATCH] for start in range(0, ids.shape[0], _JUDGE_BATCH))
    logits = [model.by_style(model.judge(model.source.special.as_sentences(b))) for b in batches]
    return np.concatenate(logits).argmax(axis=1)
