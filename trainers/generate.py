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
from tf_debleu.settings.style import MAX_STRENGTH
from trainers import _command

_MAX_BEAM = 100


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
    label, strength = _label(config, options.style), _strength(config, options.strength)
    if options.sample:
        _check_sampling(config, label)
    beam_size = options.beam_size or max(config["settings"]["beam_size"], options.n_best or 1)
    if (options.n_best or 1) > beam_size:
        raise InputError(f"--n_best={options.n_best} needs a --beam_size of at least that.")
    # Resolved, so that a link is written through and not replaced.
    output = Path(options.output).expanduser().resolve() if options.output else None
    if output and output.exists() and not output.is_file():
        raise InputError(f"--output={options.output} is not a plain file. Name a new file.")
    if output and output.exists() and not options.overwrite:
        raise InputError(f"--output={options.output} exists. Name a new file, or add --overwrite.")
    source = Path(options.input).expanduser() if options.input else None
    lines = [] if options.sample else read_lines(source, options.encoding)

    _command.import_tensorflow()
    from tf_debleu.inference.loading import load_generator

    generator: Any = load_generator(run)
    if options.sample:
        written = generator.sample(options.sample, (label, strength), beam_size, options.seed)
    elif options.n_best:
        written = [
            f"{number}\t{score:.4f}\t{text}"
            for number, found in enumerate(generator.n_best(lines, beam_size, label, strength), 1)
            for text, score in found[: options.n_best]
        ]
    else:
        written = [found[0].text for found in generator.n_best(lines, beam_size, label, strength)]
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
    if style is None or safe_name(style).lower() not in labels:
        cause = (
            "There is no --style" if style is None else f"--style={style} is unknown to this run"
        )
        raise InputError(f"{cause}. Give one of: {', '.join(labels)}.")
    return labels[safe_name(style).lower()]


def _strength(config: Mapping[str, Any], strength: float | None) -> float:
    if strength is None:
        return 1.0
    if "styles" not in config:
        raise InputError("This run translates, and has no styles. Leave out --strength.")
    if not 0 <= strength <= MAX_STRENGTH:
        raise InputError(f"--strength={strength} cannot be used. Give 0 to {MAX_STRENGTH}.")
    return strength


def _check_sampling(config: Mapping[str, Any], label: int) -> None:
    if config["settings"]["attention"] != "none":
        raise InputError(
            "This run can only work from a source sentence. For --sample, train a style model "
            "with --attention=none."
        )
    if label >= len(config["styles"]):
        raise InputError(
            f"--sample needs a whole style. Give one of: {', '.join(config['styles'])}."
        )
    if flags.FLAGS.input or flags.FLAGS.n_best:
        raise InputError("--sample reads no lines. Leave out --input and --n_best.")


if __name__ == "__main__":
    define_flags()
    _command.run(main)
