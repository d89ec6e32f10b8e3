"""A Transformer's weights, to and from the names and shapes that Hugging Face gives them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tf_debleu import registry
from tf_debleu.errors import InputError
from tf_debleu.layers.new_rows import NewRows
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.models.weight_names import OF_NEW_ROWS, NameTable
from tf_debleu.runs.model_files import UNUSED_WEIGHTS_FILE, ModelFiles

# The same in every encoder-decoder. Tables that are tied are saved under any one of their names.
SHARED, HEAD, OUTPUT_BIAS = "shared.weight", "lm_head.weight", "final_logits_bias"
ENCODER, DECODER = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
TABLE_ROWS = {
    "shared.embeddings": SHARED,
    "shared.output_table": HEAD,
    "shared.output_bias": OUTPUT_BIAS,
    "{side}.embeddings": "{side}.embed_tokens.weight",
}
TABLE_ALIASES = dict.fromkeys([SHARED, HEAD, ENCODER, DECODER], (SHARED, DECODER, ENCODER, HEAD))

Reader = Callable[[str], np.ndarray | None]


def with_weight_layout(files: ModelFiles, paths: Sequence[Path]) -> ModelFiles:
    """Notes what the weights hold. As in `transformers`, tables that differ are not tied."""
    names = registry.imported(files.architecture.model).NAMES
    with _opened(paths, names) as read:
        tables = ((name, read(name)) for name in TABLE_ALIASES[SHARED])
        present = ((name, table) for name, table in tables if table is not None)
        first = next(present, ("", np.zeros(0)))[1]
        own = {name for name, table in present if not np.array_equal(table, first)}
        bias, unused = read(OUTPUT_BIAS), {}
        for name in ("encoder.embed_positions.weight", "decoder.embed_positions.weight"):
            if names.unused_positions and (positions := read(name)) is not None:
                unused[name] = positions[: names.unused_positions].copy()
    files = files.changed({UNUSED_WEIGHTS_FILE: safetensors.numpy.save(unused)} if unused else {})
    return files.adapted(
        own_head=bool(own),
        own_embeddings=bool(own - {HEAD}),
        output_bias=bias is not None and bool(bias.any()),
    )


class HuggingFaceWeights:
    """`weights` are variables by our names. `table` says what a file calls them."""

    def __init__(self, spec: TransformerSpec, table: NameTable, weights: Mapping[str, Any]) -> None:
        self._spec, self._table, self._weights = spec, table, weights
        self._parts: dict[str, list[str]] = {}  # of each of the file's tensors
        for ours, theirs in table.expand(spec).items():
            if not ours.endswith(OF_NEW_ROWS):
                self._parts.setdefault(theirs, []).append(ours)

    def load(
        self,
        paths: Sequence[Path],
        model_name: str,
        grow: Callable[[str, np.ndarray], np.ndarray] = lambda _, array: array,
    ) -> None:
        """Reads safetensors files, with one tensor in memory at a time.

        `grow` takes our name for a weight and its array, and inserts what the new tokens need.
        """
        with _opened(paths, self._table) as read:
            for name, parts in self._parts.items():
                arrays = map(read, (name, *self._table.aliases.get(name, ())))
                array = next((array for array in arrays if array is not None), None)
                if array is None or array.shape != self._shape(name):
                    raise InputError(
                        f"The weights of {model_name} hold no {name} of shape {self._shape(name)}, "
                        "which its config.json calls for. Get its files again, or choose another "
                        "model."
                    )
                array = array.T if self._is_transposed(name) else array[self._unused_rows(name) :]
                for part, values in zip(parts, np.split(array, len(parts), axis=-1), strict=True):
                    self._weights[part].assign(grow(part, values))

    def arrays(self, unused: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The inverse of `load`. `unused` has the rows that `load` skips; without them, zeros."""
        arrays = {}
        for name, parts in self._parts.items():
            array = np.concatenate([*map(self._values, parts)], axis=-1)
            if rows := self._unused_rows(name):
                skipped = unused.get(name, np.zeros((rows, self._spec.width), np.float32))
                array = np.concatenate([skipped, array])
            arrays[name] = np.ascontiguousarray(array.T if self._is_transposed(name) else array)
        return arrays

    def _values(self, part: str) -> np.ndarray:
        weight, ids = self._weights[part], self._spec.new_ids
        new_rows = part in self._spec.table_names and NewRows.of(self._weights, part, ids)
        return (new_rows.added_to(weight) if new_rows else weight).numpy()

    def _unused_rows(self, name: str) -> int:
        return self._table.unused_positions if self._parts[name][0].endswith(".positions") else 0

    def _shape(self, name: str) -> tuple[int, ...]:
        """In a file from before the vocabulary grew."""
        parts, new = self._parts[name], len(self._spec.new_ids)
        shape = [*self._weights[parts[0]].shape]
        shape[0] += self._unused_rows(name) - new * (parts[0] in self._spec.table_names)
        shape[-1] = shape[-1] * len(parts) - new * (name == OUTPUT_BIAS)
        return tuple(shape[::-1] if self._is_transposed(name) else shape)

    def _is_transposed(self, name: str) -> bool:
        return self._table.transposed and self._parts[name][0].endswith(".kernel")


@contextlib.contextmanager
def _opened(paths: Sequence[Path], table: NameTable) -> Iterator[Reader]:
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(safetensors.safe_open(path, "numpy")) for path in paths]
        homes = {k.removeprefix(table.optional_prefix): (f, k) for f in files for k in f.keys()}  # noqa: SIM118

        def read(name: str) -> np.ndarray | None:
            file, key = homes.get(name, (None, None))
            return file.get_tensor(key).astype(np.float32, copy=False) if file else None

        yield read
