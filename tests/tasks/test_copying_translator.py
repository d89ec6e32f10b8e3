"""All that a translator does around its search, which here copies the pieces that it knows."""

import random

import pytest
import tensorflow as tf

from tests import tiny, tiny_pretrained
from tf_debleu.config.text import NUMBERED_STAND_INS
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
    def _finished(self, tokens, beam_size):
        self.source_ids = self.source.special.as_sentences(self.source.ids(tokens))
        texts, *measures = super()._finished(tokens, beam_size)
        return texts + self.mark, *measures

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


@pytest.fixture(scope="module")
def translator():
    return copier(keeps_verbatim=True, single_sentences=True, reads_raw_spans=False)


def test_what_the_vocabulary_lacks_is_carried_through_and_capitals_are_read(translator):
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
        "A c\xadat se\xades.": "A cat sees.",
    }
    assert translator.generate([*unchanged, *recased], 2) == [*unchanged, *recased.values()]


def test_the_word_reward_is_chosen_on_texts_with_their_spans(translator):
    lines = ["A cat sees https://example.org/a.", "The fox sees <b>Ana</b>, at {place}?", "a fox"]
    assert [[x.text for x in found] for found in translator.finished(lines, 2)] == [
        [line, line] for line in lines
    ]


def test_a_pretrained_model_copies_what_it_cannot_spell_and_only_numbers_are_put_back(tmp_path):
    tiny_pretrained.write_model("t5", tmp_path, layers=1)
    model, settings = tiny.pretrained(tmp_path, (["%1 Ö"], ["%1 Ö"]))
    reading = {"stand_ins": NUMBERED_STAND_INS, "reads_raw_spans": False, "reads_markup": True}
    generator = Copier(model, RunConfig(settings=settings, keeps_verbatim=True, **reading))
    lines = ["the 10⁶ dogs run 2½ hours", "Anna, Łukasz, the cat", "the ~ soup"]
    generator.mark, drops_all, copy = "", tf.Variable(False), generator.decode

    def decode(*arguments):
        texts, scores = copy(*arguments)
        return tf.where(drops_all, " nobody", texts), scores

    generator.decode = decode
    assert generator.generate(lines, 1) == lines

    drops_all.assign(True)
    with_numbers, with_name, _ = generator.generate(lines, 1)
    assert "10⁶" in with_numbers and with_name == "nobody"


@pytest.mark.parametrize("seed", range(3))
def test_a_document_keeps_its_layout(translator, seed):
    rng = random.Random(seed)
    texts = ["A cat sees a fox.", "The fox sees **a cat**. A cat sees [Ana](a.org/b).", "a fox"]
    frames = ["{}", "    {}", "\t{}  ", "## {}", "> - {}", "  12. {}", "- [x] {}", "| {} | a cat |"]
    frames += ["<li>{}<br/>a fox</li>", "```py\nx  = 1\n```\n{}", "{}\\n", "---\n{}"]
    frames += ["{{n, plural, one {{# cat}} other {{{}}}}} sees"]
    documents = [
        "".join(
            rng.choice(frames).format(rng.choice(texts)) + rng.choice(["\n", "\n\n", "\r\n"])
            for _ in range(rng.randint(1, 5))
        )
        for _ in range(20)
    ]
    assert translator.generate(documents, 1) == documents


@pytest.mark.parametrize("single", [True, False])
def test_sentences_are_written_one_by_one_if_training_had_no_more_or_the_line_is_long(single):
    lines = [" ".join(["A cat sees a fox."] * count) for count in (2, 4)]
    generator = copier(MARK, single_sentences=single)
    short, long = generator.generate(lines, 1)
    assert (short.count(MARK), long.count(f".{MARK}")) == (2 if single else 1, 4)
    with generator.searching_with(None, False):
        assert [text.count(MARK) for text in generator.generate(lines, 1)] == [1, 1]


def test_a_summariser_reads_a_text_once_and_says_if_it_was_too_long():
    generator = copier(MARK, by_sentence=False)
    lines = ["A cat sees a fox.\nThe fox sees Ana.", " ".join(["A cat sees a fox."] * 20)]
    (short,), (long,) = generator.n_best(lines, 1)
    assert (short.text, short.reasons) == (f"A cat sees a fox. The fox sees Ana.{MARK}", ())
    assert (long.text.count(MARK), long.reasons) == (1, ("truncated",))
    with generator.searching_with(2.0, True):
        assert generator.generate(lines, 1)[1].count(MARK) == 20
        assert generator.length_penalty.numpy() == 2
    assert generator.generate(lines, 1)[1] == long.text and generator.length_penalty.numpy() == 1


def test_a_candidate_that_passes_the_checks_beats_a_likelier_one():
    generator = copier(difference_rates={"long_number_lost": 0.0})
    beams = tf.constant([[" 1 234.67 Katzen", " 1.234.567 Katzen"]]), tf.constant([[-1.0, -3.0]])
    generator.decode = lambda tokens, *_: tuple(tf.repeat(x, tokens.nrows(), 0) for x in beams)
    (best, other), (wrong, _) = generator.n_best(["1,234,567 cats", "555 cats"], 2)
    assert best == ("1.234.567 Katzen", -3.0, ())
    assert other.reasons == wrong.reasons == ("digits",) and other.score < best.score
