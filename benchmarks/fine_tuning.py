"""Fine-tuning and decoding t5-small, against `transformers` and CTranslate2. Linux only.

    python benchmarks/fine_tuning.py --data=multi30k

The contenders take turns on the same cores, English to German. The peers are installed into an
environment of their own.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from _contenders import Contender, Turn, install, seconds_to_bleu
from _runs import new_task
from absl import app, flags

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.corpora import Pairs, ParallelCorpus, load_parallel
from tf_debleu.reports.tables import Table
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.translation.settings import TranslationSettings

DATA = flags.DEFINE_string("data", "multi30k", "A corpus with English and German.")
FOLDER = flags.DEFINE_string("folder", "runs/fine_tuning", "For the environment and the logs.")
PARTS = flags.DEFINE_multi_enum("part", None, ["steps", "bleu", "decoding"], "Left out: all.")
BLEU = flags.DEFINE_float("bleu", 25, "The greedy dev BLEU to train to.", lower_bound=0.001)

MODEL, PREFIX = "hf://google-t5/t5-small", "translate English to German:"
PEERS = ["torch==2.13.0", "transformers==5.27.1", "accelerate==1.16.0", "ctranslate2==4.9.5"]
STEPS_TURN, TIMED_TURNS, BLEU_TURN, MOST_STEPS, SCHEDULE_STEPS = 5, 3, 20, 400, 1500
DEV_SIZE, DECODED, DECODE_ROUNDS = 192, 128, 2


class Race(contextlib.ExitStack):
    """It stops the contenders that it started."""

    def __init__(self, settings: TranslationSettings, corpus: ParallelCorpus, batches: Any) -> None:
        super().__init__()
        self.settings, self.corpus, self.batches = settings, corpus, batches
        self._numbers = itertools.count()

    def start(self, script: str, own_batches: bool = False, **changes: Any) -> Contender:
        """It has the untouched model, and waits for its first turn."""
        folder = Path(FOLDER.value, f"{script}_{next(self._numbers)}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        job = {"settings": dataclasses.asdict(self.settings) | changes, "own_batches": own_batches}
        job["threads"] = len(os.sched_getaffinity(0))
        (folder / "job.json").write_text(json.dumps(job))
        (folder / "pairs.json").write_text(json.dumps([*map(list, self.corpus.train)]))
        (folder / "batches.jsonl").write_text("\n".join(map(json.dumps, self.batches)))
        python: Path | str = sys.executable
        if script != "train_ours":
            python = install(Path(FOLDER.value, "environment"), PEERS)
        return self.enter_context(contextlib.closing(Contender(python, script, folder)))


def first_batches(settings: TranslationSettings, corpus: ParallelCorpus, files: ModelFiles) -> Any:
    """The ids of tf-debleu's first steps, with the prefix."""
    import tensorflow as tf

    from tf_debleu.data.batching import Batches
    from tf_debleu.models.building import build_model
    from tf_debleu.models.text_model import Assets
    from tf_debleu.tasks.translation.task import Translation

    task = new_task(Translation, settings, corpus)
    model = build_model(task.config, Assets({}, files))
    examples = task.examples(model)
    batches = Batches(examples, settings.batch_tokens, settings.max_length, settings.seed)
    return [
        [[model.lead_ids + row for row in batch.source_ids.tolist()], batch.target_ids.tolist()]
        for batch in batches.dataset(0, tf.distribute.InputContext())
        .take(STEPS_TURN * (1 + TIMED_TURNS))
        .as_numpy_iterator()
    ]


def sample(pairs: Pairs, size: int) -> Sequence[Sequence[str]]:
    """Evenly spaced sources and their references, sorted by length."""
    rows = [*zip(*pairs, strict=True)][:: len(pairs.sources) // size][:size]
    return [*zip(*sorted(rows, key=lambda row: len(row[0])), strict=True)]


def steps(race: Race) -> Iterator[list[str]]:
    yield ["the same batches", "sentences/s (by turn)", "peak MB"]
    contenders = {
        f"{name}, frozen: {freeze}": race.start(
            script, freeze=freeze, pretrain_eval_every=STEPS_TURN
        )
        for name, script in [("tf-debleu", "train_ours"), ("transformers", "train_transformers")]
        for freeze in ("embeddings", "none")
    }
    _, *turns = (
        {name: contender.ask("train") for name, contender in contenders.items()}
        for _ in range(1 + TIMED_TURNS)
    )
    rows = [len(sources) for sources, _ in race.batches[STEPS_TURN:]]
    counts = [sum(rows[at : at + STEPS_TURN]) for at in range(0, len(rows), STEPS_TURN)]
    for name in contenders:
        seconds = [turn[name]["seconds"] for turn in turns]
        each = ", ".join(f"{n / s:.1f}" for n, s in zip(counts, seconds, strict=True))
        yield [
            name,
            f"{sum(rows) / sum(seconds):.2f} ({each})",
            f"{turns[-1][name]['peak_mb']:.0f}",
        ]


def bleu(race: Race) -> Iterator[list[str]]:
    yield ["each its own batches", f"seconds to BLEU {BLEU.value:g}", "seconds: BLEU, by turn"]
    dev = sample(race.corpus.dev, DEV_SIZE)
    contenders = {
        "tf-debleu": race.start("train_ours"),
        "transformers": race.start("train_transformers", own_batches=True, freeze="none"),
    }
    untouched = contenders["tf-debleu"].translate(*dev, beam=1)[1]
    turns: dict[str, list[Turn]] = {name: [] for name in contenders}
    for _, name in itertools.product(range(MOST_STEPS // BLEU_TURN), contenders):
        if not turns[name] or turns[name][-1].bleu < BLEU.value:
            reply = contenders[name].ask("train")
            turns[name].append(Turn(**reply, bleu=contenders[name].translate(*dev, beam=1)[1]))
            print(name, turns[name][-1], flush=True)
    for name, own in turns.items():
        times = itertools.accumulate(turn.seconds for turn in own)
        curve = ", ".join(f"{s:.0f}: {turn.bleu:.1f}" for s, turn in zip(times, own, strict=True))
        yield [name, f"{seconds_to_bleu(own, BLEU.value, untouched):.0f}", curve]


def decoding(race: Race) -> Iterator[list[str]]:
    yield ["the untouched model, beam 5", "sentences/s (by round)", "BLEU"]
    test = sample(race.corpus.test, DECODED)
    contenders = {
        "tf-debleu": race.start("train_ours"),
        "transformers": race.start("train_transformers"),
        "CTranslate2": race.start("serve_ctranslate2_t5"),
    }
    for contender in contenders.values():  # Ours traces.
        contender.translate(*(side[:2] for side in test), beam=5)
    rounds = [
        {name: contender.translate(*test, beam=5) for name, contender in contenders.items()}
        for _ in range(DECODE_ROUNDS)
    ]
    for name in contenders:
        seconds = [results[name][0] for results in rounds]
        each = ", ".join(f"{DECODED / s:.1f}" for s in seconds)
        speed = f"{DECODED * len(seconds) / sum(seconds):.2f} ({each})"
        yield [name, speed, f"{rounds[0][name][1]:.1f}"]


def main(_: list[str]) -> None:
    import_tensorflow()
    files = ModelFiles.find(MODEL)
    given = {"data": DATA.value, "source": "en", "target": "de", "objective": "ce"}
    # The peers need these as numbers, where a default run would choose them on dev.
    given |= {"pretrain_steps": SCHEDULE_STEPS, "length_penalty": 1.0}
    settings = TranslationSettings.resolve(files.architecture, model=MODEL, prefix=PREFIX, **given)
    settings = dataclasses.replace(settings, pretrain_eval_every=BLEU_TURN)
    corpus = load_parallel(DATA.value, "en", "de")
    batches = first_batches(settings, corpus, files)
    for part in (steps, bleu, decoding):
        if not PARTS.value or part.__name__ in PARTS.value:
            with Race(settings, corpus, batches) as race:
                header, *rows = part(race)
            print(f"\n{Table(header, rows).markdown()}", flush=True)


if __name__ == "__main__":
    app.run(main)
