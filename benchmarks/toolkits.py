"""Training and decoding speed against JoeyNMT, OpenNMT-tf and CTranslate2. Linux only.

    python benchmarks/toolkits.py --data=multi30k --bleu=15

Each peer is installed into an environment of its own. All get the same sizes, vocabulary, batches,
learning rates and cores, and take turns of 200 steps until each reaches the same dev BLEU.
"""

import contextlib
import itertools
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from _contenders import Contender, Turn, install, seconds_to_bleu
from _shared_job import Split, prepare
from absl import app, flags

from tf_debleu.api.environment import import_tensorflow

DATA = flags.DEFINE_string("data", "multi30k", "A corpus with German and English.")
FOLDER = flags.DEFINE_string("folder", "runs/toolkits", "For the environments and the logs.")
MODELS = flags.DEFINE_multi_enum("model", None, ["lstm", "transformer"], "Left out: both.")
BLEU = flags.DEFINE_float("bleu", 25, "The greedy dev BLEU to train to.", lower_bound=0.001)
TURN = flags.DEFINE_integer("turn", 200, "Steps in a turn.", lower_bound=1)

OURS = "tf-debleu"
PEERS = {
    "JoeyNMT": ["joeynmt==2.3.0", "torch==2.13.0", "importlib-metadata"],
    "OpenNMT-tf": ["OpenNMT-tf[tensorflow]==2.32.0", "ctranslate2==3.24.0"],
}
TRAINERS = {OURS: "train_ours", "JoeyNMT": "train_joeynmt", "OpenNMT-tf": "train_opennmt"}
FEWEST_TURNS, DECODE_ROUNDS = 3, 3


def python_of(toolkit: str) -> Path | str:
    if toolkit == OURS:
        return sys.executable
    return install(Path(FOLDER.value, "environments", toolkit), PEERS[toolkit])


def matmul_flops() -> float:
    """The best rate of a large float32 product, in TensorFlow or NumPy."""
    import tensorflow as tf

    matrix, times = np.ones((2048, 2048), np.float32), []
    for operand in [tf.constant(matrix)] * 5 + [matrix] * 5:
        start = time.perf_counter()
        operand @ operand
        times.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(times)


def training_cells(turns: list[Turn], timed: slice, tokens: np.ndarray) -> list[str]:
    seconds = np.array([turn.seconds for turn in turns[timed]])
    rates = tokens[timed] / seconds
    return [
        f"{tokens[timed].sum() / seconds.sum():.0f} ({min(rates):.0f} to {max(rates):.0f})",
        f"{seconds_to_bleu(turns, BLEU.value):.0f}",
        f"{turns[-1].peak_mb:.0f} ({turns[0].loaded_mb:.0f})",
    ]


def race(model: str, running: contextlib.ExitStack) -> Iterator[str]:
    """The lines that report on one model."""
    folder = Path(FOLDER.value, model)
    dev, test, work = prepare(DATA.value, model, TURN.value, folder)

    def start(toolkit: str, script: str) -> Contender:
        contender = Contender(python_of(toolkit), script, folder)
        return running.enter_context(contextlib.closing(contender))

    def translate(name: str, split: Split, beam: int) -> tuple[float, float]:
        rows = split.sources if name == OURS else split.pieces
        return contenders[name].translate(rows, split.references, beam)

    contenders: dict[str, Contender] = {}
    turns: dict[str, list[Turn]] = {name: [] for name in TRAINERS}
    limits = []
    for index, name in itertools.product(range(len(work)), TRAINERS):
        if index >= FEWEST_TURNS and turns[name][-1].bleu >= BLEU.value:
            continue
        if not index:
            contenders[name] = start(name, TRAINERS[name])
        reply = contenders[name].ask("train") if index else contenders[name].first_reply
        turns[name].append(Turn(**reply, bleu=translate(name, dev, beam=1)[1]))
        print(model, name, f"step {(index + 1) * TURN.value}", turns[name][-1], flush=True)
        if name == OURS:
            limits.append(matmul_flops())

    for contender in contenders.values():
        contender.ask("export")
    contenders[OURS] = start(OURS, "serve_ours")
    if model == "transformer":  # CTranslate2 has no recurrent models.
        contenders["CTranslate2"] = start("OpenNMT-tf", "serve_ctranslate2")
    _, *rounds = (
        {name: translate(name, test, beam=5) for name in contenders}
        for _ in range(1 + DECODE_ROUNDS)
    )

    # The first turn traces, and by the last ones some have finished.
    timed = slice(1, min(map(len, turns.values())))
    yield (
        f"\n| {model} | target tokens/s (by turn) | seconds to BLEU {BLEU.value:g} "
        "| peak MB (before training) | beam 5, sentences/s | their BLEU |"
    )
    yield "|---" * 6 + "|"
    for name in contenders:
        cells = training_cells(turns[name], timed, work[:, 0]) if name in turns else [""] * 3
        speed = len(test.sources) / statistics.median(result[name][0] for result in rounds)
        yield f"| {name} | {' | '.join(cells)} | {speed:.0f} | {rounds[0][name][1]:.1f} |"
    useful = work[timed, 1].sum() / sum(turn.seconds for turn in turns[OURS][timed])
    limit = statistics.median(limits)
    yield f"\n{OURS} reaches {useful / limit:.0%} of {limit / 1e9:.0f} GFLOP/s."


def main(_: list[str]) -> None:
    import_tensorflow()  # It turns oneDNN on, and OpenNMT-tf inherits that too.
    for toolkit in PEERS:
        python_of(toolkit)
    for model in MODELS.value or ["lstm", "transformer"]:
        with contextlib.ExitStack() as running:
            print(*race(model, running), sep="\n", flush=True)


if __name__ == "__main__":
    app.run(main)
