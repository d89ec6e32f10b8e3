"""A finished run, as Python users hold it."""

import dataclasses
import functools
import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu import registry
from tf_debleu.api import keywords
from tf_debleu.api.environment import import_tensorflow, own_keras_settings
from tf_debleu.corpora.files import MAX_LINE_LENGTH, Notify
from tf_debleu.corpora.folders import safe_name
from tf_debleu.errors import InputError
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.run_config import RunConfig
from tf_debleu.settings.style import MAX_STRENGTH

MAX_BEAM = 100
# Stands for `data` in the settings of a run whose data had no path.
IN_MEMORY = "in memory"
_OF_EVALUATE = (
    "source",
    "target",
    "text_column",
    "label_column",
    "encoding",
    "beam_size",
    "bleu_tokenize",
)


class Search(NamedTuple):
    beam_size: int
    label: int
    strength: float


class Scored(NamedTuple):
    name: str  # of what was scored
    scores: dict[str, float]
    signatures: dict[str, str]


def load(run_dir: str | os.PathLike[str]) -> "Run":
    """Opens a finished run. It needs nothing outside its folder, and runs no code from it."""
    with keywords.errors_for_python():
        return Run(keywords.checked("run_dir", run_dir or "", str))


class Run:
    """What `train` and `load` return. The weights are read when they are first needed."""

    def __init__(self, run_dir: str | Path, *, check: bool = True) -> None:
        # Absolute, so that the run outlasts a change of the working directory.
        self._folder = RunFolder(Path(run_dir).expanduser().absolute())
        if check:
            self._folder.results()

    def __repr__(self) -> str:
        return f"tf_debleu.load({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def results(self) -> dict[str, Any]:
        """`results.json`."""
        return self._folder.results()

    @property
    def model(self) -> Any:
        """The `TextModel`: the network with its tokenizers and special ids."""
        return self._generator.model

    def generate(
        self,
        lines: Iterable[str],
        beam_size: int | None = None,
        *,
        style: str | None = None,
        strength: float | None = None,
    ) -> list[str]:
        """One output for each line. A style transfer run needs the `style` to write."""
        with keywords.errors_for_python():
            search = self._search(
                keywords.checked("beam_size", beam_size, int),
                None if style is None else str(style),
                keywords.checked("strength", strength, float),
            )
            cleaned = _as_lines(lines)
            return [found[0].text for found in self._generator.n_best(cleaned, *search)]

    def evaluate(
        self, data: Any = None, *, split: str | None = None, **options: Any
    ) -> dict[str, float]:
        """The scores of `results["test"]`, on other data.

        Args:
            data: as for `train`. Default: the run's own.
            split: `"test"`, `"dev"` or `"train"`. Default: the first of them that `data` has.
            **options: `beam_size`, `bleu_tokenize`, `encoding`, and the names of the data's
                columns: `source` and `target`, or `text_column` and `label_column`.
        """
        with keywords.errors_for_python():
            split = keywords.checked("split", split, str)
            return self._evaluate(keywords.read_data(data), split, options, print).scores

    @functools.cached_property
    def _config(self) -> RunConfig:
        return RunConfig.read(self._folder)

    @functools.cached_property
    def _generator(self) -> Any:
        return self._load(self._folder.weights_file)

    def _load(self, weights: Path) -> Any:
        import_tensorflow()
        from tf_debleu.inference.loading import load_generator

        with own_keras_settings():
            return load_generator(self._folder, weights)

    def _evaluate(
        self, data: Any, split: str | None, options: Mapping[str, Any], notify: Notify
    ) -> Scored:
        stored = self._config.settings
        changes = keywords.checked_options(type(stored), options, _OF_EVALUATE)
        if data is None and stored.data == IN_MEMORY:
            raise InputError("This run's data was in memory, and is not kept. Give --data.")
        # The encoding was that of the run's own files.
        changes = ({} if data is None else {"encoding": None}) | changes
        settings = dataclasses.replace(stored, **changes)
        split, rows = settings.load_split(data, split, notify)
        generator, untouched = self._generator, self._folder.untouched_file
        from tf_debleu.metrics.scores import Scorer

        scorer = Scorer(settings.bleu_tokenize or self._config.bleu_tokenize)
        task = registry.imported(registry.TASKS[settings.TASK].task)
        config = dataclasses.replace(self._config, settings=settings)
        before = self._load(untouched) if untouched.exists() else None
        return Scored(split, task.score(rows, config, scorer, generator, before), scorer.signatures)

    def _search(
        self, beam_size: int | None, style: str | None, strength: float | None, n_best: int = 1
    ) -> Search:
        labels = self._config.style_labels
        if beam_size is None:
            beam_size = max(self._config.settings.beam_size, n_best)
        if not 1 <= beam_size <= MAX_BEAM:
            raise InputError(f"--beam_size={beam_size} cannot be used. Give 1 to {MAX_BEAM}.")
        if n_best > beam_size:
            raise InputError(f"--n_best={n_best} needs a --beam_size of at least that.")
        if not labels:
            if style is not None or strength is not None:
                flag = "--strength" if style is None else "--style"
                raise InputError(f"This run translates, and has no styles. Leave out {flag}.")
            return Search(beam_size, 0, 1.0)
        if style is None or safe_name(style).lower() not in labels:
            cause = (
                "There is no --style"
                if style is None
                else f"--style={style} is unknown to this run"
            )
            raise InputError(f"{cause}. Give one of: {', '.join(labels)}.")
        if strength is not None and not 0 <= strength <= MAX_STRENGTH:
            raise InputError(f"--strength={strength} cannot be used. Give 0 to {MAX_STRENGTH}.")
        label = labels[safe_name(style).lower()]
        return Search(beam_size, label, 1.0 if strength is None else strength)

    def _check_sampling(self, search: Search) -> None:
        styles = self._config.styles
        if getattr(self._config.settings, "attention", None) != "none":
            raise InputError(
                "This run can only work from a source sentence. For --sample, train a style model "
                "with --attention=none."
            )
        if search.label >= len(styles):
            raise InputError(f"--sample needs a whole style. Give one of: {', '.join(styles)}.")


def _as_lines(lines: Any) -> list[str]:
    """As `corpora.read_lines` would give them."""
    is_table = isinstance(lines, Mapping) or hasattr(lines, "columns")
    if is_table or isinstance(lines, str | bytes) or not isinstance(lines, Iterable):
        raise InputError(
            f"generate got a {type(lines).__name__}. Give a list of strings, even for one line."
        )
    cleaned = []
    for index, line in enumerate(lines):
        if not isinstance(line, str):
            raise InputError(f"The line at index {index} is {line!r:.60}. Give only strings.")
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"The line at index {index} is longer than {MAX_LINE_LENGTH:,} characters. Cut it."
            )
        whole = line.encode(errors="replace").decode()  # A lone surrogate is not text.
        cleaned.append(unicodedata.normalize("NFC", " ".join(whole.rstrip().splitlines())))
    return cleaned
