"""Scores a run on any data, or any system's output files, beside copying the source.

tf-debleu evaluate --run_dir=RUN --data=PATH
tf-debleu evaluate --outputs=FILE --references=FILE,FILE [--sources=FILE]
"""

import json
import sys
from pathlib import Path

from absl import flags

from tf_debleu.commands.running import Command
from tf_debleu.config.settings import BLEU_TOKENIZERS
from tf_debleu.errors import InputError

_OF_RUNS = ("data", "split", "source", "target", "text_column", "label_column", "beam_size")
_OF_FILES = ("outputs", "references", "sources")


def define_flags() -> None:
    flags.DEFINE_string("run_dir", None, "A finished run.")
    flags.DEFINE_string("data", None, "The data to score it on. Default: its own.")
    flags.DEFINE_enum("split", None, ["test", "dev", "train"], "Default: the first that it has.")
    flags.DEFINE_string("source", None, "The data's source language. Default: the run's.")
    flags.DEFINE_string("target", None, "The data's target language. Default: the run's.")
    flags.DEFINE_string("text_column", None, "A table's column of sentences, for a style run.")
    flags.DEFINE_string("label_column", None, "A table's column of styles, for a style run.")
    flags.DEFINE_integer("beam_size", None, "1 is greedy. Default: the run's.")
    flags.DEFINE_string("outputs", None, "A file of any system's outputs, in place of a run.")
    flags.DEFINE_multi_string(
        "references", None, "Files of references, between commas, line for line with --outputs."
    )
    flags.DEFINE_string(
        "sources", None, "The file of their sources. Lines that share one share their references."
    )
    flags.DEFINE_string("encoding", None, "The files' text encoding, when the guess is wrong.")
    flags.DEFINE_enum(
        "bleu_tokenize",
        None,
        BLEU_TOKENIZERS,
        "sacrebleu's tokenizer. Default: the run's; for files, chosen by their script.",
    )
    flags.DEFINE_bool("json", False, "Print one JSON object in place of the table.")


def main(_: list[str]) -> None:
    options = flags.FLAGS
    of_run, of_files = (
        {name: options[name].value for name in names if options[name].value is not None}
        for names in (("run_dir", *_OF_RUNS), _OF_FILES)
    )
    if of_run and of_files:
        raise InputError(
            f"--{next(iter(of_run))} scores a run, and --{next(iter(of_files))} scores files. "
            "Leave one out."
        )
    if not options.run_dir and not (options.outputs and options.references):
        raise InputError(
            "There is nothing to score. Give --run_dir, or --outputs and --references."
        )
    # Here, to keep --help quick.
    from tf_debleu.api import scoring, stored_run
    from tf_debleu.reports.scores import evaluation_table

    def notify(message: str) -> None:
        print(message, file=sys.stderr)

    shared = {"encoding": options.encoding, "bleu_tokenize": options.bleu_tokenize}
    if options.run_dir:
        run = stored_run.StoredRun(str(of_run.pop("run_dir")))
        data, split = of_run.pop("data", None), of_run.pop("split", None)
        scored = run.evaluate(data, split, of_run | shared, notify)
    else:
        names = ",".join(options.references).split(",")
        outputs, *references = (Path(p).expanduser() for p in [options.outputs, *names])
        sources = Path(options.sources).expanduser() if options.sources else None
        scored = scoring.score_files(outputs, references, sources, notify=notify, **shared)
    if options.json:
        print(json.dumps(scored.scores | {"signatures": scored.signatures}, indent=2))
    else:
        print(evaluation_table(*scored))


COMMAND = Command(__doc__, define_flags, main)
