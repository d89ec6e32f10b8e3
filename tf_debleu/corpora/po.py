"""gettext catalogues: their finished entries as pairs, and their empty ones to fill.

polib parses a catalogue, but would wrap every line anew if it saved one. So translations are
written into the file's own lines.
"""

import gettext
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polib

from tf_debleu.corpora.files import File, Notify, Reader, WholeText
from tf_debleu.corpora.rows import Row, pair_row
from tf_debleu.errors import InputError

START = rb'(?:\s+|#[^\r\n]*)*+msg(?:id|ctxt)\s*"'
# A template has the word CHARSET in place of an encoding.
_DECLARED_ENCODING = rb'"Content-Type:[^"]*charset=(?!CHARSET)([\w.:-]+)'
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_STATEMENT = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d\]|)\s*("(?:[^"\\]|\\.)*")')

# A run of bytes in octal or hexadecimal, or else any other escape.
_ESCAPE = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]+)+)|\\.")
_UNKNOWN_TO_POLIB = {r"\a": "\a", r"\'": "'", r"\?": "?"}


class _Form(NamedTuple):
    """One `msgstr`, and the numbers of its lines, from 0."""

    source: str
    target: str
    lines: list[int]


class _Entry(NamedTuple):
    forms: list[_Form]
    comments: range  # the numbers of the lines above its first keyword


class _Statements(str):
    """polib calls `splitlines`, which would also cut a text at U+2028 or a form feed."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


class Catalogue:
    """`sources` has the text of each empty `msgstr`, and `languages` the one that it asks for."""

    def __init__(self, path: File, encoding: str | None) -> None:
        self._path, self._file = path, WholeText.read(path, encoding, _DECLARED_ENCODING)
        self._lines: list[str] = _LINE.findall(self._file.text)
        self._statements = list(itertools.starmap(self._statement, enumerate(self._lines)))
        try:
            parsed = polib.pofile(_Statements("\n".join([*self._statements, ""])), encoding="utf-8")
        except OSError as error:
            raise self._invalid(int(re.findall(r"\d+", str(error))[-1]) - 1) from error
        self._header = {name.lower(): value for name, value in parsed.metadata.items()}
        self._singular, self._is_only_for_one = self._singular_form()
        self._entries = [self._entry(entry) for entry in parsed if entry.msgid]
        self.sources = [form.source for entry in self._entries for form in _empty(entry)]
        self.languages = {self._header.get("language", "")}

    def rows(self, reader: Reader) -> Iterator[Row]:
        """A row for each finished `msgstr`. The others are counted."""
        languages = self._header.get("x-source-language"), self._header.get("language")
        for entry in self._entries:
            for source, target, _ in entry.forms:
                if not target:
                    reader.left_out["untranslated"] += 1
                elif self._is_fuzzy(entry):
                    reader.left_out["marked fuzzy"] += 1
                else:
                    yield pair_row(*languages, source, target)

    def filled(self, outputs: Sequence[str], language: str, notify: Notify) -> bytes:
        """The file with an output for each source."""
        lines, unused, count, unwritable = list(self._lines), iter(outputs), 0, 0
        for entry in filter(_empty, self._entries):
            done = [(form, next(unused)) for form in _empty(entry)]
            if not all(self._file.can_hold(text) for _, text in done):
                unwritable += 1
                continue
            for form, text in done:
                first, *others = form.lines
                before, _, after = lines[first].partition('""')
                lines[first] = f'{before}"{_escaped(text)}"{after}'
                for number in others:
                    lines[number] = ""
            self._make_fuzzy(entry, lines)
            count += 1
        notify(f"Filled {count:,} empty entries, and marked them fuzzy.")
        if unwritable:
            notify(
                f"{unwritable:,} more stay empty, since {self._file.encoding} cannot hold their "
                "translations. Convert the file with msgconv --to-code=UTF-8, and fill it again."
            )
        return self._file.encode("".join(lines))

    def _statement(self, number: int, line: str) -> str:
        """The line as polib needs it. It refuses some valid comments, so it gets none."""
        if not (line := line.strip().removeprefix("\ufeff")) or line.startswith("#"):
            return ""
        if not (statement := _STATEMENT.fullmatch(line)):
            raise self._invalid(number)
        return _ESCAPE.sub(self._for_polib, " ".join(filter(None, statement.groups())))

    def _for_polib(self, escape: re.Match[str]) -> str:
        """polib would take some of C's escapes for a backslash and text."""
        if not escape[1]:
            return _UNKNOWN_TO_POLIB.get(escape[0], escape[0])
        codes = escape[1].split("\\")[1:]
        data = bytes((int(x[1:], 16) if x[0] == "x" else int(x, 8)) % 256 for x in codes)
        encoding = "utf-8" if self._file.bom else self._file.encoding
        return polib.escape(data.decode(encoding, "replace"))

    def _invalid(self, number: int) -> InputError:
        return InputError(
            f"{self._path}, line {number + 1}, is not valid gettext. "
            "Mend it; msgfmt --check says more."
        )

    def _singular_form(self) -> tuple[int, bool]:
        """The number of the plural form for one thing, and whether no larger count takes it."""
        rule = re.search(r"plural\s*=([^;]+)", self._header.get("plural-forms", ""))
        try:
            form_of = gettext.c2py(rule[1].strip() if rule else "n != 1")
            return form_of(1), form_of(1) not in map(form_of, range(2, 200))
        except (ValueError, ArithmeticError):  # A template has the word EXPRESSION.
            return 0, True

    def _entry(self, entry: polib.POEntry) -> _Entry:
        statements, count = self._statements, len(self._statements)
        # polib numbers lines from 1, but gives the first entry 0.
        start = next(n for n in range(max(entry.linenum - 1, 0), count) if statements[n])
        places: dict[str, list[int]] = {}
        for number in filter(statements.__getitem__, range(start, count)):
            if statements[number].startswith("msgstr"):
                places[statements[number].split()[0]] = lines = [number]
            elif places and statements[number].startswith('"'):
                lines.append(number)
            elif places:
                break
        targets = {f"msgstr[{n}]": text for n, text in entry.msgstr_plural.items()}
        targets = targets or {"msgstr": entry.msgstr}
        if places.keys() != targets.keys():
            raise self._invalid(start)
        forms = [_Form(self._source(entry, x), text, places[x]) for x, text in targets.items()]
        above = start
        # The comments above an obsolete entry, whose lines begin with #~, are its own.
        while above and not statements[above - 1] and not self._lines[above - 1].startswith("#~"):
            above -= 1
        return _Entry(forms, range(above, start))

    def _source(self, entry: polib.POEntry, keyword: str) -> str:
        one, several = entry.msgid, entry.msgid_plural or entry.msgid
        if keyword != f"msgstr[{self._singular}]":
            return several
        # Russian's singular also serves 21, so it must show the number where "One file" does not.
        shows_number = all(one.count(sign) >= several.count(sign) for sign in "%{")
        has_other_forms = len(entry.msgstr_plural) > 1
        return one if has_other_forms and (self._is_only_for_one or shows_number) else several

    def _flag_lines(self, entry: _Entry) -> list[int]:
        return [n for n in entry.comments if self._lines[n].lstrip().startswith("#,")]

    def _is_fuzzy(self, entry: _Entry) -> bool:
        return any("fuzzy" in re.split(r"[\s,]", self._lines[n]) for n in self._flag_lines(entry))

    def _make_fuzzy(self, entry: _Entry, lines: list[str]) -> None:
        if self._is_fuzzy(entry):
            return
        if flag_lines := self._flag_lines(entry):
            flags = lines[number := flag_lines[-1]]
            has_others = flags.strip() != "#,"
            lines[number] = flags.replace("#,", "#, fuzzy," if has_others else "#, fuzzy", 1)
        else:  # Flags stand above an earlier msgid, whose lines begin with #|.
            earlier = (n for n in entry.comments if lines[n].startswith("#|"))
            number = next(earlier, entry.comments.stop)
            lines[number] = f"#, fuzzy{self._file.line_end}{lines[number]}"


def _escaped(text: str) -> str:
    text = polib.escape(text).replace("\a", r"\a")
    return re.sub(r"[\0-\x1f\x7f]", lambda control: f"\\{ord(control[0]):03o}", text)


def _empty(entry: _Entry) -> list[_Form]:
    return [form for form in entry.forms if not form.target and form.source.strip()]


def rows(path: File, reader: Reader) -> Iterator[Row]:
    return Catalogue(path, reader.encoding).rows(reader)
