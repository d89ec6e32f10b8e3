"""A run's vocabularies. A token's line is its id, so an edited or sorted file is refused."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import damaged, read_lines, require_fetched
from tf_debleu.runs.folder import RunFolder

_NAMES = ("source", "target", "words")
# Every stored vocabulary begins with these, and sorting it moves them.
_FIRST_TOKENS = ["<pad>", "<s>", "</s>", "<unk>"]


def vocabulary_hash(tokens: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(tokens).encode()).hexdigest()[:16]


def read_vocabularies(run: RunFolder, config: RunConfig) -> dict[str, list[str]]:
    for name in _NAMES:
        if name not in config.vocabularies and run.vocabulary_file(name).exists():
            raise damaged(run.config_file, f"its vocabularies lack {name!r}")
    found = {}
    for name, size in config.vocabularies.items():
        path = run.vocabulary_file(name)
        found[name] = tokens = read_lines(path)
        while len(tokens) > size and not tokens[-1]:
            tokens.pop()
        if len(tokens) != size:
            raise damaged(path, f"it has {len(tokens):,} tokens, and config.json says {size:,}")
        has_its_hash = config.vocabulary_hashes.get(name) in (None, vocabulary_hash(tokens))
        if tokens[: len(_FIRST_TOKENS)] != _FIRST_TOKENS or not has_its_hash:
            raise damaged(path, "its tokens were edited or put in another order")
    return found


def check_tokenizer_files(run: RunFolder, config: RunConfig) -> None:
    """Refuses damaged files at once, before TensorFlow takes seconds to load."""
    read_vocabularies(run, config)
    for path in filter(Path.is_file, run.model_dir.glob("*")):
        require_fetched(path)
