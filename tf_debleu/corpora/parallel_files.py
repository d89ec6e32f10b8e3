"""Reads pairs from folders and tables, and decides which way to translate."""

from tf_debleu.corpora.catalogues import without_other_languages
from tf_debleu.corpora.files import Reader, align
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.line_files import LineFiles
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.names import NUMBER
from tf_debleu.corpora.prompts import INSTRUCTION
from tf_debleu.corpora.splits import LIST_SEPARATOR
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.corpora.tables import Columns, Table, Tables, UnfinishedError
from tf_debleu.errors import InputError

# Columns whose names say which way to translate. The rarer ones count only if no usual pair does.
_ROLES = (("source", "target"), ("src", "tgt"), ("input", "output"), ("mr", "ref"))
_RARER_ROLES = (("prompt", "completion"), ("src", "ref"), ("orig", "simp"))
_MOST_COLUMNS_TO_GUESS = 5

Languages = tuple[str, str]  # the source and the target, or "" for one that was not given


def choose_languages(
    given: Languages, found: list[str], name: object, in_order: bool = False, hint: str = ""
) -> Languages:
    """Checks both languages against those `found`, and fills in a blank one if it is obvious.

    With `in_order`, the first of exactly two is the source.
    """
    source, target = given
    if not source and not target:
        usual, rarer = ([p for p in ps if set(p) <= set(found)] for ps in (_ROLES, _RARER_ROLES))
        if len(pairs := usual or rarer) == 1 or (in_order and len(found) == 2):
            source, target = pairs[0] if pairs else found
    elif len(others := [other for other in found if other not in given]) == 1:
        source, target = source or others[0], target or others[0]

    if not source or not target:
        cause = "needs both --source and --target"
    elif source == target:
        cause = f"cannot have {source} as both source and target"
    elif missing := [language for language in (source, target) if language not in found]:
        cause = f"has no language {missing[0]!r}"
    else:
        return source, target
    listed = ", ".join(language[:40] for language in found[:30])
    raise InputError(f"{name} {cause}.{hint} Set --source and --target to two of: {listed}.")


def read_folder(
    folder: Folder, languages: Languages, reader: Reader
) -> tuple[Languages, Columns, list[SpooledLines]]:
    """The last of the results has the reference files, which give the test rows more targets."""
    folder.gather_numbered(languages[1])
    folder.use_references_as_tests()
    if len(folder.names()) < 2:
        raise folder.refuse(
            "does not have files in two languages. "
            "Name them <split>.<language>, such as train.de and train.en."
        )
    given = languages if any(languages) else folder.direction() or languages
    source, target = choose_languages(given, folder.names(), folder.path)
    reference_paths, test_sets = folder.references(target), folder.test_sets()
    _, splits = read_tables(list(test_sets.items()), (source, target), reader)
    references: list[SpooledLines] = []
    for split, (first, *others) in folder.splits(
        [source, target], reference_paths, test_sets.values()
    ).items():
        files = LineFiles(reader)
        sources = SpooledLines(files.texts(first, "src"))
        targets = {
            path: SpooledLines(
                files.references(path, sources)
                if path in reference_paths
                else files.texts(path, "ref")
            )
            for path in others
        }
        more = {
            path: SpooledLines(files.references(path, sources))
            for path in reference_paths
            if split == "test" and path not in targets
        }
        align([(first, sources), *targets.items(), *more.items()])
        splits[split] = [sources, _listed(list(targets.values()))]
        references += more.values()
    return (source, target), splits, references


def _listed(columns: list[SpooledLines]) -> SpooledLines:
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return SpooledLines(LIST_SEPARATOR.join(filter(None, row)) for row in rows)


def read_tables(tables: Tables, languages: Languages, reader: Reader) -> tuple[Languages, Columns]:
    source, target = languages
    tables = without_other_languages(tables, source, target, reader)
    splits: Columns = {}
    roles = {INSTRUCTION, *(role for pair in _ROLES for role in pair)}
    for number, (split, path) in enumerate(tables, 1):
        try:
            table = Table(path, reader, {source, target} - {""} or roles)
        except UnfinishedError as error:  # It may be one of a program's many catalogues.
            if number == len(tables) and not splits:
                raise
            reader.left_out.update(error.left_out)
            continue
        table.name_languages(source, target)
        named = table.find(source), table.find(target)
        given = _with_table_defaults(table, named[0] or source, named[1] or target)
        columns = [column for column in table.columns if column != "split"]
        if not table.has_header and len(columns) <= _MOST_COLUMNS_TO_GUESS:
            columns = [column for column in columns if _holds_sentences(table, column)]
        columns = list(dict.fromkeys([*columns, *filter(None, map(table.find, given))]))
        source, target = choose_languages(given, columns, path, table.source_is_first, table.hint)
        is_guessed = table.source_is_first and not isinstance(path, Records)
        if (is_guessed or any(given)) and not any(named):
            reader.notify(f"Reading {path} as --source={source} --target={target}.{table.hint}")
        table.read([source, target], split, splits, may_list=target)
    return (source, target), splits


def _with_table_defaults(table: Table, source: str, target: str) -> Languages:
    """Fills in what the table's format says, where that agrees with what was given."""
    if table.prompts and not {"source", "target"} <= set(table.columns):
        asked, answer, _ = table.prompts
        if source in ("", asked) and target in ("", answer):
            return asked, answer
    return source or (table.source if table.source != target else ""), target


def _holds_sentences(table: Table, column: str) -> bool:
    """False for the columns of ids and of credits that Tatoeba's pairs come with."""
    values = table.first_values(column)
    return not all(NUMBER.fullmatch(value) or value.startswith("CC-BY") for value in values)
