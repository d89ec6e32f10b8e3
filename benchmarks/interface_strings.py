"""How many real interface strings come back from t5-small with their placeholders whole.

    pip install --no-deps --target /tmp/catalogues django==5.2.20 wagtail==8.1.1 sphinx==9.0.4
    python benchmarks/interface_strings.py --catalogues=/tmp/catalogues

It reads every German gettext catalogue under that folder, holds out 500 strings that have a
placeholder or a tag, and trains briefly on the others. Spans are counted by a pattern of this
file's own, and not by the product's.
"""

import collections
import random
import re
import tempfile
from pathlib import Path

import polib
import sacrebleu
from absl import app, flags

import tf_debleu

CATALOGUES = flags.DEFINE_string("catalogues", None, "A folder of packages.", required=True)
RUN_DIR = flags.DEFINE_string("run_dir", None, "Where to keep the run. Default: nowhere.")
STEPS = flags.DEFINE_integer("steps", 40, "Training steps.")
STRINGS = flags.DEFINE_integer("strings", 500, "Strings to hold out.")
SPAN = re.compile(r"%(?:\(\w+\))?[-#0-9.]*[sdrfi]|\{[\w.!:]*\}|</?[a-z]\w*(?: [^<>]*)?>")
_DEV_PAIRS = 30


def split_catalogues(folder: Path, count: int) -> dict[str, list[dict[str, str]]]:
    """`count` strings with spans for the test, and all other strings for training."""
    pairs = {
        " ".join(entry.msgid.split()): " ".join(entry.msgstr.split())
        for path in sorted(folder.glob("**/de/LC_MESSAGES/*.po"))
        for entry in polib.pofile(str(path)).translated_entries()
        if entry.msgstr
    }
    rows = [{"en": source, "de": target} for source, target in pairs.items()]
    random.Random(0).shuffle(rows)
    test = [row for row in rows if SPAN.search(row["en"])][:count]
    rest = [row for row in rows if row not in test]
    return {"test": test, "dev": rest[:_DEV_PAIRS], "train": rest[_DEV_PAIRS:]}


def is_whole(source: str, output: str) -> bool:
    return sorted(SPAN.findall(source)) == sorted(SPAN.findall(output))


def main(_: list[str]) -> None:
    data = split_catalogues(Path(CATALOGUES.value), STRINGS.value)
    sources, references = ([row[side] for row in data["test"]] for side in ("en", "de"))
    with tempfile.TemporaryDirectory() as scratch:
        run = tf_debleu.train(
            "translation",
            data,
            source="en",
            target="de",
            model="hf://google-t5/t5-small",
            prefix="translate English to German:",
            objective="ce",
            max_steps=STEPS.value,
            length_penalty=1.0,
            score_test=False,
            run_dir=RUN_DIR.value or scratch,
        )
        outputs = run.generate(sources, checks=True)
    broken = [(x, y) for x, y in zip(sources, outputs, strict=True) if not is_whole(x, y.text)]
    reasons = collections.Counter(reason for output in outputs for reason in output.reasons)
    chrf = sacrebleu.corpus_chrf([output.text for output in outputs], [references]).score
    print("| Strings | Whole | Broken and marked | Broken, not marked | All marked | chrF |")
    print("|--:|--:|--:|--:|--:|--:|")
    caught = sum(bool(output.reasons) for _, output in broken)
    cells = [len(sources), len(sources) - len(broken), caught, len(broken) - caught]
    cells.append(sum(bool(output.reasons) for output in outputs))
    print(f"| {' | '.join(map(str, cells))} | {chrf:.1f} |\n\nReasons: {dict(reasons)}")
    for source, output in broken:
        print(f"{source}\n  -> {output.text} {output.reasons}")


if __name__ == "__main__":
    app.run(main)
