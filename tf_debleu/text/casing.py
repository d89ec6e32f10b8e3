"""Upper and lower case. TensorFlow's ops take no language, so they get Turkish i and I wrong."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

# A few borrowed names, such as Erdoğan, do not make a text Turkish.
_TURKIC_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class Casing:
    """In `turkic` text, as Turkish and Azerbaijani, the capital of i is İ, and I has no dot."""

    turkic: bool = False

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Casing":
        text = "".join(texts)
        marked = sum(map(text.count, "ıİğ"))
        return cls(marked > _TURKIC_SHARE * text.count("i"))

    def lower(self, text: tf.Tensor) -> tf.Tensor:
        if self.turkic:
            text = tf.strings.regex_replace(text, "I", "ı")
        # `tf.strings.lower` would turn İ into i plus a combining dot.
        return tf.strings.lower(tf.strings.regex_replace(text, "İ", "i"), "utf-8")

    def upper(self, text: tf.Tensor) -> tf.Tensor:
        if self.turkic:
            text = tf.strings.regex_replace(text, "i", "İ")
        return tf.strings.upper(text, "utf-8")

    def capitalised(self, text: tf.Tensor) -> tf.Tensor:
        """With a capital for its first character that is not a space."""
        first, rest = (
            tf.strings.regex_replace(text, r"(?s)^([\s\pZ]*.)(.*)", part) for part in (r"\1", r"\2")
        )
        return self.upper(first) + rest
