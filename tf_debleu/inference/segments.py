"""Cutting texts into the sentences that a model reads, and the layout that stays outside it."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_debleu.text.patterns import SPACE, space_before, stripped
from tf_debleu.text.rows import previous, selected
from tf_debleu.text.sentences import split_sentences
from tf_debleu.text.spans import Role, Tokens

# What the sentence splitter sees for a span of each role, so that it never cuts inside one.
_IN_SKELETON = {Role.WORD: "Xx", Role.OPENER: "(", Role.CLOSER: ")"}


class Segments(NamedTuple):
    """The N parts of some texts. Each is layout, or is a sentence or more for the model."""

    tokens: Tokens  # with a row for each segment
    texts: tf.Tensor  # [N], each with the space before it
    is_layout: tf.Tensor  # [N]
    begins_block: tf.Tensor  # [N], whether it follows layout or begins its text
    lines: tf.Tensor  # [N], the text of each

    def sentences(self) -> tf.Tensor:
        """The texts, with blanks in place of layout."""
        return tf.where(self.is_layout, "", self.texts)

    def joined(self, outputs: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """`outputs` `[N, K]` as `count` texts, with the layout and indentation of the sources."""
        indented = space_before(self.texts)[:, None] + stripped(outputs)
        outputs = tf.where(self.begins_block[:, None], indented, outputs)
        outputs = tf.where(self.is_layout[:, None], self.texts[:, None], outputs)
        texts = tf.strings.unsorted_segment_join(outputs, self.lines, count)
        # A blank text stays blank, and no text ends in a space, as no line of a file does.
        return tf.strings.regex_replace(texts, rf"^{SPACE}+$|[\t\pZ]+$", "")


def segmented(
    tokens: Tokens,
    is_layout: tf.Tensor,
    should_split: Callable[[tf.Tensor], tf.Tensor],
    trusts_capitals: bool,
) -> Segments:
    """Cuts texts into blocks at their layout, and blocks into sentences.

    Args:
        tokens: of the texts.
        is_layout: for each token, whether it stays outside the model.
        should_split: says which of the blocks `[M]` to cut. One of a single sentence is blank.
        trusts_capitals: as for `split_sentences`.
    """
    begins_block = tokens.begin_row() | is_layout | previous(is_layout)
    blocks = _regrouped(tokens, begins_block)
    stand_ins = tf.gather([_IN_SKELETON.get(role, "") for role in range(6)], tokens.roles())
    skeleton = tf.where(stand_ins == "", tokens.values, space_before(tokens.values) + stand_ins)
    sentences = split_sentences(blocks.joined(skeleton), trusts_capitals=trusts_capitals)
    # A token begins a sentence if as many bytes come before it as before some sentence.
    starts, offsets = (
        tf.cumsum(tf.strings.length(x), exclusive=True) for x in (sentences.values, skeleton)
    )
    begins_sentence = tf.searchsorted(starts, offsets, "right") > tf.searchsorted(starts, offsets)
    splits = should_split(tf.where(sentences.row_lengths() > 1, blocks.joined(tokens.values), ""))
    begins = begins_block | (begins_sentence & tf.gather(splits, blocks.rows))
    segments = _regrouped(tokens, begins)
    of_first_tokens = selected(begins, is_layout, begins_block, tokens.rows)
    return Segments(segments, segments.joined(tokens.values), *of_first_tokens)


def _regrouped(tokens: Tokens, begins: tf.Tensor) -> Tokens:
    flags = tf.cast(begins, tf.int64)
    return tokens._replace(rows=tf.cumsum(flags) - 1, count=tf.reduce_sum(flags))
