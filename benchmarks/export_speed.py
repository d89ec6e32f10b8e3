"""The speed and BLEU of one run as a SavedModel, in `transformers` and in CTranslate2's int8.

    python -m venv hf && hf/bin/pip install torch transformers sentencepiece ctranslate2
    python benchmarks/export_speed.py --python=hf/bin/python --run_dir=RUN \
        --sources=test.en --references=test.de

Each searches with the run's beam, on one thread, in batches of 32 lines of similar length. Time is
CPU time, after a first batch. `--show` prints every output.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import sacrebleu
from absl import app, flags

import tf_debleu
from tf_debleu.api.environment import import_tensorflow
from tf_debleu.corpora import read_lines
from tf_debleu.reports.tables import Table

_BATCH = 32


def saved_model(export: Path, batches: list[list[str]]) -> dict:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  It registers the tokenizer's ops.

    model = tf.saved_model.load(str(export))

    def translate(batch: list[str], signature: str = "serving_default") -> list[str]:
        texts = model.signatures[signature](text=tf.constant(batch))["text"]
        return [text.decode() for text in texts.numpy()]

    translate(batches[0][:2])
    began = time.process_time()
    outputs = [text for batch in batches for text in translate(batch)]
    seconds = time.process_time() - began
    greedy = [text for batch in batches for text in translate(batch, "greedy")]
    return {"outputs": outputs, "seconds": seconds, "greedy": greedy}


def main(_: list[str]) -> None:
    options = flags.FLAGS
    for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ[name] = "1"
    sides = (read_lines(Path(path)) for path in (options.sources, options.references))
    pairs = sorted([*zip(*sides, strict=True)][: options.lines], key=lambda pair: len(pair[0]))
    sources, references = map(list, zip(*pairs, strict=True))
    batches = [sources[start : start + _BATCH] for start in range(0, len(sources), _BATCH)]

    import_tensorflow()
    run = tf_debleu.load(options.run_dir)
    found = {"SavedModel": saved_model(run.path / "export", batches)}
    with tempfile.TemporaryDirectory() as folder:
        run.export(Path(folder, "model"))
        Path(folder, "batches.json").write_text(json.dumps(batches))
        script = Path(__file__).parent / "contenders/serve_export.py"
        subprocess.run([options.python, script, folder], check=True)
        found |= json.loads(Path(folder, "answers.json").read_text())

    rows = []
    for name, answers in found.items():
        same = sum(map(str.__eq__, answers["greedy"], found["SavedModel"]["greedy"]))
        bleu = sacrebleu.corpus_bleu(answers["outputs"], [references]).score
        speedup = found["transformers"]["seconds"] / answers["seconds"]
        speed = len(sources) / answers["seconds"]
        rows.append(
            [name, f"{speed:.1f}", f"{speedup:.1f}", f"{bleu:.2f}", f"{same}/{len(sources)}"]
        )
        if options.show:
            print(name, *answers["outputs"], sep="\n    ")
    header = [
        "",
        "lines a CPU second",
        "times transformers",
        "BLEU",
        "the SavedModel's greedy text",
    ]
    print(Table(header, rows).markdown())


if __name__ == "__main__":
    flags.DEFINE_string("python", None, "An interpreter that has both libraries.", required=True)
    flags.DEFINE_string("run_dir", None, "A finished run of a pretrained model.", required=True)
    flags.DEFINE_string("sources", None, "A file of lines.", required=True)
    flags.DEFINE_string("references", None, "A file of their translations.", required=True)
    flags.DEFINE_integer("lines", 200, "How many to use.")
    flags.DEFINE_bool("show", False, "Print the outputs.")
    app.run(main)
