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


def test_a_number_keeps_its_point_and_its_sign_in_any_languages_spelling():
    wrong = """0.5 mg|5 mg; 0.05|0,5; 1.05|1,5; 2.5|5,2; -5|5; 5|−5; 0.005|5; .5|5; 1.50|50; 2.5|25
    <b>-5</b>|<b>5</b>; -$5|5 $; 0.05 at 10:30|5 um 10:30; 2.5 at 10:30|5.2 um 10:30; 2.5%|%2"""
    right = """0.5|0,5; .5|0,5; -5.|−5.; -$5|-5 $; It is -5|是-5度; 1,234.567|1.234,567; 10.00|10
    1,234km|1234 km; 12,34,567|1'234'567; 10:30|10.30 Uhr; 9.05am|09 h 05; 10:30|10点30分
    5/1/2020|01.05.2020; 2020-05-01|1. 5. 2020; on 5/3|am 3.5.; 05/2020|05.2020; 1,2,3|1, 2, 3
    1.25 at 10:30|1,25 um 10.30; 10%-20%|10 bis 20 %; 5 to 6|5月-6月; COVID-19|Covid 19
    5%|%5; 50 percent|%50; 2.5%|%2,5; -5%|-%5; %1 of 1|%1 von 1; 1 Dollar|$1; It&#39;s|Es ist"""
    # Spelling out small numbers is normal here, which must not excuse a decimal.
    lenient = checker(difference_rates={"small_number_lost": 1, "small_number_added": 1})
    for cases, judge, wanted in ((wrong, lenient, ("digits",)), (right, checker(), ())):
        pairs = [
            case.split("|") for line in cases.splitlines() for case in line.strip().split("; ")
        ]
        found = judge.reasons(*zip(*pairs, strict=True))
        assert [pair for pair, x in zip(pairs, found, strict=True) if x != wanted] == []
