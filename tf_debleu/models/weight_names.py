"""Tables from our names for a Transformer's weights to the names that they have elsewhere."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tf_debleu.models.spec import TransformerSpec, weight_shapes

_HUGGING_FACE = {".kernel": ".weight", ".bias": ".bias", ".gamma": ".weight", ".beta": ".bias"}
# Only a run stores these. A file has them added to their table.
OF_NEW_ROWS = (".changes", ".gains")


class NameTable(NamedTuple):
    """`layers` maps our name of a layer, or of an embedding table, to the other name.

    `{side}` stands for "encoder" and "decoder", and `{n}` for each block's number. Rows that a spec
    has no use for are ignored. Layers with the same other name are fused along their outputs.

    Do not reorder rows: a model's variables take their order from them, and a checkpoint stores
    the optimizer's state in that order.
    """

    layers: Mapping[str, str]
    suffixes: Mapping[str, str] = _HUGGING_FACE  # of the weights of a layer
    # The rest describes a safetensors file.
    transposed: bool = True  # Its kernels are `[outputs, inputs]`.
    unused_positions: int = 0  # rows that come before position 0 in its position embeddings
    aliases: Mapping[str, Sequence[str]] = {}  # Tied weights are saved under any one name.
    optional_prefix: str = "model."  # of every name, if the model was saved with a head

    def expand(self, spec: TransformerSpec) -> dict[str, str]:
        """The other name of each weight of `spec`, by our name."""
        shapes, names = weight_shapes(spec), {}
        suffixes = {"": "", **self.suffixes} | {suffix: suffix for suffix in OF_NEW_ROWS}
        for side, stack in spec.stacks.items():
            for _, rows in itertools.groupby(self.layers, lambda row: "{n}" in row):
                for n, row, suffix in itertools.product(range(stack.layers), rows, suffixes):
                    name = row.format(side=side, n=n) + suffix
                    if name in shapes and name.startswith((side, "shared")):
                        names[name] = self.layers[row].format(side=side, n=n) + suffixes[suffix]
        return names


def attention_rows(ours: str, theirs: str, roles: str) -> dict[str, str]:
    """Rows for the query, key, value and output. Each of `roles` replaces the `*` in `theirs`."""
    pairs = zip(("query", "key", "value", "output"), roles.split(), strict=True)
    return {f"{ours}.{role}": theirs.replace("*", other) for role, other in pairs}
