import tensorflow as tf

from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.checks import Checker

WORDS = {"source": ["the", "is", "and"], "target": ["die", "ist", "und"]}
CASES = [
    ("Hi %(name)s, {a} {b}", "{b} {a} Hallo %(name)s", ""),
    ("Hi %(name)s", "Hallo %(Name)s", "placeholders"),
    ("Hi {a}", "Hallo {a} {a}", "placeholders"),
    ("%s has %d", "%d hat %s", "placeholders"),
    (
        "{n, plural, one {# cat} other {# cats}}",
        "{n, plural, un {# a} autre {# b}}",
        "placeholders",
    ),
    ("<b>red</b> <i>wine</i>", "<i>vin</i> <b>rouge</b>", ""),
    ("<b>red</b> <i>wine</i>", "<b>vin <i>rouge</b> sec</i>", "tags"),
    ("<b>red</b> wine", "<b></b> Rotwein", "tags"),
    ("See [it](a.org/b)", "Siehe [es] (a.org/b)", "tags,addresses"),
    ("Mail jo@a.org 🙂", "An jo@b.org", "addresses,emoji"),
    ("Run `ls`", "Starte ls", "code"),
    ("1,234,567.5 at 10:00 on May 3", "3. Mai, 10 Uhr: 1 234 567,5", ""),
    ("1,234,567 people", "1 234.67 Leute", "digits"),
    ("10⁶ cells", "106 Zellen", "digits"),
    ("No way", "Nein, nein, nein", "loop"),
    ("No, no, no", "Nein, nein, nein", ""),
    ("Go home", "Geh jetzt nach Hause. Geh jetzt nach Hause.", "loop"),
    ("Save your work", "Save your work", "untranslated"),
    ("Staff were kind", "The hotel is clean and new", "untranslated"),
    ("Save your work", "", "empty"),
    ("New York", "New York", ""),
    ("The song Yesterday is old", "Das Lied Yesterday ist alt", ""),
    ("", "", ""),
]


def checker(**fields):
    return Checker(RunConfig(settings=TranslationSettings(), **fields))


def test_each_fault_gets_its_reason_and_a_good_output_none():
    sources, outputs, reasons = zip(*CASES, strict=True)
    found = checker(common_words=WORDS).reasons(sources, outputs)
    assert [",".join(x) for x in found] == list(reasons)


def test_what_training_pairs_do_is_no_fault_and_what_they_sometimes_do_costs_less():
    rates = {"email_lost": 0.9, "small_number_lost": 0.1, "number_lost": 0.0}
    outputs = ["to X at 12 in 1999", "to X at twelve in 1999", "to X at 12 in"]
    flags, costs = checker(difference_rates=rates)(
        tf.constant(["to jo@a.org at 12 in 1999"]), tf.constant([outputs])
    )
    assert flags.numpy().any(axis=2).tolist() == [[False, True, True]]
    assert costs[0, 0] == 0 < costs[0, 1] < costs[0, 2]
