"""Translates or rewrites raw lines with a trained run: one line out for each line in.

echo "the food was terrible ." | tf-debleu generate --run_dir=RUN --style=positive
"""

import sys
from pathlib import Path

from absl import flags

from tf_debleu.api.stored_run import MAX_BEAM, StoredRun
from tf_debleu.commands.running import Command
from tf_debleu.corpora import read_lines
from tf_debleu.errors import InputError
from tf_debleu.run_folder import write_lines


def define_flags() -> None:
    flags.DEFINE_string("run_dir", None, "A finished run.")
    flags.DEFINE_string("style", None, "The style to write, for a style transfer run.")
    flags.DEFINE_float(
        "strength",
        None,
        "How hard to push for --style: less keeps more of the source. 1 is as trained.",
    )
    flags.DEFINE_integer(
        "sample", None, "Write this many new sentences, reading none. Needs --attention=none.", 1
    )
    flags.DEFINE_integer("seed", 0, "Seed of --sample.", 0, 2**31 - 1)
    flags.DEFINE_string("input", None, "A file of lines. Default: standard input.")
    flags.DEFINE_string("output", None, "A new file to write. Default: standard output.")
    flags.DEFINE_bool("overwrite", False, "Replace --output if it exists.")
    flags.DEFINE_string("encoding", None, "The input's text encoding, when the guess is wrong.")
    flags.DEFINE_integer("beam_size", None, "1 is greedy. Default: the run's.", 1, MAX_BEAM)
    flags.DEFINE_integer(
        "n_best",
        None,
        "Write this many outputs for each line, as: line number, score and text, between tabs.",
        1,
        MAX_BEAM,
    )
    flags.DEFINE_bool(
        "scores",
        False,
        "Put style, fluency, content and confidence before each output, between tabs. Needs a run "
        "of --preset=fluent.",
    )
    flags.DEFINE_float(
        "min_confidence", None, "Write the source in place of a rewrite with less confidence."
    )


def main(_: list[str]) -> None:
    options = flags.FLAGS
    if not options.run_dir:
        raise InputError("There is no --run_dir. Give the folder that a training command made.")
    run = StoredRun(options.run_dir)
    search = run.search(options.beam_size, options.style, options.strength, options.n_best or 1)
    if options.sample:
        run.check_sampling(search)
        if options.input or options.n_best:
            raise InputError("--sample reads no lines. Leave out --input and --n_best.")
    scored = options.scores or options.min_confidence is not None
    if scored:
        run.check_scoring(options.min_confidence or 0.0)
        if options.n_best:
            raise InputError("--scores and --min_confidence are of one output. Leave out --n_best.")
    # Resolved, so that a link is written through and not replaced.
    output = Path(options.output).expanduser().resolve() if options.output else None
    if output and output.exists() and not output.is_file():
        raise InputError(f"--output={options.output} is not a plain file. Name a new file.")
    if output and output.exists() and not options.overwrite:
        raise InputError(f"--output={options.output} exists. Name a new file, or add --overwrite.")
    source = Path(options.input).expanduser() if options.input else None
    lines = [] if options.sample else read_lines(source, options.encoding)

    beam_size, label, strength = search
    if options.sample:
        written = run.generator.sample(options.sample, (label, strength), beam_size, options.seed)
    elif scored:
        written = [
            "".join(f"{value:.3f}\t" for value in measures if options.scores) + text
            for text, *measures in run.rewrite(lines, search, options.min_confidence or 0.0)
        ]
    elif options.n_best:
        written = [
            f"{number}\t{score:.4f}\t{text}"
            for number, found in enumerate(run.n_best(lines, search), 1)
            for text, score in found[: options.n_best]
        ]
    else:
        written = [found[0].text for found in run.n_best(lines, search)]
    if output:
        write_lines(output, written)
    else:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in written)


COMMAND = Command(__doc__, define_flags, main)
