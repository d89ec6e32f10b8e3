"""Scores a run on any data, or any system's output files, beside copying the source.

tf-debleu evaluate --run_dir=RUN --data=PATH
tf-debleu evaluate --outputs=FILE --references=FILE,FILE [--sources=FILE]
"""

import json
from pathlib import Path

from absl.flags import FlagValues

from tf_debleu.commands.running import Command, Flag, show, warn
from tf_debleu.config.settings import BLEU_TOKENIZERS
from tf_debleu.errors import InputError

_RUN_FLAGS = [
    Flag("run_dir", str, "A finished run."),
    Flag("data", str, "The data to score it on. Default: its own."),
    Flag("split", ["test", "dev", "train"], "Default: the first that it has."),
    Flag("source", str, "The data's source language. Default: the run's."),
    Flag("target", str, "The data's target language. Default: the run's."),
    Flag("text_column", str, "A table's column of sentences, for a style run."),
    Flag("label_column", str, "A table's column of styles, for a style run."),
    Flag("beam_size", int, "1 is greedy. Default: the run's."),
]
_FILE_FLAGS = [
    Flag("outputs", str, "A file of any system's outputs, in place of a run."),
    Flag("references", list, "Files of references, between commas, line for line with --outputs."),
    Flag("sources", str, "The file of their sources. Lines that share one share their references."),
]
_SHARED_FLAGS = [
    Flag("metrics", list, "Scores besides bleu and chrf, between commas: ter, rouge, sari, gleu."),
    Flag("encoding", str, "The files' text encoding, when the guess is wrong."),
    Flag(
        "bleu_tokenize",
        BLEU_TOKENIZERS,
        "sacrebleu's tokenizer. Default: the run's; for files, chosen by their script.",
    ),
    Flag("json", bool, "Print one JSON object in place of the table.", False),
]


def main(options: FlagValues) -> None:
    run_flags, file_flags = (
        {flag.name: value for flag in group if (value := options[flag.name].value) is not None}
        for group in (_RUN_FLAGS, _FILE_FLAGS)
    )
    if run_flags and file_flags:
        raise InputError(
            f"--{next(iter(run_flags))} scores a run, and --{next(iter(file_flags))} scores files. "
            "Leave one out."
        )
    if not options.run_dir and not (options.outputs and options.references):
        raise InputError(
            "There is nothing to score. Give --run_dir, or --outputs and --references."
        )
    # Here, to keep --help quick.
    from tf_debleu.api import scoring, stored_run
    from tf_debleu.reports.scores import evaluation_table

    shared = {name: options[name].value for name in ("metrics", "encoding", "bleu_tokenize")}
    if options.run_dir:
        run = stored_run.StoredRun(str(run_flags.pop("run_dir")))
        data, split = run_flags.pop("data", None), run_flags.pop("split", None)
        scored = run.evaluate(data, split, run_flags | shared, warn)
    else:
        names = ",".join(options.references).split(",")
        outputs, *references = (Path(p).expanduser() for p in [options.outputs, *names])
        sources = Path(options.sources).expanduser() if options.sources else None
        scored = scoring.score_files(outputs, references, sources, notify=warn, **shared)
    if options.json:
        show(json.dumps(scored.scores | {"signatures": scored.signatures}, indent=2))
    else:
        show(evaluation_table(*scored))


COMMAND = Command(__doc__, _RUN_FLAGS + _FILE_FLAGS + _SHARED_FLAGS, main)
