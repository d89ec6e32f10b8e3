"""A finished run, as Python users hold it."""

import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tf_debleu.api import exporting, keywords
from tf_debleu.api.stored_run import Checked, Search, StoredRun
from tf_debleu.corpora.files import MAX_LINE_LENGTH
from tf_debleu.errors import InputError
from tf_debleu.tasks.fluent.rewrites import Rewrite

# What `str.splitlines` cuts at, but for the usual line breaks.
_RARE_BREAK = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


def load(run_dir: str | os.PathLike[str]) -> "Run":
    """Opens a finished run. It needs nothing outside its folder, and runs no code from it."""
    with keywords.errors_for_python():
        return Run(StoredRun(keywords.checked("run_dir", run_dir or "", str)))


class Run:
    """What `train` and `load` return. The weights are read when they are first needed."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def __repr__(self) -> str:
        return f"tf_debleu.load({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._stored.folder.path

    @property
    def results(self) -> dict[str, Any]:
        """`results.json`."""
        return self._stored.folder.results()

    @property
    def model(self) -> Any:
        """The `TextModel`: the network with its tokenizers and special ids."""
        return self._stored.generator.model

    def generate(
        self,
        lines: Iterable[str],
        beam_size: int | None = None,
        *,
        style: str | None = None,
        strength: float | None = None,
        length_penalty: float | None = None,
        split_sentences: bool | None = None,
        checks: bool = False,
    ) -> list[Any]:
        """One output for each line, with its indentation and line breaks.

        Args:
            lines: strings. One may hold several lines.
            beam_size: 1 is greedy. Default: the run's.
            style: the style to write, which a style transfer run needs.
            strength: how far to go towards `style`.
            length_penalty: beam search's liking for long outputs. Default: the run's.
            split_sentences: whether to decode each sentence alone. Default: as the training
                pairs showed.
            checks: whether to give each output as a named tuple of its `text` and of the
                `reasons` for which the checks mark it.
        """
        with keywords.errors_for_python():
            search = self._search(
                beam_size,
                style,
                strength,
                length_penalty=keywords.checked("length_penalty", length_penalty, float),
                split_sentences=keywords.checked("split_sentences", split_sentences, bool),
            )
            checks = keywords.checked("checks", checks, bool)
            best = [found[0] for found in self._stored.n_best(_as_lines(lines), search)]
        if checks:
            return [Checked(found.text, found.reasons) for found in best]
        if count := sum("truncated" in found.reasons for found in best):
            warnings.warn(
                f"{count:,} of {len(best):,} texts are longer than the model can read, so their "
                "ends were left out. checks=True shows which.",
                stacklevel=2,
            )
        return [found.text for found in best]

    def rewrite(
        self,
        lines: Iterable[str],
        beam_size: int | None = None,
        *,
        style: str,
        strength: float | None = None,
        min_confidence: float = 0.0,
    ) -> list[Rewrite]:
        """Like `generate`, with the scores that a run of the fluent preset gives each output.

        A rewrite whose `confidence` is under `min_confidence` has its source as its `text`.
        """
        with keywords.errors_for_python():
            search = self._search(beam_size, style, strength)
            threshold = keywords.checked("min_confidence", min_confidence, float) or 0.0
            return self._stored.rewrite(_as_lines(lines), search, threshold)

    def evaluate(
        self, data: Any = None, *, split: str | None = None, **options: Any
    ) -> dict[str, float]:
        """The scores of `results["test"]`, on other data.

        Args:
            data: as for `train`. Default: the run's own.
            split: `"test"`, `"dev"` or `"train"`. Default: the first of them that `data` has.
            **options: `metrics`, `beam_size`, `bleu_tokenize`, `encoding`, and the names of the
                data's columns: `source` and `target`, or `text_column` and `label_column`.
        """
        with keywords.errors_for_python():
            split = keywords.checked("split", split, str)
            return self._stored.evaluate(keywords.read_data(data), split, options, print).scores

    def export(
        self, path: str | os.PathLike[str], format: str = "huggingface", *, overwrite: bool = False
    ) -> list[str]:
        """Writes a pretrained model's run as a folder for `transformers` and CTranslate2.

        Returns what those do otherwise than `generate`, as the folder's model card lists it.
        """
        with keywords.errors_for_python():
            folder = keywords.checked("path", path or "", str)
            return exporting.export(self._stored, folder, format, overwrite)

    def _search(self, beam_size: Any, style: Any, strength: Any, **options: Any) -> Search:
        return self._stored.search(
            keywords.checked("beam_size", beam_size, int),
            None if style is None else str(style),
            keywords.checked("strength", strength, float),
            **options,
        )


def _as_lines(lines: Any) -> list[str]:
    """Valid text with composed accents, as `corpora.read_lines` would give it."""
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
        cleaned.append(unicodedata.normalize("NFC", _RARE_BREAK.sub(" ", whole)))
    return cleaned
