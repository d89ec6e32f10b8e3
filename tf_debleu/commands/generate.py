"""Translates or rewrites raw lines with a trained run: one line out for each line in.

echo "the food was terrible ." | tf-debleu generate --run_dir=RUN --style=positive
tf-debleu generate --run_dir=RUN --input=de.po --output=filled.po
"""

import collections
import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from absl.flags import FlagValues

from tf_debleu.api.stored_run import MAX_BEAM, Search, StoredRun
from tf_debleu.commands.running import STDOUT, Command, Flag, warn, warn_if_given
from tf_debleu.commands.streaming import batches_of_lines, fenced_lines
from tf_debleu.corpora.filling import FileToFill, file_to_fill, fill
from tf_debleu.corpora.line_files import without_markup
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
    Flag(
        "input",
        str,
        "A file of lines, or a gettext or XLIFF file to fill. Default: standard input.",
    ),
    Flag("output", str, "A new file to write. Default: standard output."),
    Flag("overwrite", bool, "Replace --output if it exists.", False),
    Flag("encoding", str, "The input's text encoding, when the guess is wrong."),
    Flag("beam_size", int, "1 is greedy. Default: the run's.", bounds=(1, MAX_BEAM)),
    Flag("length_penalty", float, "Beam search's liking for long outputs. Default: the run's."),
    Flag(
        "split_sentences",
        bool,
        "Decode each sentence of a line alone. Default: as the training pairs showed.",
    ),
    Flag(
        "checks",
        bool,
        "Put before each output, with a tab, the reasons for which the checks mark it.",
        False,
    ),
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
    search = run.search(
        options.beam_size,
        options.style,
        options.strength,
        options.n_best or 1,
        length_penalty=options.length_penalty,
        split_sentences=options.split_sentences,
    )
    if options.sample:
        run.check_sampling(search)
        if options.input or options.n_best:
            raise InputError("--sample reads no lines. Leave out --input and --n_best.")
        for name in ("encoding", "split_sentences", "checks"):
            warn_if_given(options, name, "With --sample")
    else:
        warn_if_given(options, "seed", "Without --sample")
    if not options.output:
        warn_if_given(options, "overwrite", "Without --output")
    scored = options.scores or options.min_confidence is not None
    if scored:
        run.check_scoring(options.min_confidence or 0.0)
        if options.n_best:
            raise InputError("--scores and --min_confidence are of one output. Leave out --n_best.")
    source = Path(options.input).expanduser() if options.input else None
    file = file_to_fill(source, options.encoding)
    if file and (options.n_best or scored):
        raise InputError(
            f"An entry of {source} holds one text. Leave out --n_best, --scores and "
            "--min_confidence."
        )
    with _output(options.output, options.overwrite) as output:
        if file:
            output.write(_filled(file, run, search, options.checks))
            output.flush()
            return
        for rows in _rows(options, source, run, search, scored):
            output.writelines(f"{row}\n".encode() for row in rows)
            output.flush()


def _filled(file: FileToFill, run: StoredRun, search: Search, lists_marked: bool) -> bytes:
    def translate(texts: list[str]) -> list[str]:
        best = [found[0] for found in run.n_best(texts, search, unescapes=False)]
        for text, output in zip(texts, best, strict=True):
            if lists_marked and output.reasons:
                warn(_row(",".join(output.reasons), text))
        if any(tally := collections.Counter(output.reasons for output in best)):
            warn(_count_of_marked(tally, lists_marked))
        return [output.text for output in best]

    return fill(file, translate, getattr(run.config.settings, "target", None), warn)


def _rows(
    options: FlagValues, source: Path | None, run: StoredRun, search: Search, scored: bool
) -> Iterator[list[str]]:
    """The rows to write, for each batch of lines."""
    if options.sample:
        yield run.sample(options.sample, search, options.seed)
        return
    # The lines so far, by the reasons for which they are marked.
    tally: collections.Counter[tuple[str, ...]] = collections.Counter()
    keeps_code = run.config.by_sentence and "code" not in run.config.unprotected
    batches = batches_of_lines(source, options.encoding)
    for lines in without_markup(batches, source or "Standard input"):
        fenced = sorted(fenced_lines(lines)) if keeps_code else []
        code = set(itertools.compress(fenced, run.may_copy([lines[row] for row in fenced])))
        prose = ["" if row in code else line for row, line in enumerate(lines)]
        rows = []
        for row, outputs in enumerate(_outputs(options, run, search, scored, prose)):
            tally[outputs[0].reasons] += 1
            for output in outputs:
                fields = [str(tally.total())] * bool(options.n_best) + output.measures
                fields += [",".join(output.reasons)] * options.checks
                text = lines[row] if row in code else output.text
                rows.append(_row(*fields, text) if fields else text)
        yield rows
    if any(tally):
        warn(_count_of_marked(tally, options.checks))


class _Output(NamedTuple):
    text: str
    measures: list[str]  # those that the flags ask for
    reasons: tuple[str, ...]


def _outputs(
    options: FlagValues, run: StoredRun, search: Search, scored: bool, lines: list[str]
) -> list[list[_Output]]:
    """For each line, the outputs to write."""
    if scored:
        rewrites = run.rewrite(lines, search, options.min_confidence or 0.0)
        checked = zip(rewrites, run.reasons(lines, [r.text for r in rewrites]), strict=True)
        return [
            [_Output(text, [f"{value:.3f}" for value in measures] * options.scores, reasons)]
            for (text, *measures), reasons in checked
        ]
    return [
        [
            _Output(x.text, [f"{x.score:.4f}"] if options.n_best else [], x.reasons)
            for x in found[: options.n_best or 1]
        ]
        for found in run.n_best(lines, search)
    ]


def _count_of_marked(tally: collections.Counter[tuple[str, ...]], are_shown: bool) -> str:
    counts = collections.Counter(reason for of_line in tally.elements() for reason in of_line)
    listed = ", ".join(f"{reason} {count:,}" for reason, count in counts.most_common())
    text = f"The checks marked {tally.total() - tally[()]:,} of {tally.total():,} lines ({listed})."
    if "truncated" in counts:
        text += " A truncated line is longer than the model can read, so its end was left out."
    return text if are_shown else f"{text} Add --checks to see which."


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
