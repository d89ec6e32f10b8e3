"""The widths of a model that is trained from scratch."""

import dataclasses
import functools

from tf_debleu.config.options import Config, option

_width = functools.partial(option, role="architecture", at_least=1, below=16_385)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WidthConfig(Config):
    embedding_size: int = _width(
        128, "Width of the embeddings, and of a Transformer.", "built_in", at_least=2
    )
    encoder_size: int = _width(128, "Units in each direction of a recurrent encoder.", "recurrent")
    hidden_size: int = _width(
        256, "Units of a recurrent decoder, or of a Transformer's feed-forward layers.", "built_in"
    )
