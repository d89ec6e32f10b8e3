"""From a dataset's rows to batches, each with its rows' further `references`."""

import collections
import dataclasses
import itertools
import re
import warnings
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from tf_debleu.errors import InputError
from tf_debleu.hf.counts import IGNORED_ID, answer_numbers, last_answers
from tf_debleu.hf.rows import TEXT_COLUMNS, RowEncoder

_MASK_COLUMNS = ("completion_mask", "assistant_masks")
# The columns that `Trainer` must keep, though the model does not take them.
COLUMNS = (*TEXT_COLUMNS, *_MASK_COLUMNS, "references", "seq_lengths")
_MEDIA_COLUMN = re.compile(r"pixel_values|^(input|audio|image|video)_(values|features)")
_SIDES = ("input_ids", "labels")
Row = Mapping[str, Any]


@dataclasses.dataclass
class Batcher:
    """A collator around the user's own, if there is one. It tokenises rows of text first."""

    encode: RowEncoder
    collate: Callable | None
    max_references: int
    # The answers of each prompt that has several, by the prompt's hash.
    shared: dict[int, list[array]] = dataclasses.field(default_factory=dict)

    def read(self, rows: Iterable[Row]) -> None:
        """Checks every row, and finds those that share a prompt."""
        answers: dict[int, list[array]] = collections.defaultdict(list)
        for number, row in enumerate(rows):
            try:
                tokenised, _ = self._tokenised(row)
            except InputError as error:
                raise InputError(f"Row {number} cannot be used: {error}") from None
            prompt, answer = self._split(tokenised)
            if not prompt:
                continue
            # A row with an image or a sound shares its prompt with no other.
            known = answers[number if has_media(tokenised) else hash(tuple(prompt))]
            if answer and len(known) < self.max_references and array("i", answer) not in known:
                known.append(array("i", answer))
        if answers and not any(answers.values()):
            raise InputError(
                "Every label is -100, so there is nothing to learn. Label the answers."
            )
        self.shared = {key: known for key, known in answers.items() if len(known) > 1}

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        try:
            features, references = zip(*map(self._tokenised, rows), strict=True)
        except InputError as error:
            raise InputError(f"A row cannot be used: {error}") from None
        for row, others in zip(features, references, strict=True):
            if self.shared and not has_media(row):
                prompt, answer = self._split(row)
                known = map(list, self.shared.get(hash(tuple(prompt)), []))
                others += [ids for ids in known if ids != answer][: self.max_references - 1]
        batch = dict((self.collate or self._padded)(list(features)))
        if batch.get("labels") is None:
            raise InputError("The data_collator gives no labels. Use one that does, or none.")
        count = max(map(len, references))
        if count and len(batch["labels"]) != len(rows):
            warnings.warn(
                "The data_collator joins rows, so each answer is scored on its own labels alone. "
                "For several references, use a collator that pads.",
                stacklevel=1,
            )
        elif count:
            flat = [ids for others in references for ids in others + [[]] * (count - len(others))]
            batch["references"] = _stacked(flat, IGNORED_ID).unflatten(0, (len(rows), count))
        return batch

    def _tokenised(self, row: Any) -> tuple[Any, list[list[int]]]:
        """The row as the model takes it, and the ids of its `references`."""
        is_text = isinstance(row, Mapping) and "input_ids" not in row
        if is_text and self.collate is not None:
            is_text = self.encode.tokenizer is not None and any(x in row for x in TEXT_COLUMNS)
        if not is_text and not (isinstance(row, Mapping) and "input_ids" in row):
            if self.collate is None:
                raise InputError("it is no dictionary. Give each row its columns by name.")
            return row, []  # The user's collator knows what to make of it.

        features = self.encode(row) if is_text else self._labelled(row)
        length, most = max(len(features.get(x, ())) for x in _SIDES), self.encode.max_length
        if most and length > most and not {"seq_lengths", "position_ids"} & features.keys():
            raise InputError(f"it has {length} tokens, and the model takes {most}. Shorten it.")
        given = row.get("references")
        references = []
        for reference in [given] if isinstance(given, str) else [] if given is None else given:
            if isinstance(reference, str) and is_text:
                references.append(self._split(self.encode(row, reference))[1])
            elif isinstance(reference, str) or not hasattr(reference, "__len__"):
                raise InputError("its references must be strings beside text, or lists of ids.")
            else:
                references.append(_as_list(reference))
        return features, references

    def _labelled(self, row: Row) -> dict[str, Any]:
        """A tokenised row, with labels made as TRL makes them if it has none."""
        ours = (*TEXT_COLUMNS, *_MASK_COLUMNS, "references")
        features = {name: value for name, value in row.items() if name not in ours}
        if has_media(row) and self.collate is None:
            raise InputError("it holds an image or a sound. Pass a data_collator that stacks them.")
        masks = [row[name] for name in _MASK_COLUMNS if name in row]
        if "labels" not in row and (masks or self.collate is None):
            if self.encode.is_encoder_decoder:
                raise InputError("it has no labels. Tokenise the target with text_target.")
            masks += [row["attention_mask"]] if "attention_mask" in row else []
            steps = zip(_as_list(row["input_ids"]), *masks, strict=True)
            features["labels"] = [token if all(bits) else IGNORED_ID for token, *bits in steps]
        lengths = {len(features[name]) for name in _SIDES if name in features}
        if len(lengths) > 1 and not self.encode.is_encoder_decoder:
            raise InputError(
                "its input_ids and labels differ in length. Give the prompt and the answer in "
                "both, with -100 on the prompt's labels."
            )
        return features

    def _split(self, row: Any) -> tuple[list[int], list[int]]:
        """A row's last answer, after all that the model reads before it."""
        if not (isinstance(row, Mapping) and "input_ids" in row and len(row.get("labels", ()))):
            return [], []
        ids, labels = _as_list(row["input_ids"]), _as_list(row["labels"])
        if self.encode.is_encoder_decoder:
            return ids, [label for label in labels if label != IGNORED_ID]
        start, stop = last_answer(labels, self.encode.end_ids)
        # Plain text has no prompt, so its rows are not references for one another.
        return ids[:start] or ids, labels[start:stop]

    def _padded(self, rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
        for row in rows:
            if "seq_lengths" in row:  # TRL's packed rows.
                row["position_ids"] = [i for length in row["seq_lengths"] for i in range(length)]
            elif "position_ids" not in row:
                row.setdefault("attention_mask", [1] * len(row["input_ids"]))
        for row in rows if any(map(_is_packed, rows)) else ():
            pairs = zip(row["labels"], row["position_ids"], strict=True)
            row["labels"] = [label if position else IGNORED_ID for label, position in pairs]
            row.pop("attention_mask", None)  # It would let the texts see one another.
        fillers = dict.fromkeys(["input_ids", "decoder_input_ids"], self.encode.pad_id)
        fillers["labels"] = IGNORED_ID
        names = [x for x in rows[0] if x.endswith(("_ids", "attention_mask")) or x == "labels"]
        return {name: _stacked([row[name] for row in rows], fillers.get(name, 0)) for name in names}


def has_media(row: Any) -> bool:
    """Whether the prompt of a row or a batch is more than its text."""
    return isinstance(row, Mapping) and any(map(_MEDIA_COLUMN.search, row))


def last_answer(labels: list[int], end_ids: Sequence[int]) -> tuple[int, int]:
    """Where it starts and stops. A row with no label gives (0, 0)."""
    row = torch.tensor([labels])
    numbers = answer_numbers(row, end_ids)
    places = ((numbers == last_answers(row, numbers, end_ids)) & (numbers > 0)).nonzero()[:, 1]
    return (int(places[0]), int(places[-1]) + 1) if len(places) else (0, 0)


def _is_packed(row: Row) -> bool:
    """Whether its positions start from 0 more than once, padding aside."""
    positions = row.get("position_ids", ())
    steps = zip(positions, row.get("attention_mask", itertools.repeat(1)), strict=False)
    return "seq_lengths" in row or sum(bool(real and not position) for position, real in steps) > 1


def _as_list(ids: Any) -> list[int]:
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def _stacked(rows: list, filler: int) -> torch.Tensor:
    tensors = [torch.as_tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=filler)
