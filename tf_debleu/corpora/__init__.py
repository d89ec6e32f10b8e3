"""Everything between `--data` and clean lists of strings. `docs/data.md` is the manual."""

from tf_debleu.corpora.files import read_lines
from tf_debleu.corpora.labelled import LabelledCorpus, load_labelled
from tf_debleu.corpora.parallel import Pairs, ParallelCorpus, load_parallel

__all__ = [
    "LabelledCorpus",
    "Pairs",
    "ParallelCorpus",
    "load_labelled",
    "load_parallel",
    "read_lines",
]
