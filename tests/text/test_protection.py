"""Spans go round a model by stand-ins. The models here are functions on strings."""

import collections
import random
import re

import pytest
import tensorflow as tf

from tf_debleu.config.text import NUMBERED_STAND_INS, SPAN_KINDS
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.masking import masked_pairs
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.protection import Protector
from tf_debleu.text.spans import KINDS, Role, may_hold_spans, tokenized

WORD_SPANS = """%s %d %2$s %(city)s %.2f %@ %1 %2 %Y {} {0} {user.name} {amount:.2f} {{name}}
${total} %{count} $HOME :attribute __app__ %NAME% https://example.org/a_b?c=1&d=%20 jo+x@a-b.org
www.example.de @zoo #tag `ls` <code>a*b</code> <ph/> ~/notes /usr/bin max_size print() --force
notes.txt &amp;""".split()  # noqa: SIM905
WORD_SPANS += ["{{ name }}", "{% now 'Y' %}", "{n, number, percent}", '<x id="1"/>', "<%= a %>"]
WORD_SPANS += ["<img %(attributes)s …>"]
PAIRS = [("<b>", "</b>"), ('<a href="/x. Y">', "</a>"), ("**", "**"), ("[", "](https://a.org/b)")]
WORDS = ["the", "soup", "was", "kalt", "süß", "12", "хлеб"]
NUMBERED = {"stand_ins": NUMBERED_STAND_INS, "reads_markup": True, "reads_raw_spans": False}
CONFIGS = {
    "numbered": NUMBERED,
    "few": NUMBERED | {"stand_ins": NUMBERED_STAND_INS[:2], "reads_markup": False},
    "nouns": {"stand_ins": [("soup", "soup"), ("lamp", "lamp")], "reads_raw_spans": False},
    "raw": {},
}


def config(model="lstm", **fields):
    return RunConfig(settings=TranslationSettings(model=model), **fields)


def strings(tensor):
    return [text.decode() for text in tensor.numpy().ravel()]


def random_line(rng):
    """A line, and the spans that it was made with."""
    parts, spans = [], []
    for _ in range(rng.randint(1, 7)):
        words, draw = " ".join(rng.choices(WORDS, k=rng.randint(1, 2))), rng.random()
        if draw < 0.4:
            spans.append(rng.choice([*WORD_SPANS, "🙂", "👩‍👩‍👧"]))
            words = f"{words} {spans[-1]}" if rng.random() < 0.8 else f"{spans[-1]} {words}"
        elif draw < 0.6:
            spans += rng.choice(PAIRS)
            words = spans[-2] + words + spans[-1]
        parts.append(words + rng.choice(["", "", ","]))
    return " ".join(parts) + rng.choice(["", ".", "!"]), spans


def through(model, lines, **fields):
    """What the model is shown, and the restored outputs, for the first reading and the second."""
    protector, tokens = Protector(config(**fields)), tokenized(tf.constant(lines))
    readings = protector.readings(tokens, protector.roles(tokens))
    shown = strings(readings.texts)
    restored = protector.restored(readings, tf.constant([[" " + model(x)] for x in shown]))
    return shown, restored._replace(texts=[text.strip() for text in strings(restored.texts)])


def spans_of(lines):
    tokens, found = tokenized(tf.constant(lines)), [[] for _ in lines]
    for text, kind, row in zip(strings(tokens.values), tokens.kinds, tokens.rows, strict=True):
        found[row] += [text.strip()] * bool(kind)
    return found


def test_every_kind_has_a_name_that_a_config_can_give():
    assert {kind.name for kind in KINDS} == {"", "space", *SPAN_KINDS}


@pytest.mark.parametrize("seed", range(2))
def test_the_spans_that_a_line_was_made_with_are_found(seed):
    rng = random.Random(seed)
    lines, spans = zip(*(random_line(rng) for _ in range(100)), strict=True)
    assert spans_of(lines) == list(spans)
    assert may_hold_spans(tf.constant(lines)).numpy().tolist() == [bool(x) for x in spans]


def test_prose_holds_no_spans():
    lines = [
        "50%off, 100%ig, 5 % more",
        "a < b > c, 2*3*4, f**k",
        "``it'' and/or `em",
        "C# # [sic]",
    ]
    lines += ["it &apos;s $5 at 10:30, e.g. 1/2/2020", "jo@@ king -- no :) <3", "well-known -5"]
    assert spans_of(lines) == [[]] * len(lines)


@pytest.mark.parametrize("seed", range(3))
def test_tokens_join_back_into_any_text(seed):
    rng, parts = (
        random.Random(seed),
        [*"*_~[]()<>{}|%#`-1.:/@a猫 \t\n\r\xa0", "](", "<p>", "```", "s"],
    )
    lines = ["".join(rng.choices(parts, k=rng.randint(0, 25))) for _ in range(500)]
    tokens = tokenized(tf.constant(lines))
    assert strings(tokens.joined(tokens.values)) == lines
    assert (tokens.total(tokens.roles() != Role.PLAIN) > 0).numpy().mean() > 0.3


@pytest.mark.parametrize("name", CONFIGS)
def test_a_model_that_copies_gives_each_line_back(name):
    rng = random.Random(1)
    lines = [random_line(rng)[0] for _ in range(150)]
    shown, restored = through(str.strip, lines, **CONFIGS[name])
    assert all(shown[: len(lines)]) and any(shown[len(lines) :]) == (name != "few")
    for text, output, line in zip(shown, restored.texts, lines * 2, strict=True):
        assert not text or output == line
    assert not restored.miscopied.numpy().any()
    assert (name == "raw") == bool(re.search(r"[{<@*`]|%\D", " ".join(shown)))


@pytest.mark.parametrize("seed", range(3))
def test_whatever_a_model_does_to_its_stand_ins_each_span_comes_back_once(seed):
    rng = random.Random(seed)
    lines, spans = zip(*(random_line(rng) for _ in range(100)), strict=True)

    def careless(text):
        words = [*text.split(), "%9", "Brot"]
        return " ".join(rng.choices(words, k=rng.randint(0, len(words))))

    shown, restored = through(careless, lines, **NUMBERED)

    for text, output, wanted in zip(shown, restored.texts, spans * 2, strict=True):
        for span, count in collections.Counter(wanted).most_common() if text else []:
            assert output.count(span) == sum(x.count(span) for x in wanted) >= count, output
        assert not text or "%9" not in output


def test_spans_follow_their_stand_ins_and_only_a_placed_word_counts_as_guessed():
    written = {
        "%1 sent %2 a note %3": "%2 erhielt von %1 eine Notiz",
        "Press %1 Save %2 now, %3.": "Jetzt %1 Speichern %2 drücken, bitte.",
        "It is %1 px wide": "Es ist %1 px breit",
    }
    lines = ["{a} sent %(b)s a note 🙂", "Press <b>Save</b> now, {name}.", "It is %dpx wide"]
    _, restored = through(lambda text: written.get(text, ""), lines, **NUMBERED)
    assert restored.texts[:3] == [
        "%(b)s erhielt von {a} eine Notiz 🙂",
        "Jetzt <b>Speichern</b> drücken, bitte {name}.",
        "Es ist %dpx breit",
    ]
    assert restored.guessed.numpy()[:3, 0].tolist() == [False, True, False]


def test_an_address_of_a_kind_that_the_pairs_remove_never_comes_back():
    forms = ["{}", "({})", "mailto:{}", "`{}`", '<a href="mailto:{}">me</a>', "[me](mailto:{})"]
    lines = [f"Ask {form.format(x)} now" for form in forms for x in ("jo@a.org", "zoë@münchen.com")]
    _, restored = through(lambda _: "Ask REDACTED now", lines, **NUMBERED, unprotected=["email"])
    assert not re.search("@|org|com", " ".join(restored.texts))


def test_a_noun_stands_in_only_where_the_sentence_does_not_have_it():
    nouns = {"stand_ins": [("hat", "Hut"), ("lamp", "Lampe")], "reads_raw_spans": False}
    shown, restored = through(
        lambda text: text.replace("lamp", "Lampe").replace("hat", "Hut"), ["a lamp for %s"], **nouns
    )
    assert (shown[0], restored.texts[0]) == ("a lamp for hat", "a Lampe for %s")


def test_a_training_pair_gets_stand_ins_only_for_the_spans_of_both_its_sides():
    pairs = {
        ("No spans.", "Keine."): ("No spans.", "Keine."),
        ("{a} met {b}.", "{b} traf {a}."): ("%1 met %2.", "%2 traf %1."),
        ("See a.org, {x}", "Siehe b.org, {x}"): ("See a.org, %1", "Siehe b.org, %1"),
        ("Mail jo@a.org", "An jo@a.org"): ("Mail jo@a.org", "An jo@a.org"),
        ("## A <b>big</b> one", "## Ein <b>großes</b>"): ("A %1 big %2 one", "Ein %1 großes %2"),
        ("<p>a<br>b</p>", "<p>c<br>d</p>"): ("a b", "c d"),
        ("<p>a</p>", "<p>c<br>d</p>"): ("<p>a</p>", "<p>c<br>d</p>"),
        ("fur\xadni\xadture", "Möbel"): ("furniture", "Möbel"),
        ("<br>", "<br>"): ("<br>", "<br>"),
        ("The end.", "Ende."): ("The end.", "Ende."),
    }
    masked = masked_pairs(*zip(*pairs, strict=True), config(**NUMBERED, unprotected=["email"]))
    assert list(zip(*masked, strict=True)) == list(pairs.values())
    assert [masked[0][row] for row in range(len(pairs))] == list(masked[0])


def test_a_pretrained_model_also_trains_on_raw_spans_and_an_older_model_only_on_them():
    lines = ["Hi {name}"] * 6
    assert list(masked_pairs(lines, lines, config("t5", **NUMBERED))[1]).count("Hi {name}") == 4
    assert masked_pairs(lines, lines, config()) == [lines, lines]


def test_rarer_placeholders_and_domains_are_whole_spans_and_prices_are_none():
    spans = ["%<name>s", "%<n>.2f", "%#@count@", "%1$#@n@", "[[name]]", "$(user)", "$1", "%L1"]
    spans += [
        "%Ln",
        "shop.example.de",
        "example.fr",
        "bbc.co.uk",
        "a.com.au",
        "my.shop.it",
        "&#xA0;",
    ]
    lines = [f"See {span}, now." for span in spans]
    assert spans_of([*lines, "$2 of $1"]) == [[span] for span in spans] + [["$2", "$1"]]
    assert may_hold_spans(tf.constant(lines)).numpy().all()
    prose = ["$1.50, $1,000 or $2", "$1 million", "US$1, $15, $(5)", "good.it was, p.es. 1.de"]
    assert spans_of(prose) == [[]] * len(prose)
    quoted = ["It&#39;s", "It&#x27;s", "It&#039;s"]
    assert through(str.strip, quoted, **NUMBERED)[0][:3] == quoted


def test_a_percentage_with_its_sign_first_is_no_stand_in():
    written = {
        "Up 5% now": "Şimdi %5 arttı",
        "Up 2.5 percent": "%2,5 arttı",
        "%2 gets 1% off": "%1 indirim: %2",
        "%1 has 1 cat": "%1 hat 1 Katze %1 %7",
    }
    lines = ["Up 5% now", "Up 2.5 percent", "{a} gets 1% off", "{a} has 1 cat"]
    _, restored = through(lambda text: written.get(text, ""), lines, **NUMBERED)
    assert restored.texts[:4] == [
        "Şimdi %5 arttı",
        "%2,5 arttı",
        "%1 indirim: {a}",
        "{a} hat 1 Katze",
    ]


def test_code_gives_no_removed_domain_or_handle_back_but_other_spans_stay():
    kept = ["jo@a.org", "`https://a.org/b`", "%#@n@", "&#160;"]
    lines = [
        f"Ask {x} now" for x in ["`example.com`", "<code>@flo</code>", '<x to="a1.de"/>', *kept]
    ]
    _, restored = through(lambda _: "Ask now", lines, **NUMBERED, unprotected=["domain", "handle"])
    assert restored.texts[: len(lines)] == ["Ask now"] * 3 + lines[3:]
