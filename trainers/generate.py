"""Translates or rewrites raw lines with a trained run: one line out for each line in.

echo "the food was terrible ." | python -m trainers.generate --run_dir=RUN --style=positive
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags

from tf_debleu.corpora import read_lines
from tf_debleu.corpora.folders import safe_name
from tf_debleu.errors import InputError
from tf_debleu.run_folder import RunFolder, write_lines
from trainers import _command

_MAX_BEAM = 100


def define_flags() -> None:
    flags.DEFINE_string("run_dir", None, "A finished run.")
    flags.DEFINE_string("style", None, "The style to write, for a style transfer run.")
    flags.DEFINE_string("input", None, "A file of lines. Default: standard input.")
    flags.DEFINE_string("output", None, "A new file to write. Default: standard output.")
    flags.DEFINE_bool("overwrite", False, "Replace --output if it exists.")
    flags.DEFINE_string("encoding", None, "The input's text encoding, when the guess is wrong.")
    flags.DEFINE_integer("beam_size", None, "1 is greedy. Default: the run's.", 1, _MAX_BEAM)
    flags.DEFINE_integer(
        "n_best",
        None,
        "Write this many outputs for each line, as: line number, score and text, between tabs.",
        1,
        _MAX_BEAM,
    )


def main(_: list[str]) -> None:
    options = flags.FLAGS
    if not options.run_dir:
        raise InputError("There is no --run_dir. Give the folder that a training command made.")
    run = RunFolder(Path(options.run_dir).expanduser())
    run.results()
    config = run.config()
    label = _label(config, options.style)
    beam_size = options.beam_size or max(config["settings"]["beam_size"], options.n_best or 1)
    if (options.n_best or 1) > beam_size:
        raise InputError(f"--n_best={options.n_best} needs a --beam_size of at least that.")
    # Resolved, so that a link is written through and not replaced.
    output = Path(options.output).expanduser().resolve() if options.output else None
    if output and output.exists() and not output.is_file():
        raise InputError(f"--output={options.output} is not a plain file. Name a new file.")
    if output and output.exists() and not options.overwrite:
        raise InputError(f"--output={options.output} exists. Name a new file, or add --overwrite.")
    lines = read_lines(
        Path(options.input).expanduser() if options.input else None, options.encoding
    )

    _command.import_tensorflow()
    from tf_debleu.inference.loading import load_generator

    results = load_generator(run).n_best(lines, beam_size, label)
    if options.n_best:
        written = [
            f"{number}\t{score:.4f}\t{text}"
            for number, candidates in enumerate(results, start=1)
            for text, score in candidates[: options.n_best]
        ]
    else:
        written = [candidates[0].text for candidates in results]
    if output:
        write_lines(output, written)
    else:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in written)


def _label(config: Mapping[str, Any], style: str | None) -> int:
    labels = config.get("style_labels")
    if labels is None:
        if style is not None:
            raise InputError("This run translates, and has no styles. Leave out --style.")
        return 0
    if style is None or safe_name(style) not in labels:
        cause = (
            "There is no --style" if style is None else f"--style={style} is unknown to this run"
        )
        raise InputError(f"{cause}. Give one of: {', '.join(labels)}.")
    return labels[safe_name(style)]


if __name__ == "__main__":
    define_flags()
    _command.run(main)
