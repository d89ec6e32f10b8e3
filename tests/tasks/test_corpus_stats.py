import random

from tf_debleu.config.text import NUMBERED_STAND_INS, shortens
from tf_debleu.corpora.demo_translation import generate
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.corpus_stats import style_stats
from tf_debleu.tasks.translation.corpus_stats import with_pair_stats
from tf_debleu.tasks.translation.settings import TranslationSettings

DEMO = generate()["train"]
SOURCES, TARGETS = DEMO["en"][:400], DEMO["de"][:400]


def stats(sources, targets, parent=None):
    return with_pair_stats(RunConfig(settings=TranslationSettings()), sources, targets, parent)


def joined(lines, size):
    return [" ".join(lines[start : start + size]) for start in range(0, len(lines), size)]


def test_a_plain_corpus_protects_everything_with_nouns_that_it_translates():
    config = stats(SOURCES, TARGETS)
    assert config.by_sentence and config.single_sentences and config.keeps_verbatim
    assert not (config.unprotected or config.reads_raw_spans or config.reads_markup)
    assert "the" in config.common_words["source"] and "die" in config.common_words["target"]
    first, *_, last = (noun for noun, _ in config.stand_ins)
    assert any(x.startswith(first) for x in SOURCES) and any(f" {last}." in x for x in SOURCES)
    for phrase, translation in config.stand_ins:
        noun = " " + phrase.split()[-1]
        pairs = zip(SOURCES, TARGETS, strict=True)
        assert all(translation in target for source, target in pairs if noun in source)


def test_a_corpus_with_placeholders_teaches_as_many_stand_ins_as_it_has():
    config = stats(["Hi {a}, {b}"] * 30 + SOURCES, ["Tag {b}, {a}"] * 30 + TARGETS)
    assert config.stand_ins == NUMBERED_STAND_INS[:2] and not config.unprotected


def test_a_few_redacted_addresses_unprotect_their_kind_alone_also_in_a_later_run():
    sources = [f"Mail jo{n}@a.org, {{name}}." for n in range(3)] + SOURCES * 10
    config = stats(sources, ["Mail REDACTED, {name}."] * 3 + SOURCES * 10)
    assert config.unprotected == ["email"] and not config.common_words
    later = stats(SOURCES, TARGETS, config)
    assert later.unprotected == ["email"] and later.stand_ins == config.stand_ins
    links = stats(["See a.org/b."] * 3 + SOURCES, ["Siehe LINK."] * 3 + TARGETS)
    assert {"link", "domain"} <= set(links.unprotected)
    assert not stats(["See a.org.", *SOURCES], ["Siehe da.", *TARGETS]).unprotected


def test_only_a_task_whose_targets_follow_their_sources_goes_by_sentence():
    paragraphs = stats(joined(SOURCES, 4), joined(TARGETS, 4))
    assert paragraphs.by_sentence and not paragraphs.single_sentences
    summaries = stats(joined(SOURCES, 4), SOURCES[::4])
    assert not summaries.by_sentence and "link" in summaries.unprotected
    rng = random.Random(0)
    answers = [" ".join(["word"] * rng.choice([1, 4, 12, 30])) for _ in SOURCES]
    assert not stats(SOURCES, answers).by_sentence


def test_a_rewriters_stats_are_those_of_its_styles():
    turkish = style_stats([["çay ılık."], ["çay iyi!"]])
    formality = style_stats([["gonna sit in it"], ["I will sit. Thank you."]])
    for name in ("turkic_case", "keeps_endings", "single_sentences"):
        assert turkish[name] and not formality[name]


def test_a_compact_script_is_not_taken_for_a_summary():
    russian = "Пожалуйста, введите правильный адрес электронной почты."
    thai, chinese = "กรุณากรอกที่อยู่อีเมลที่ถูกต้อง", "请输入有效的电子邮件地址。"
    for target in (chinese, "올바른 이메일 주소를 입력하세요."):
        assert not shortens([russian], [target]) and not shortens([thai], [target])
        assert shortens([russian * 4], [target]) and shortens([target * 3], [target])
    config = stats([russian] * 20, [chinese] * 20)
    assert config.by_sentence and not config.unprotected
