"""A pretrained encoder-decoder. Each architecture is a subclass."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.models.first_rows import first_rows, typical_size
from tf_debleu.models.hf_weights import HuggingFaceWeights
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.models.text_model import Assets
from tf_debleu.models.transformer import Transformer
from tf_debleu.runs.arrays import Arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ADAPTATION_FILE, ModelFiles
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.sentence_pieces import SentencePieceTokenizer
from tf_debleu.text.tokenizer import Tokenizer
from tf_debleu.text.tokenizer_files import VOCABULARY_FILE, TokenizerFiles, read_tokenizer

ModelConfig = Mapping[str, Any]  # a config.json
# At the architecture's usual learning rate, a new row can change by its own size in so many steps.
_STEPS_TO_LEARN_A_ROW = 200


class Frame(NamedTuple):
    """The ids that a model expects around a text."""

    before_source: list[int]
    before_target: list[int]  # The last is the decoder's start token.
    after_source: int | None = None  # It follows the end token.


class PretrainedModel(Transformer):
    """A subclass gives `NAMES`, `spec_of` and the class attributes. Weights are 0 until loaded."""

    DEFAULT_IDS: ClassVar[Mapping[str, int]]  # for a config that lacks them
    # What an export's config.json says, beside what the model came with.
    EXPORTED_CONFIG: ClassVar[Mapping[str, Any]]

    def __init__(self, files: ModelFiles, dropout_rate: float, prefix: str, freeze: str) -> None:
        self.files, self.prefix, self._freeze = files, prefix.strip(), freeze
        spec, adaptation = self.spec_of(files.config), files.adaptation
        first_new = adaptation.first_new_id
        self.spec = spec = dataclasses.replace(
            spec,
            shared_embeddings=not adaptation.own_embeddings,
            tied_output=spec.tied_output and not adaptation.own_head,
            output_bias=adaptation.output_bias,
            new_ids=range(first_new, first_new + len(adaptation.new_tokens)),
        )
        self.tokenizer_files = tokens = read_tokenizer(files)
        self.frame = frame = self.frame_of(tokens.ids)
        *target_lead, start = frame.before_target
        pad, end = self.token_id("pad"), self.token_id("eos")
        supported(files.generation, "forced_eos_token_id", end, [end])
        special = SpecialIds(pad, start, end, tokens.ids["<unk>"])
        if not all(0 <= i < spec.decoder.vocabulary_size for i in (*special, *target_lead)):
            raise ValueError("it names a token that the model has no embedding for")
        source, target = self.tokenizers(tokens, special)
        target.copies_unknowns, target.banned = not adaptation.spells_targets, self._banned(special)
        source.copied_characters = adaptation.copied_characters
        lead = frame.before_source + self.prefix_ids(source, target)
        super().__init__(
            spec, (source, target), dropout_rate, lead, target_lead, frame.after_source
        )
        self.hugging_face = HuggingFaceWeights(spec, self.NAMES, self.weights)

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        assert assets.files
        settings: Any = config.settings  # the translation task's
        return cls(assets.files, settings.dropout, settings.prefix, settings.freeze)

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        raise NotImplementedError

    def token_id(self, role: str) -> int:
        """`role` is such as "pad" or "decoder_start"."""
        key = f"{role}_token_id"
        found = (self.files.generation.get(key), self.files.config.get(key), self.DEFAULT_IDS[role])
        ids = next(np.ravel(value) for value in found if value is not None)
        if len(ids) != 1:
            raise ValueError(f"it has {len(ids)} values of {key}, and only one is supported")
        return int(ids[0])

    def frame_of(self, ids: Mapping[str, int]) -> Frame:
        forced = self.files.generation.get("forced_bos_token_id")
        return Frame([], [self.token_id("decoder_start"), *([] if forced is None else [forced])])

    def tokenizers(self, files: TokenizerFiles, special: SpecialIds) -> tuple[Tokenizer, Tokenizer]:
        """The source's and the target's."""
        size, kind = self.spec.decoder.vocabulary_size, self.files.tokenizer_class
        if kind == "MBart50Tokenizer":  # Its normaliser strips the text before a special token.
            added = [x._replace(lstrip=x.lstrip or not x.normalized) for x in files.added]
            files = files._replace(added=added)
        keeps_spaces = bool(files.added) and kind in ("NllbTokenizer", "MBart50Tokenizer")
        make = functools.partial(
            SentencePieceTokenizer, files, size=size, special=special, keeps_spaces=keeps_spaces
        )
        models, after_text = [*files.models.values()], keeps_spaces and bool(self.prefix)
        target = make(models[-1])
        is_same = len(models) == 1 and not after_text
        return target if is_same else make(models[0], after_text=after_text), target

    def prefix_ids(self, source: Tokenizer, target: Tokenizer) -> list[int]:
        return source.encode(tf.constant([self.prefix])).to_list()[0]

    def initializer(self, name: str) -> str:
        return "zeros"

    def load_safetensors(self, paths: Sequence[Path]) -> None:
        self.hugging_face.load(paths, self.files.name, self._with_new_tokens)
        for name in self.spec.table_names if self.spec.new_ids else ():
            self.weights[f"{name}.gains"].assign(self._gains(self.weights[name].numpy()))

    def grown_arrays(self, arrays: Arrays) -> Arrays:
        """A run's stored weights, with rows for any tokens that were added since."""
        count, stored, arrays = len(self.spec.new_ids), self.NAMES.expand(self.spec), dict(arrays)
        if unread := arrays.keys() - stored.values():
            raise InputError(
                f"The stored weights hold {min(unread)}, which the model in {self.files.name} "
                f"lacks. Restore that folder, with its {ADAPTATION_FILE}."
            )
        for name in [*self.spec.table_names, "shared.output_bias"] if count else ():
            if (key := stored.get(name, "")) not in arrays:
                continue
            arrays[key] = table = self._with_new_tokens(name, arrays[key])
            for suffix, width in ((".changes", self.spec.width), (".gains", 1)):
                if name + suffix in stored:
                    old = arrays.get(key + suffix, np.zeros((0, width), np.float32))[:count]
                    arrays[key + suffix] = np.pad(old, [(0, count - len(old)), (0, 0)])
            if (gains := arrays.get(f"{key}.gains")) is not None:
                arrays[f"{key}.gains"] = np.where(gains > 0, gains, self._gains(table))
        return arrays

    def variable_groups(self) -> dict[str, list[Any]]:
        groups: dict[str, list[Any]] = {"generator": [], "frozen": []}
        for name, weight in self.weights.items():
            groups["frozen" if self._is_frozen(name) else "generator"].append(weight)
        return groups

    def _is_frozen(self, name: str) -> bool:
        if name.endswith((".changes", ".gains", ".output_bias")):
            return not name.endswith(".changes")
        if name in self.spec.table_names:
            return self._freeze != "none"
        # Weights that come before the encoder's blocks count as part of the first.
        if self._freeze == "lower" and (block := re.match(r"encoder\.(?!final)(\d*)", name)):
            return int(block[1] or 0) < self.encoder.sizes.layers // 2
        return self._freeze == "encoder" and name.startswith("encoder.")

    def _with_new_tokens(self, name: str, array: np.ndarray) -> np.ndarray:
        """Inserts the last of the new tokens, as many as `array` lacks."""
        size, new_ids = self.spec.decoder.vocabulary_size, self.spec.new_ids
        is_bias = name == "shared.output_bias"
        count = size - array.shape[is_bias] if is_bias or name in self.spec.table_names else 0
        if not 0 < count <= len(new_ids):
            return array
        place = new_ids.stop - count
        if is_bias:
            return np.insert(array, [place] * count, np.median(array), axis=1)
        ids = self.tokenizer_files.ids.items()
        old_ids = {t: i - count * (i >= place) for t, i in ids if not place <= i < new_ids.stop}
        rows = first_rows(array, self.files.adaptation.new_tokens[-count:], old_ids)
        return np.concatenate([array[:place], rows, array[place:]])

    def _gains(self, table: np.ndarray) -> np.ndarray:
        adaptation, rate = self.files.adaptation, self.files.architecture.learning_rate
        paces = [[adaptation.paces.get(token, 1.0)] for token in adaptation.new_tokens]
        return np.array(paces, np.float32) * (typical_size(table) / (_STEPS_TO_LEARN_A_ROW * rate))

    def _banned(self, special: SpecialIds) -> list[tuple[int, ...]]:
        """What the model's generation_config.json bans, and the tokens that no text needs."""
        settings, size = self.files.generation, self.spec.decoder.vocabulary_size
        ids = [special.pad, *settings.get("suppress_tokens", [])]
        if self.files.architecture.byte_level:  # BART's decoder starts from <s>.
            ids.append(special.start)
        if VOCABULARY_FILE in self.files.contents and not self.files.architecture.byte_level:
            # `transformers` decodes these tokenizers' spare ids as "<unk>".
            ids += set(range(size)).difference(self.tokenizer_files.ids.values())
        runs = [(i,) for i in ids] + [tuple(run) for run in settings.get("bad_words_ids", [])]
        runs += [(special.start, i) for i in settings.get("begin_suppress_tokens", [])]
        return sorted({run for run in runs if run not in ((), (special.end,))})


def supported(config: ModelConfig, key: str, *values: Any) -> Any:
    """The config's value for `key`, which must be among `values`. The first is the default."""
    if config.get(key) not in (None, *values):
        raise InputError(
            f"The model has {key}={config[key]}, and only {' or '.join(map(str, values))} is "
            "supported. Choose another model."
        )
    return config.get(key) or values[0]
