"""Trains the fluent preset on two corpora without their pairing, and scores it against that.

    pip install scikit-learn
    python benchmarks/other_styles.py --shakespeare=FOLDER --paradetox=paradetox.tsv

Give either corpus, or both. The folder holds {train,valid,test}.{modern,original}. `translation` is
trained on the pairs too, to show what they are worth. A stopped run resumes.
"""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import app, flags

import tf_debleu
from tf_debleu.corpora import read_lines
from tf_debleu.metrics.scores import Scorer
from tf_debleu.reports.tables import Table
from tf_debleu.runs.files import write_lines

_PARADETOX_TEST, _PARADETOX_DEV = 1000, 500
_PAIRED_DEV = 500
# In log-odds. The one that scores best on the dev rows is used.
_TOXIC_ABOVE = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0)


class Row(NamedTuple):
    source: str
    references: list[str]
    old: str
    new: str


Splits = Mapping[str, Sequence[Row]]


def shakespeare(folder: Path) -> Splits:
    splits = {}
    for split, name in {"train": "train", "dev": "valid", "test": "test"}.items():
        lines = {s: read_lines(folder / f"{name}.{s}") for s in ("modern", "original")}
        splits[split] = [
            Row(source, [reference], old, new)
            for old, new in (("modern", "original"), ("original", "modern"))
            for source, reference in zip(lines[old], lines[new], strict=True)
        ]
    return splits


def paradetox(path: Path) -> Splits:
    with path.open(encoding="utf-8", newline="") as file:
        table = [[" ".join(x.split()) for x in row] for row in csv.reader(file, delimiter="\t")]
    rows = [Row(toxic, [*filter(None, polite)], "toxic", "polite") for toxic, *polite in table[1:]]
    test, dev = -_PARADETOX_TEST, -_PARADETOX_TEST - _PARADETOX_DEV
    return {"train": rows[:dev], "dev": rows[dev:test], "test": rows[test:]}


def unpaired(rows: Sequence[Row]) -> dict[str, list[str]]:
    """In alphabetical order, which leaves no trace of the pairing."""
    labelled = {(row.source, row.old) for row in rows}
    labelled |= {(text, row.new) for row in rows for text in row.references}
    texts, labels = zip(*sorted(labelled), strict=True)
    return {"text": list(texts), "label": list(labels)}


def paired(rows: Sequence[Row]) -> list[dict[str, Any]]:
    return [{"source": f"{row.new}: {row.source}", "target": row.references} for row in rows]


def scores(outputs: Sequence[str], rows: Sequence[Row]) -> dict[str, float]:
    """Shakespeare comes tokenised. Only ParaDetox's polite side has capitals, so they go."""
    if rows[0].old != "toxic":
        return Scorer("none").translation(outputs, [row.references for row in rows])
    references = [[text.lower() for text in row.references] for row in rows]
    return Scorer("13a").translation([text.lower() for text in outputs], references)


def without_toxic_words(splits: Splits) -> list[str]:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    train, counter = unpaired(splits["train"]), CountVectorizer(binary=True)
    toxic = [label == "toxic" for label in train["label"]]
    model = LogisticRegression(max_iter=1000).fit(counter.fit_transform(train["text"]), toxic)
    weights = dict(zip(counter.get_feature_names_out(), model.coef_[0], strict=True))

    def deleted(split: str, above: float) -> list[str]:
        lines = (row.source.split() for row in splits[split])
        return [" ".join(w for w in x if weights.get(w.lower(), 0) <= above) for x in lines]

    above = max(_TOXIC_ABOVE, key=lambda x: scores(deleted("dev", x), splits["dev"])["bleu"])
    return deleted("test", above)


def outputs_of(trainer: str, folder: Path, splits: Splits) -> list[str]:
    if not (path := folder.with_suffix(".txt")).exists():
        fluent, rows = trainer == "style_transfer", splits["test"]
        data = {name: (unpaired if fluent else paired)(part) for name, part in splits.items()}
        if not fluent:  # It would decode all of dev three times.
            data["dev"] = paired(splits["dev"][:: -(-len(splits["dev"]) // _PAIRED_DEV)])
        given = {name: flags.FLAGS[name].value for name in ("model", "max_steps", "precision")}
        if fluent:
            given |= {"twins": flags.FLAGS.twins, "rounds": flags.FLAGS.rounds}
        else:
            given |= {"objective": "ce", "length_penalty": 1}
        run = tf_debleu.train(trainer, data, run_dir=folder, score_test=False, **given)
        outputs = []
        for style in dict.fromkeys(row.new for row in rows):
            part = [row for row in rows if row.new == style]
            lines = [row.source for row in part] if fluent else [x["source"] for x in paired(part)]
            outputs += run.generate(lines, style=style if fluent else None)
        write_lines(path, outputs)
    return path.read_text("utf-8").split("\n")[:-1]


def compare(name: str, splits: Splits, baselines: Mapping[str, Sequence[str]]) -> None:
    systems = {"copying the source": [row.source for row in splits["test"]], **baselines}
    for trainer in flags.FLAGS.trainers:
        systems[trainer] = outputs_of(trainer, Path(flags.FLAGS.folder, name, trainer), splits)
    rows = [
        [system, *(f"{scores(outputs, splits['test'])[x]:.1f}" for x in ("bleu", "chrf"))]
        for system, outputs in systems.items()
    ]
    print(f"\n{Table([name, 'BLEU', 'chrF'], rows).markdown()}", flush=True)


def main(_: list[str]) -> None:
    if flags.FLAGS.shakespeare:
        compare("shakespeare", shakespeare(Path(flags.FLAGS.shakespeare)), {})
    if flags.FLAGS.paradetox:
        splits = paradetox(Path(flags.FLAGS.paradetox))
        compare("paradetox", splits, {"deleting toxic words": without_toxic_words(splits)})


if __name__ == "__main__":
    flags.DEFINE_string("shakespeare", None, "The folder of the plays' lines.")
    flags.DEFINE_string("paradetox", None, "The table of toxic sentences and their rewrites.")
    flags.DEFINE_list("trainers", "style_transfer,translation", "Which to train.")
    flags.DEFINE_string("model", "hf://facebook/bart-base", "What both start from.")
    flags.DEFINE_integer("max_steps", None, "For a trial: the most steps in a phase.")
    flags.DEFINE_integer("rounds", None, "As for the fluent preset.")
    flags.DEFINE_bool("twins", True, "As for the fluent preset.")
    flags.DEFINE_string("precision", None, "As for the trainers.")
    flags.DEFINE_string("folder", "runs/other_styles", "Where the runs are kept.")
    app.run(main)
