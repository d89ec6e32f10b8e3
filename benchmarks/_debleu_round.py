"""The fluent preset's round with the translation trainer's `debleu_forced` as its objective."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from unittest import mock

import numpy as np
import tensorflow as tf

from tf_debleu.data.batching import Examples
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.tasks.fluent.synthetic_pairs import Pair, PairMaker
from tf_debleu.tasks.fluent.terms import FluentTerms
from tf_debleu.tasks.translation.references import other_rows
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tasks.translation.terms import TranslationTerms, forced_debleu_term

_SETTINGS = TranslationSettings.resolve(objective="debleu_forced", label_smoothing=0.0)
_as_examples = PairMaker.as_examples


def _with_references(maker: PairMaker, pairs: Sequence[Pair]) -> Examples:
    sources, targets = [f"{p.style} {p.source}" for p in pairs], [p.target for p in pairs]
    others = other_rows(sources, targets, np.ones(len(pairs), bool))
    return dataclasses.replace(_as_examples(maker, pairs), other_rows=others)


def _rewrite(own: FluentTerms) -> tf.Tensor:
    sources = Encoded(*(part[: tf.size(own._labels)] for part in own._encoded))
    terms = TranslationTerms(own._model, _SETTINGS, {}, own._batch)
    terms.encode = lambda training: own._model.in_style(sources, own._labels)
    return forced_debleu_term(terms)


@contextlib.contextmanager
def with_debleu() -> Iterator[None]:
    with (
        mock.patch.object(PairMaker, "as_examples", _with_references),
        mock.patch.object(FluentTerms, "rewrite", _rewrite),
    ):
        yield
