import json

import pytest

from tf_debleu.corpora import load_labelled

SEEN = [("Negative", "past"), ("positive", "past"), ("positive", "present")]


def rows(combinations, count=20):
    return [
        f"{' '.join(values)} {n},{','.join(values)}"
        for values in combinations
        for n in range(count)
    ]


@pytest.fixture
def load(write):
    def load_rows(lines, header="text,sentiment,tense", label_column="sentiment,tense"):
        return load_labelled(write({"t": [header, *lines]}) + "/t", label_column=label_column)

    return load_rows


def test_styles_are_all_combinations_even_unseen_or_rare_ones(load, capsys):
    corpus = load([*rows(SEEN), "lone,positive,future", "half,positive,"])
    tenses = ("future", "past", "present")
    assert corpus.attributes == {"sentiment": ("negative", "positive"), "tense": tenses}
    assert corpus.styles == tuple(f"{s}+{t}" for s in ("negative", "positive") for t in tenses)
    splits = (corpus.train, corpus.dev, corpus.test)
    assert all(tuple(split) == corpus.styles for split in splits)
    assert [split["negative+present"] for split in splits] == [[], [], []]
    assert [split["positive+future"] for split in splits] == [["lone"], [], []]
    assert "or slips: positive+future." in capsys.readouterr().out
    assert [len(split["negative+past"]) for split in splits] == [18, 1, 1]
    assert all(line.startswith("Negative past") for line in corpus.train["negative+past"])


def test_json_lines_give_the_same_and_the_flag_sets_the_order(load, write):
    keys = ("text", "Sentiment", "tense")
    records = [json.dumps(dict(zip(keys, row.split(","), strict=True))) for row in rows(SEEN)]
    path = write({"t.jsonl": records}) + "/t.jsonl"
    assert load_labelled(path, label_column="sentiment, Tense") == load(rows(SEEN))
    assert load_labelled(path, label_column="tense,sentiment").styles[1] == "past+positive"


def test_a_combination_may_be_in_the_test_split_alone(load):
    lines = [*(f"{row},train" for row in rows(SEEN)), "new,negative,present,test"]
    corpus = load(lines, "text,sentiment,tense,split")
    assert (corpus.train["negative+present"], corpus.test["negative+present"]) == ([], ["new"])


def test_a_value_names_one_attribute_and_holds_no_plus(load):
    lines = rows([("yes", "no", "c++"), ("no", "maybe", "go")])
    corpus = load(lines, "text,formal,polite,topic", "formal,polite,topic")
    assert corpus.attributes == {
        "formal": ("formal_no", "formal_yes"),
        "polite": ("polite_maybe", "polite_no"),
        "topic": ("c%2B%2B", "go"),
    }
    assert corpus.train["formal_yes+polite_no+c%2B%2B"][0].startswith("yes no c++")


def test_one_column_is_one_attribute_whatever_its_name_and_values(load):
    corpus = load(rows([("a+", "x", "y"), ("b", "y", "x")]), 'text,"p,q",p,q', "p,q")
    assert corpus.styles == ("a+", "b") and corpus.attributes == {"style": corpus.styles}


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        (rows(SEEN), {"label_column": "sentiment,mood"}, "no column 'mood'"),
        (rows(SEEN), {"label_column": "tense,Tense"}, "same column twice"),
        (rows(SEEN[:2]), {}, "has only the tense "),
        (rows(SEEN, 2), {}, "too few sentences for a dev split"),
        ([*rows(SEEN), ",positive,future"], {}, "no train sentences in the tense 'future'"),
        (rows([(f"s{n}", f"t{n}") for n in range(17)], 3), {}, "more than 256"),
        (rows([(f"s{n}", f"t{n}") for n in range(17)], 200), {}, "more than 256"),
        (rows([("a" * 50, "b" * 50), ("c", "d")]), {}, "longer than 100 bytes"),
        (
            rows([("x", "x", "a_x"), ("y", "y", "z")]),
            {"header": "text,a,b,c", "label_column": "a,b,c"},
            "'a_x' in two label columns",
        ),
    ],
)
def test_bad_attributes_are_refused(lines, options, cause, load, refusal):
    assert cause in refusal(load, lines, **options)
