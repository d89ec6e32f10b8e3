"""Converts WebNLG to JSON Lines: an input on each line, with its category and its references.

    python benchmarks/webnlg.py --tables=FOLDER --output=runs/pretrained/webnlg

FOLDER holds train.tsv, dev.tsv and test.tsv, without header or quoting. A row is a category, the
triples joined by " && ", and then each reference. The corpus is that of Gardent et al. (2017), in
version 1.6 of Castro Ferreira et al. (2018).
"""

import json
import re
from pathlib import Path

from absl import app, flags

from tf_debleu.corpora import read_lines
from tf_debleu.runs.files import write_lines


def linearise(triples: str) -> str:
    """`A_B | cityServed | "C"` as `A B | city served | C`, in words that a model has met."""
    texts = []
    for triple in triples.split(" && "):
        subject, relation, value = triple.replace("_", " ").replace('"', "").split(" | ", 2)
        relation = re.sub(r"(?<=[a-z])[A-Z]", lambda capital: f" {capital[0].lower()}", relation)
        texts.append(f"{subject} | {relation} | {value}")
    return " ; ".join(texts)


def convert(tables: Path, output: Path, every: int) -> None:
    for split in ("train", "dev", "test"):
        lines = read_lines(tables / f"{split}.tsv")[:: 1 if split == "train" else every]
        rows = (line.split("\t") for line in lines)
        records = (
            {"category": category, "source": linearise(triples), "target": references}
            for category, triples, *references in rows
        )
        write_lines(output / f"{split}.jsonl", (json.dumps(r, ensure_ascii=False) for r in records))


if __name__ == "__main__":
    flags.DEFINE_string("tables", None, "The folder of the three tables.", required=True)
    flags.DEFINE_string("output", "runs/pretrained/webnlg", "The folder to write.")
    flags.DEFINE_integer("every", 1, "Keep one dev or test input in this many.", lower_bound=1)
    given = flags.FLAGS
    app.run(lambda _: convert(Path(given.tables), Path(given.output), given.every))
