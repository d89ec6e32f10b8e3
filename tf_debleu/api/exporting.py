"""Exporting a finished run for other libraries."""

import os
from pathlib import Path

from tf_debleu.api.stored_run import StoredRun
from tf_debleu.errors import InputError
from tf_debleu.runs.files import require_writable, updating, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ADDED_TOKENS_FILE, SPECIAL_TOKENS_FILE, TOKENIZER_FILE

FORMATS = ("huggingface",)
# `transformers` would stop at 20 tokens.
_LEAST_MAX_LENGTH = 512
_TOKENIZER_FILES = {TOKENIZER_FILE, ADDED_TOKENS_FILE, SPECIAL_TOKENS_FILE}


def export(run: StoredRun, path: str, format: str, overwrite: bool) -> list[str]:
    """Returns what the exported model does otherwise than the run."""
    folder, settings = Path(os.path.expanduser(path)).absolute(), run.config.settings  # noqa: PTH111
    if format not in FORMATS:
        raise InputError(f"--format={format} cannot be used. Give {' or '.join(FORMATS)}.")
    if settings.TASK != "translation" or not settings.pretrained_model:
        raise InputError(
            "Only a translation run of a pretrained model has a Hugging Face architecture. "
            f"Serve this one as the SavedModel in {run.folder.export_dir}."
        )
    if folder.is_file() or _is_needed(folder.resolve(), settings.pretrained_model):
        raise InputError(
            f"{folder} is a file, a part of a run, or this run's base model. Name a new folder."
        )
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder, or give --overwrite.")
    require_writable(folder)

    run = StoredRun(run.folder.control_dir) if run.config.exports_control else run
    config, model = run.config, run.generator.model
    from tf_debleu.export.huggingface import write_model
    from tf_debleu.export.model_card import left_behind, model_card
    from tf_debleu.tasks.translation.generator import usual_limit

    longest = max(usual_limit(config.longest_input), config.longest_output + 3, _LEAST_MAX_LENGTH)
    search: dict[str, float] = {"num_beams": settings.beam_size}
    search["max_length"] = min(longest, model.spec.max_positions or longest)
    if settings.beam_size > 1:
        search["length_penalty"] = config.length_penalty
    with updating(folder) as new:
        write_model(model, new, search)
        write_lines(new / "README.md", [model_card(model, config, run.folder.results())])
        written = {path.name for path in new.iterdir()}
    for name in _TOKENIZER_FILES - written:  # An earlier model's would be read in place of ours.
        (folder / name).unlink(missing_ok=True)
    return left_behind(model, config)


def _is_needed(folder: Path, base_model: str) -> bool:
    """Whether an export there would replace the files of any run, or those of the base model."""
    parent = RunFolder(folder.parent)
    in_a_run = folder in (parent.model_dir, parent.export_dir, parent.control_dir)
    return folder == Path(base_model) or _is_run(folder) or (in_a_run and _is_run(parent.path))


def _is_run(folder: Path) -> bool:
    """A model has a config.json too."""
    config = RunFolder(folder).config_file
    return config.is_file() and b'"format_version"' in config.read_bytes()
