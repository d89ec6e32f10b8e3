"""Adds a tense to Yelp's sentences, by a rule, and writes them as one table.

    python benchmarks/tense.py --data=yelp --output=tense.csv

The rule looks for common finite verbs. A sentence with none, or with both tenses, is left out.
Nobody has checked these labels against a person's.
"""

import codecs
import csv
from pathlib import Path

from absl import app, flags

from tf_debleu.corpora import load_labelled
from tf_debleu.runs.files import replacing

# Past and present forms, where neither is often something else.
_VERBS = """was/is were/are was/am were/'re was/'m had/has did/does did/do came/comes went/goes
took/takes got/gets gave/gives made/makes tasted/tastes looked/looks seemed/seems felt/feels
loved/love liked/likes said/says knew/knows ordered/orders served/serves"""
PAST, PRESENT = map(set, zip(*(pair.split("/") for pair in _VERBS.split()), strict=True))
PRESENT.add("'s")


def tense_of(sentence: str) -> str | None:
    words = set(sentence.split())
    if bool(words & PAST) == bool(words & PRESENT):
        return None
    return "past" if words & PAST else "present"


def write_table(data: str, path: Path) -> None:
    corpus = load_labelled(data)
    with replacing(path) as file:
        table = csv.writer(codecs.getwriter("utf-8")(file))
        table.writerow(["text", "sentiment", "tense", "split"])
        for split in ("train", "dev", "test"):
            for style, sentiment in zip(corpus.styles, ("negative", "positive"), strict=True):
                labelled = ((line, tense_of(line)) for line in getattr(corpus, split)[style])
                table.writerows(
                    [line, sentiment, tense, split] for line, tense in labelled if tense
                )


if __name__ == "__main__":
    data = flags.DEFINE_string("data", "yelp", "Reviews in two styles, the negative first.")
    output = flags.DEFINE_string("output", "tense.csv", "The file to write.")
    app.run(lambda _: write_table(data.value, Path(output.value)))
