"""Write a run's pretrained model as a folder that transformers and CTranslate2 read.

Usage: tf-debleu export --run_dir=RUN --format=huggingface --output=FOLDER

The folder gets safetensors, the config, the tokenizer, the search settings and a
model card. A SavedModel needs no command: it is in RUN/export.
"""

from absl.flags import FlagValues

from tf_debleu.api.exporting import FORMATS, export
from tf_debleu.api.stored_run import StoredRun
from tf_debleu.commands.running import Command, Flag, show
from tf_debleu.errors import InputError

_FLAGS = [
    Flag("run_dir", str, "A finished translation run of a pretrained model."),
    Flag("format", FORMATS, "What to write.", FORMATS[0]),
    Flag("output", str, "The folder to write."),
    Flag("overwrite", bool, "Write into a folder that is not empty.", False),
]


def main(options: FlagValues) -> None:
    if not options.run_dir or not options.output:
        raise InputError("Give the run as --run_dir, and the folder to write as --output.")
    notes = export(StoredRun(options.run_dir), options.output, options.format, options.overwrite)
    show(f"Wrote {options.output}. Its README.md shows how to use it. Outside tf-debleu:")
    show("\n".join(f"- {note}" for note in notes))


COMMAND = Command(__doc__, _FLAGS, main)
