"""Checks our pretrained models against `transformers`: token ids, logits and greedy outputs.

    python -m venv hf && hf/bin/pip install torch transformers
    python benchmarks/parity.py --python=hf/bin/python --sources=val.en --targets=val.de

The two files are raw, parallel text, such as Multi30k's. It fails if anything disagrees.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.corpora import read_lines
from tf_debleu.reports.tables import Table
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.runs.model_hub import HUB
from tf_debleu.tasks.translation.settings import TranslationSettings

_MODELS = "google-t5/t5-small,google/flan-t5-small,google/flan-t5-base,facebook/bart-base"
_T5_PREFIX = "translate English to German:"
_TOLERANCE = 1e-3
_BATCH = 25


def measure(name: str, sources: list[str], targets: list[str]) -> tuple[list[str], bool]:
    """A row of the table, and whether all agreed."""
    import tensorflow as tf

    from tf_debleu.decoding.unroll import teacher_force
    from tf_debleu.inference.loading import make_generator
    from tf_debleu.models.building import build_model
    from tf_debleu.models.hf_weights import with_weight_layout
    from tf_debleu.models.text_model import Assets

    files = ModelFiles.find(HUB + name)
    files = with_weight_layout(files, files.weight_files())
    prefix = _T5_PREFIX if files.config["model_type"] == "t5" else ""
    config = RunConfig(settings=TranslationSettings(model=HUB + name, prefix=prefix))
    model = build_model(config, Assets({}, files))
    model.load_safetensors(files.weight_files())
    generator, special = make_generator(model, config), model.target.special
    source_ids = model.source.encode(tf.constant(sources))
    target_ids = model.target.encode(tf.constant(targets))
    limits = generator.max_lengths(tf.cast(source_ids.row_lengths() + 1, tf.int32)).numpy().tolist()

    with tempfile.TemporaryDirectory() as folder:
        job, answers = Path(folder, "job.json"), Path(folder, "answers.npz")
        lines = {"sources": sources, "targets": targets, "prefix": prefix, "limits": limits}
        job.write_text(json.dumps(lines))
        script = Path(__file__).parent / "contenders/run_transformers.py"
        subprocess.run([flags.FLAGS.python, script, name, job, answers], check=True)
        with np.load(answers) as theirs:
            texts, largest = json.loads(theirs["texts"].item()), 0.0
            for start in range(0, len(sources), _BATCH):
                source, target = (
                    special.as_sentences(ids[start : start + _BATCH])
                    for ids in (source_ids, target_ids)
                )
                logits = teacher_force(model.decoder, model.encode(source, training=False), target)
                for row, ours in enumerate(logits.numpy(), start):
                    expected = theirs[f"logits_{row}"]
                    largest = max(largest, float(np.abs(ours[: len(expected)] - expected).max()))

    equal_ids = sum(
        [[*model.lead_ids, *source, special.end], [*target, special.end]] == list(expected)
        for source, target, *expected in zip(
            source_ids.to_list(),
            target_ids.to_list(),
            texts["source_ids"],
            texts["target_ids"],
            strict=True,
        )
    )
    pairs = zip(generator.generate(sources, 1), texts["outputs"], strict=True)
    unequal = [(ours, other) for ours, other in pairs if ours.split() != other.split()]
    for ours, other in unequal:
        print(f"{name}\n  ours:   {ours}\n  theirs: {other}")
    count = len(sources)
    cells = [f"{equal_ids}/{count}", f"{largest:.1e}", f"{count - len(unequal)}/{count}"]
    agreed = equal_ids == count and largest <= _TOLERANCE and not unequal
    return [name, *cells, texts["version"]], agreed


def main(_: list[str]) -> None:
    options = flags.FLAGS
    sides = [read_lines(Path(path))[: options.lines] for path in (options.sources, options.targets)]
    import_tensorflow()
    rows, agreed = zip(*(measure(name, *sides) for name in options.models), strict=True)
    header = ["model", "equal ids", "largest logit gap", "equal greedy text", "transformers"]
    print(Table(header, list(rows)).markdown())
    sys.exit(not all(agreed))


if __name__ == "__main__":
    flags.DEFINE_string("python", None, "An interpreter that has transformers.", required=True)
    flags.DEFINE_string("sources", None, "A file of English lines.", required=True)
    flags.DEFINE_string("targets", None, "A file of their translations.", required=True)
    flags.DEFINE_integer("lines", 200, "How many to use.")
    flags.DEFINE_list("models", _MODELS, "Models on the Hugging Face Hub.")
    app.run(main)
