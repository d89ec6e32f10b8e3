"""What the commands and `runs.Run` ask of a finished run."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu import registry
from tf_debleu.api import keywords
from tf_debleu.api.environment import import_tensorflow, own_keras_settings
from tf_debleu.api.run_data import stored_corpus
from tf_debleu.config.settings import IN_MEMORY, Settings
from tf_debleu.corpora import moses
from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.splits import choose_split
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.vocabularies import check_tokenizer_files
from tf_debleu.tasks.fluent.rewrites import Rewrite
from tf_debleu.tasks.style.settings import MAX_STRENGTH

MAX_BEAM = 100
MAX_LENGTH_PENALTY = 10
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
    length_penalty: float | None = None  # None, here and below, leaves the run's own
    split_sentences: bool | None = None


class Checked(NamedTuple):
    """An output, and the reasons for which the checks mark it. Most outputs have none."""

    text: str
    reasons: tuple[str, ...]


class Scored(NamedTuple):
    name: str  # of what was scored
    scores: dict[str, float]
    signatures: dict[str, str]


class StoredRun:
    """The weights are read when they are first needed."""

    def __init__(self, run_dir: str | Path, config: RunConfig | None = None) -> None:
        """`config` is that of a run that this process has just trained."""
        # Absolute, to outlast a change of directory. `Path.expanduser` raises on an unknown user.
        self.folder = RunFolder(Path(os.path.expanduser(run_dir)).absolute())  # noqa: PTH111
        self.config = config or RunConfig.read(self.folder)
        if not config:
            self.folder.results()  # It refuses a run that has not finished.

    @functools.cached_property
    def generator(self) -> Any:
        """Of the model that was exported, which is the control's if that did better on dev."""
        if self.config.exports_control:
            return StoredRun(self.folder.control_dir).generator
        return self._load(self.folder.weights_file)

    def _load(self, weights: Path) -> Any:
        check_tokenizer_files(self.folder, self.config)
        import_tensorflow()
        from tf_debleu.inference.loading import load_generator

        with _decoding():
            return load_generator(self.folder, self.config, weights)

    def n_best(self, lines: Sequence[str], search: Search, *, unescapes: bool = True) -> list[Any]:
        lines = self._as_trained(lines) if unescapes else lines
        with self._searching(search) as generator:
            return generator.n_best(lines, search.beam_size, search.label, search.strength)

    def may_copy(self, lines: Sequence[str]) -> list[bool]:
        """For each line, whether it is free of the kinds of address that this run may remove."""
        if not lines:
            return []
        import_tensorflow()
        from tf_debleu.text.spans import holds_address

        return (~holds_address(list(lines), self.config.unprotected)).numpy().tolist()

    def _as_trained(self, lines: Sequence[str]) -> Sequence[str]:
        """A run whose data had Moses's escapes has never seen one."""
        return list(map(moses.unescape, lines)) if self.config.data_was_escaped else lines

    @contextlib.contextmanager
    def _searching(self, search: Search) -> Iterator[Any]:
        generator = self.generator
        with _decoding(), generator.searching_with(search.length_penalty, search.split_sentences):
            yield generator

    def sample(self, count: int, search: Search, seed: int) -> list[str]:
        with self._searching(search) as generator:
            return generator.sample(count, (search.label, search.strength), search.beam_size, seed)

    def check_scoring(self, min_confidence: float) -> None:
        if self.config.settings.TASK != "fluent":
            raise InputError(
                "This run has no critic to score its outputs. Train a style model with "
                "--preset=fluent."
            )
        if not 0 <= min_confidence <= 1:
            raise InputError(f"--min_confidence={min_confidence} cannot be used. Give 0 to 1.")

    def rewrite(self, lines: Sequence[str], search: Search, min_confidence: float) -> list[Rewrite]:
        self.check_scoring(min_confidence)
        with self._searching(search) as generator:
            rewrites = generator.rewrite(
                self._as_trained(lines), search.beam_size, search.label, search.strength
            )
        return [r.or_source(line, min_confidence) for r, line in zip(rewrites, lines, strict=True)]

    def reasons(self, lines: Sequence[str], outputs: Sequence[str]) -> list[tuple[str, ...]]:
        """For each of `rewrite`'s outputs, the reasons for which the checks mark it."""
        return self.generator.checker.reasons(lines, outputs)

    def evaluate(
        self, data: Any, split: str | None, options: Mapping[str, Any], notify: Notify
    ) -> Scored:
        from tf_debleu.metrics.further import checked_names
        from tf_debleu.metrics.scores import Scorer

        stored, options = self.config.settings, {**options}
        metrics = checked_names(options.pop("metrics", None))
        if metrics and self.config.styles:
            raise InputError(
                "A style run has its own scores. For --metrics, write its rewrites with generate, "
                "and score that file with --outputs."
            )
        changes = keywords.checked_options(stored.entry.trainer, options, _OF_EVALUATE)
        if data is None and stored.data == IN_MEMORY:
            raise InputError("This run's data was in memory, and is not kept. Give --data.")
        # The stored encoding is that of the run's own files, and says nothing of other data.
        changes = ({} if data is None else {"encoding": None}) | changes
        settings = dataclasses.replace(stored, **changes)
        if data is None:
            chosen = choose_split(("test", "dev"), split, "The run's held-out data")
            rows = self._own_corpus(settings, notify).held_out(chosen)
        else:
            chosen, rows = settings.load_split(data, split, notify)
        if chosen == "train" and not split:
            notify("The data marks no rows as test or dev, so all of it is scored.")
        generator, base_file = self.generator, self.folder.base_model_file
        scorer = Scorer(settings.bleu_tokenize or self.config.bleu_tokenize, metrics)
        task = registry.imported(settings.entry.task)
        config = dataclasses.replace(self.config, settings=settings)
        base = self._load(base_file) if task.SCORES_BASE_MODEL and base_file.exists() else None
        with _decoding(), generator.searching_with(None, None):
            scores = task.score(rows, config, scorer, generator, base)
        return Scored(chosen, scores, scorer.signatures)

    def _own_corpus(self, settings: Settings, notify: Notify) -> Any:
        """Changed data would be split differently, so its test rows could have been trained on."""
        try:
            corpus = stored_corpus(self.folder, settings, settings.data, notify)[1]
        except InputError as error:
            cause = str(error).split(". ")[0]
            raise InputError(f"This run's data cannot be read ({cause}). Give --data.") from error
        if not corpus.hashes.items() <= self.config.data_hashes.items():
            raise InputError(
                f"{settings.data} is no longer the data that this run trained on. Give --data to "
                "score other data."
            )
        return corpus

    def search(
        self,
        beam_size: int | None,
        style: str | None,
        strength: float | None,
        n_best: int = 1,
        *,
        length_penalty: float | None = None,
        split_sentences: bool | None = None,
    ) -> Search:
        if length_penalty is not None and not 0 <= length_penalty <= MAX_LENGTH_PENALTY:
            raise InputError(
                f"--length_penalty={length_penalty} cannot be used. Give 0 to {MAX_LENGTH_PENALTY}."
            )
        labels = self.config.style_labels
        if beam_size is None:
            beam_size = max(self.config.settings.beam_size, n_best)
        if not 1 <= beam_size <= MAX_BEAM:
            raise InputError(f"--beam_size={beam_size} cannot be used. Give 1 to {MAX_BEAM}.")
        if n_best > beam_size:
            raise InputError(f"--n_best={n_best} needs a --beam_size of at least that.")
        if not labels:
            if style is not None or strength is not None:
                flag = "--strength" if style is None else "--style"
                raise InputError(f"This run translates, and has no styles. Leave out {flag}.")
            return Search(beam_size, 0, 1.0, length_penalty, split_sentences)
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
        strength = 1.0 if strength is None else strength
        return Search(beam_size, label, strength, length_penalty, split_sentences)

    def check_sampling(self, search: Search) -> None:
        styles = self.config.styles
        if getattr(self.config.settings, "attention", None) != "none":
            raise InputError(
                "This run can only work from a source sentence. For --sample, train a style model "
                "with --attention=none."
            )
        if search.label >= len(styles):
            raise InputError(f"--sample needs a whole style. Give one of: {', '.join(styles)}.")


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    """Around every use of a generator, since its graphs are traced on first use."""
    from tf_debleu.tasks.failures import explained_lack_of_memory

    with own_keras_settings(), explained_lack_of_memory("give a lower --beam_size"):
        yield
