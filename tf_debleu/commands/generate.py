"""Translates or rewrites raw lines with a trained run: one line out for each line in.

echo "the food was terrible ." | tf-debleu generate --run_dir=RUN --style=positive
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from absl.flags import FlagValues

from tf_debleu.api.stored_run import MAX_BEAM, Search, StoredRun
from tf_debleu.commands.running import STDOUT, Command, Flag, warn_if_given
from tf_debleu.commands.streaming import batches_of_lines
from tf_debleu.errors import InputError
from tf_debleu.runs.files import naming_full_disk, replacing

# Tabs and line breaks, which would split a field of tab-separated output.
_SEPARATOR = re.compile(r"[\t-\r\x1c-\x1e\x85\u2028\u2029]")
_FLAGS = [
    Flag("run_dir", str, "A finished run."),
    Flag("style", str, "The style to write, for a style transfer run."),
    Flag("strength", float, "How far to go towards --style. 1 is as trained; less changes less."),
    Flag("sample", int, "Write this many new sentences. Needs --attention=none.", bounds=(1,)),
    Flag("seed", int, "Seed of --sample.", 0, bounds=(0, 2**31 - 1)),
    Flag("input", str, "A file of lines. Default: standard input."),
    Flag("output", str, "A new file to write. Default: standard output."),
    Flag("overwrite", bool, "Replace --output if it exists.", False),
    Flag("encoding", str, "The input's text encoding, when the guess is wrong."),
    Flag("beam_size", int, "1 is greedy. Default: the run's.", bounds=(1, MAX_BEAM)),
    Flag(
        "n_best",
        int,
        "Write this many outputs for each line, as: line number, score and text, between tabs.",
        bounds=(1, MAX_BEAM),
    ),
    Flag(
        "scores",
        bool,
        "Put style, fluency, content and confidence before each output, between tabs. Needs a run "
        "of --preset=fluent.",
        False,
    ),
    Flag("min_confidence", float, "Write the source in place of a rewrite with less confidence."),
]


def main(options: FlagValues) -> None:
    if not options.run_dir:
        raise InputError("There is no --run_dir. Give the folder that a training command made.")
    run = StoredRun(options.run_dir)
    search = run.search(options.beam_size, options.style, options.strength, options.n_best or 1)
    if options.sample:
        run.check_sampling(search)
        if options.input or options.n_best:
            raise InputError("--sample reads no lines. Leave out --input and --n_best.")
        warn_if_given(options, "encoding", "With --sample")
    else:
        warn_if_given(options, "seed", "Without --sample")
    if not options.output:
        warn_if_given(options, "overwrite", "Without --output")
    scored = options.scores or options.min_confidence is not None
    if scored:
        run.check_scoring(options.min_confidence or 0.0)
        if options.n_best:
            raise InputError("--scores and --min_confidence are of one output. Leave out --n_best.")
    with _output(options.output, options.overwrite) as output:
        for rows in _rows(options, run, search, scored):
            output.writelines(f"{row}\n".encode() for row in rows)
            output.flush()


def _rows(options: FlagValues, run: StoredRun, search: Search, scored: bool) -> Iterator[list[str]]:
    """The rows to write, for each batch of lines."""
    if options.sample:
        yield run.sample(options.sample, search, options.seed)
        return
    source = Path(options.input).expanduser() if options.input else None
    first_line_number = 1
    for lines in batches_of_lines(source, options.encoding):
        if scored:
            yield [
                _row(*(f"{value:.3f}" for value in measures), text) if options.scores else text
                for text, *measures in run.rewrite(lines, search, options.min_confidence or 0.0)
            ]
        elif options.n_best:
            yield [
                _row(str(number), f"{score:.4f}", text)
                for number, found in enumerate(run.n_best(lines, search), first_line_number)
                for text, score in found[: options.n_best]
            ]
        else:
            yield [found[0].text for found in run.n_best(lines, search)]
        first_line_number += len(lines)


def _row(*fields: str) -> str:
    return "\t".join(_SEPARATOR.sub(" ", field) for field in fields)


@contextlib.contextmanager
def _output(name: str | None, overwrite: bool) -> Iterator[IO[bytes]]:
    """Opened before any line is decoded, so that no work is lost to a path that is wrong."""
    if not name:
        with naming_full_disk(STDOUT):
            yield sys.stdout.buffer
        return
    # Resolved, so that a link is written through and not replaced.
    path = Path(os.path.realpath(Path(name).expanduser()))
    if os.path.lexists(path):
        if not path.is_file():
            raise InputError(f"--output={name} is not a plain file. Name a new file.")
        if not overwrite:
            raise InputError(f"--output={name} exists. Name a new file, or add --overwrite.")
        if not os.access(path, os.W_OK):
            raise InputError(f"--output={name} is read-only. Name another file.")
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(replacing(path, overwrite=overwrite))
        except OSError as error:
            raise InputError(
                f"--output={name} cannot be written ({error.strerror}). Name a file in a folder "
                "that you may write in."
            ) from error
        yield file


COMMAND = Command(__doc__, _FLAGS, main)
