"""All that a translator does around its search, which here copies the pieces that it knows."""

import pytest
import tensorflow as tf

from tests import tiny
from tf_debleu.decoding.beam import Hypotheses
from tf_debleu.models.building import build_model
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.generator import TextTranslator
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.vocabulary import learn_pieces

CORPUS = ["A cat sees a fox.", "The fox sees Ana, at {place}?", "猫 が いる。"] * 3
# It marks the end of each passage that it is given.
MARK = "¶"


class Copier(TextTranslator):
    def decode(self, tokens, request, beam_size):
        self.source_ids = self.source.special.as_sentences(self.source.ids(tokens))
        texts, scores = super().decode(tokens, request, beam_size)
        return texts + self.mark, scores

    def beam_search(self, encoded, max_lengths, beam_size, ban_unknown):
        ids = tf.tile(self.source_ids[:, None], [1, beam_size, 1])
        return Hypotheses(ids, tf.zeros(tf.shape(ids)[:2]))


def copier(mark="", **corpus_stats):
    settings = TranslationSettings(**tiny.SIZES | tiny.MODELS["luong"])
    config = RunConfig(
        settings=settings, vocabularies={"source": 0}, longest_input=20, **corpus_stats
    )
    vocabularies = dict.fromkeys(["source", "target"], learn_pieces(CORPUS, 200, subwords=True))
    generator = Copier(build_model(config, Assets(vocabularies)), config)
    generator.mark = mark
    return generator


def test_what_the_vocabulary_lacks_is_carried_through_and_capitals_are_read():
    unchanged = [
        "A cat sees a fox at https://example.org/a?b=1.",
        "🦊 A cat sees <b>a fox</b>. 🐈🐈",
        "The fox sees Ana (jo@example.org), at {place}?",
        "A cat sees 3.50 € at @zoo.",
        "猫が いる。猫がいる。",
        *["🦊", ".", "?!", "www.example.org", "42", ""],
    ]
    recased = {
        "A CAT SEES ANA. 🦊": "A cat sees Ana. 🦊",
        "The Cat Sees A Fox.": "The cat sees a fox.",
        "the FOX sees a cat.": "The fox sees a cat.",
    }
    generator = copier(keeps_verbatim=True, single_sentences=True)
    assert generator.generate([*unchanged, *recased], 2) == [*unchanged, *recased.values()]


@pytest.mark.parametrize("single", [True, False])
def test_sentences_are_written_one_by_one_if_training_had_no_more_or_the_line_is_long(single):
    lines = [" ".join(["A cat sees a fox."] * count) for count in (2, 4)]
    short, long = copier(MARK, single_sentences=single).generate(lines, 1)
    assert (short.count(MARK), long.count(f".{MARK}")) == (2 if single else 1, 4)
