"""Finds the splits in a folder by their file names."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

from tf_debleu.corpora.files import clean
from tf_debleu.corpora.splits import SPLIT_NAMES
from tf_debleu.errors import InputError

_TABLE_SUFFIXES = {"csv", "tsv", "jsonl", "ndjson"}
_OTHER_SUFFIXES = {"bak", "bin", "idx", "ipynb", "log", "md", "orig", "py", "sh", "yaml", "zip"}


def safe_name(label: str) -> str:
    """A style or language as it is spelled from here on: lower case, and fit for a file name."""
    name = clean(unicodedata.normalize("NFKC", label)).lower().replace(" ", "_")
    # Escaping keeps labels such as <3 and >3 apart, where one stand-in character would not.
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', lambda unsafe: quote(unsafe[0], safe=""), name)


class Folder:
    """The files named `[prefix.]<split>.<name>[.txt][.gz]`; a name is a style or a language."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._references: dict[str, list[Path]] = defaultdict(list)
        self._other_tables: list[Path] = []
        try:
            files = sorted(path.iterdir())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        for file in files:
            *parts, name = safe_name(file.name).removesuffix(".gz").removesuffix(".txt").split(".")
            if file.name[0] == "." or name[-1:] in "~" or name in _OTHER_SUFFIXES or file.is_dir():
                continue
            # Multi30k gives the year of its usual test set in the name.
            parts = [part.removesuffix("_2016_flickr") for part in parts]
            if splits := [SPLIT_NAMES[part] for part in parts if part in SPLIT_NAMES]:
                self._files[splits[-1], name].append(file)
            elif parts and re.fullmatch(r"reference\d*", parts[-1]):
                self._references[name].append(file)
            elif name in _TABLE_SUFFIXES:
                self._other_tables.append(file)

    def names(self, split: str | None = None) -> list[str]:
        """Of one split's files: by default train's or, in a folder that is only to score, any."""
        if split is None:
            return self.names("train") or self.names("test") or self.names("dev")
        return sorted(name for its_split, name in self._files if its_split == split)

    def references(self, name: str) -> list[Path]:
        return self._references[name]

    def let_references_stand_in(self) -> None:
        """Where `test.<name>` is missing beside other test files, takes its first reference."""
        for name, paths in self._references.items():
            if paths and self.names("test"):
                self._files.setdefault(("test", name), paths[:1])

    def tables(self) -> dict[str | None, Path]:
        """Split -> table, in a folder of files such as `train.csv` and `test.csv`, or of one."""
        if not self._files and len(self._other_tables) == 1:
            return {None: self._other_tables[0]}
        names = self.names()
        if len(names) != 1 or names[0] not in _TABLE_SUFFIXES:
            return {}
        return {split: paths[0] for split, paths in self.splits(names).items()}

    def splits(self, names: list[str]) -> dict[str, list[Path]]:
        """Split -> the file of each name, for the splits that are there."""
        return {
            split: [self._file(split, name) for name in names]
            for split in ("train", "dev", "test")
            if any((split, name) in self._files for name in names)
        }

    def _file(self, split: str, name: str) -> Path:
        files = self._files.get((split, name), [])
        if not files:
            raise InputError(
                f"{self.path} has {split} files for {', '.join(self.names(split))} but no "
                f"{split}.{name}. Add it, or remove them to have {split} cut from train."
            )
        if len(files) > 1:
            raise InputError(
                f"{files[0]} and {files[1].name} could both be {split}.{name}. "
                "Move one out of the folder."
            )
        return files[0]
