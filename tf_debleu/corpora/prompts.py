"""Makes a source and a target of Alpaca's rows and of chats."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tf_debleu.corpora.rows import Key, Row

INSTRUCTION = "instruction"
# Dolly has a context and a response where Alpaca has an input and an output.
_ASKED = ("system", INSTRUCTION, "input", "context")
_ANSWERS = ("output", "response")
_CHATS = (("messages",), ("conversations",), ("conversation",), ("prompt", "completion"))
_ASSISTANTS = ("assistant", "gpt", "model", "bot")


class Prompts(NamedTuple):
    """The names of a source and a target. `made` computes those that the table lacks."""

    source: str
    target: str
    made: Mapping[str, Callable[[Row], str]]


def find_prompts(keys: Mapping[str, Key], head: Sequence[Row]) -> Prompts | None:
    """`keys` has the table's columns by name, and `head` its first rows, if cells can be lists."""
    for names in _CHATS:
        columns = [keys[name] for name in names if name in keys]
        if any(_turns(row, columns) for row in head):
            return _of_chats(columns)
    if INSTRUCTION in keys and (answers := [name for name in _ANSWERS if name in keys]):
        # The first rows of a JSON file may all lack a field.
        asked = [keys.get(name, (name, name)) for name in _ASKED]
        made = {"instruction+input": lambda row: " ".join(_text(row.get(key)) for key in asked)}
        return Prompts("instruction+input", answers[0], made)
    return None


def _of_chats(columns: Sequence[Key]) -> Prompts:
    def exchange(row: Row) -> tuple[str, str]:
        """All that precedes the assistant's last turn, and that turn."""
        turns = _turns(row, columns)
        texts = [_text(turn.get("content") or turn.get("value")) for turn in turns]
        roles = [str(turn.get("role") or turn.get("from")).lower() for turn in turns]
        last = max((n for n, role in enumerate(roles) if role in _ASSISTANTS), default=len(turns))
        return " ".join(texts[:last]), "".join(texts[last : last + 1])

    made = {"user": lambda row: exchange(row)[0], "assistant": lambda row: exchange(row)[1]}
    return Prompts("user", "assistant", made)


def _turns(row: Row, columns: Sequence[Key]) -> list[dict[str, Any]]:
    lists = (cell for cell in map(row.get, columns) if isinstance(cell, list))
    turns = (turn for cell in lists for turn in cell if isinstance(turn, dict))
    return [{name.lower(): value for name, value in turn.items()} for turn in turns]


def _text(content: Any) -> str:
    """A turn's content may be a list of parts, of which only some are text."""
    if isinstance(content, list):
        return " ".join(_text(x.get("text") if isinstance(x, dict) else x) for x in content)
    return "" if content is None or content != content or content == "NaN" else str(content)
