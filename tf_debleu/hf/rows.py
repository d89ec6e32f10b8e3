"""Turns a row of text, in one of TRL's formats, into `input_ids` and `labels`."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from tf_debleu.errors import InputError
from tf_debleu.hf.counts import IGNORED_ID

TEXT_COLUMNS = ("prompt", "completion", "messages", "tools", "chat_template_kwargs")
# A template's cue for the assistant is shorter than this, and may differ from a written turn's.
_LONGEST_CUE = 16


@dataclasses.dataclass(frozen=True)
class RowEncoder:
    tokenizer: Any
    end_ids: tuple[int, ...]
    pad_id: int
    is_encoder_decoder: bool
    max_length: int | None

    @classmethod
    def of(cls, model: Any, processing_class: Any) -> "RowEncoder":
        tokenizer = getattr(processing_class, "tokenizer", processing_class)
        config = model.config.get_text_config(decoder=True)

        def ids(name: str) -> list[int]:
            found = [getattr(x, name, None) for x in (config, model.generation_config, tokenizer)]
            lists = [x if isinstance(x, list | tuple) else [x] for x in found if x is not None]
            return [token for tokens in lists for token in tokens if token >= 0]

        end_ids = tuple(dict.fromkeys(ids("eos_token_id")))
        pad_id = [*ids("pad_token_id"), *end_ids, 0][0]
        # Rotary positions have no last one.
        rotary = getattr(config, "rope_parameters", None)
        max_length = None if rotary else getattr(config, "max_position_embeddings", None)
        return cls(tokenizer, end_ids, pad_id, model.config.is_encoder_decoder, max_length)

    def __call__(self, row: Mapping[str, Any], answer: str | None = None) -> dict[str, list[int]]:
        """Labels only the answers. `answer` takes the place of the last one."""
        if self.tokenizer is None:
            raise InputError("it holds text. Pass the tokenizer as processing_class.")
        prompt, completion = row.get("prompt"), row.get("completion")
        if isinstance(prompt, str) and isinstance(completion, str):
            return self._plain(prompt, completion if answer is None else answer)
        if prompt is not None and completion is not None:
            messages = _as_messages(prompt, "user")
            first, messages = len(messages), messages + _as_messages(completion, "assistant")
        elif row.get("messages") is not None:
            first, messages = 1, _as_messages(row["messages"], "user")
        else:
            raise InputError(
                "it has no input_ids, no messages, and not both of prompt and completion. "
                "Rename its columns, or fill them in."
            )
        turns = [i for i in range(first, len(messages)) if messages[i]["role"] == "assistant"]
        if not turns or not first:
            raise InputError("it needs a prompt and then an assistant's message. Add or drop it.")
        messages = messages[: turns[-1] + 1]
        if answer is not None:
            messages[-1] = {"role": "assistant", "content": answer}
        if self.is_encoder_decoder:
            *sources, target = map(text_of, messages)
            return self._plain("\n".join(sources), target)
        return self._chat(row, messages, turns)

    def _plain(self, prompt: str, completion: str) -> dict[str, list[int]]:
        prompt_ids = self.tokenizer(prompt)["input_ids"]
        if self.is_encoder_decoder:
            labels = self._ended(self.tokenizer(text_target=completion)["input_ids"])
            return {"input_ids": prompt_ids, "labels": labels}
        # A token may span the join, so the whole is tokenised as one text.
        ids = self._ended(self.tokenizer(prompt + completion)["input_ids"])
        start = min(_shared_length(prompt_ids, ids), len(ids) - 1)
        return {"input_ids": ids, "labels": [IGNORED_ID] * start + ids[start:]}

    def _ended(self, ids: list[int]) -> list[int]:
        end_id = self.tokenizer.eos_token_id
        last = ids[-2:] if self.is_encoder_decoder else ids[-1:]  # mBART ends with its language.
        return ids if end_id is None or end_id in last else [*ids, end_id]

    def _chat(self, row: Mapping[str, Any], messages: list, turns: list[int]) -> dict:
        """Most templates do not mark the assistant's tokens, so each turn is found by rendering
        the chat up to it."""
        if not self.tokenizer.chat_template:
            raise InputError(
                "it is a chat, but the tokenizer has no chat_template. Set one, or give prompt "
                "and completion as strings."
            )
        tools = json.loads(tools) if isinstance(tools := row.get("tools"), str) else tools
        options = {"tools": tools or None, **(row.get("chat_template_kwargs") or {})}

        def rendered(count: int, cue: bool = False) -> list[int]:
            return self.tokenizer.apply_chat_template(
                messages[:count], add_generation_prompt=cue, return_dict=False, **options
            )

        ids = rendered(len(messages))
        labels = [IGNORED_ID] * len(ids)
        for turn in turns:
            before = rendered(turn, cue=True)
            after = ids if turn == turns[-1] else rendered(turn + 1)
            start, stop = _shared_length(before, ids), _shared_length(after, ids)
            ends = [i + 1 for i in range(start, len(ids)) if ids[i] in self.end_ids]
            # A template may write a last turn otherwise than an earlier one. If more than its last
            # token differs, only an end token shows where the turn stops.
            differs = stop < len(after) - 1
            stop = min(ends, default=stop) if differs else min([*ends, len(after)])
            overlaps = labels[start : start + 1] != [IGNORED_ID]
            if overlaps or stop <= start or start < len(before) - _LONGEST_CUE:
                raise InputError(
                    "the chat template rewrites earlier turns, so their answers cannot be found. "
                    "Give each answer as a row with a prompt and a completion."
                )
            labels[start:stop] = ids[start:stop]
        return {"input_ids": ids, "labels": labels}


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text") or "" for p in content)


def _as_messages(value: Any, role: str) -> list[Mapping[str, Any]]:
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    if isinstance(value, list) and all(isinstance(x, Mapping) and "role" in x for x in value):
        return list(value)
    raise InputError(
        f"{value!r:.60} is no string and no list of messages with a role and content. "
        "Further references go in a column called references."
    )


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
