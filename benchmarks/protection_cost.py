"""What protecting spans adds to reading and encoding a plain corpus, in CPU time.

python benchmarks/protection_cost.py
"""

import tempfile
import time
from pathlib import Path

from absl import app, flags
from corpus_scale import TRANSLATION, write_corpus

from tf_debleu.corpora import load_parallel
from tf_debleu.data.encoding import encode_lines
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.task import spread
from tf_debleu.tasks.translation.corpus_stats import with_pair_stats
from tf_debleu.tasks.translation.masking import masked_pairs
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import learn_pieces

SIZE = flags.DEFINE_integer("size", 450_000, "Pairs in the corpus.")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch), TRANSLATION, SIZE.value)
        times = [time.process_time()]
        train = load_parallel(scratch, "de", "en").train
    times.append(time.process_time())
    config = with_pair_stats(RunConfig(settings=TranslationSettings()), *train, None)
    times.append(time.process_time())
    pairs = masked_pairs(*train, config)
    times.append(time.process_time())
    for lines in pairs:
        pieces = learn_pieces(spread(lines, 2000), 4000, subwords=True)
        encode_lines(PieceTokenizer(pieces), lines)
    times.append(time.process_time())
    steps = ("reading", "statistics, on a sample", "finding spans", "encoding")
    for step, start, end in zip(steps, times, times[1:], strict=False):
        print(f"{step}: {end - start:.1f} s")


if __name__ == "__main__":
    app.run(main)
