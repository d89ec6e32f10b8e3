"""What the tokenizers of pretrained models share."""

import re
from collections.abc import Iterable, Sequence

import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import CUT, matches, split_at_cuts
from tf_debleu.text.rows import counted, following, in_rows, padded, places_of, selected
from tf_debleu.text.tokenizer import Tokenizer, Vocabulary
from tf_debleu.text.tokenizer_files import AddedToken, TokenizerFiles

# With `\pZ`, the whitespace of `str.split`, so that served text is split as corpus files are. NUL
# counts too, since it would make an output file binary.
_SPACES = r"\s\v\x00\x1c-\x1f\x{85}"


class PretrainedTokenizer(Tokenizer):
    """`tokens` has an entry for each of the model's ids. Reserved ids decode to nothing.

    A subclass gives `split_between`, for the text between added tokens, and `join`.
    """

    def __init__(self, tokens: Sequence[bytes], special: SpecialIds, files: TokenizerFiles) -> None:
        super().__init__()
        self.special, reserved = special, {*files.reserved, special.pad, special.end}
        # A model may be forced to begin with any token. One that is ordinary text is written.
        reserved |= {special.start}.intersection(files.ids[x.content] for x in files.added)
        self._opening = b"" if special.start in reserved else tokens[special.start]
        tokens = [b"" if i in reserved else token for i, token in enumerate(tokens)]
        self.vocabulary = Vocabulary(tokens, special.unknown, reserved)
        added = [token for token in files.added if files.ids[token.content] not in reserved]
        self.added_tokens = frozenset(token.content for token in added)
        self._added = _any_of(added)
        self._strip_left = _any_of(token for token in added if token.lstrip)
        self._strip_right = _any_of(token for token in added if token.rstrip)

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        text = self.cleaned(text)
        if not self._added:
            return self.split_between(text)
        parts = split_at_cuts(self.cut_at_added(text))
        is_added = places_of(parts) % 2 == 1
        pieces = self.split_between(tf.where(is_added, "", parts.values))
        values, rows = selected(is_added, parts.values, tf.range(pieces.nrows()))
        added = in_rows(values, rows, pieces.nrows())
        tokens = tf.concat([pieces, added], axis=1)  # one row for each part
        splits = tf.gather(tokens.row_splits, parts.row_splits)
        return tf.RaggedTensor.from_row_splits(tokens.values, splits, validate=False)

    def cleaned(self, text: tf.Tensor) -> tf.Tensor:
        return one_line(text)

    def cut_at_added(self, text: tf.Tensor) -> tf.Tensor:
        """Puts `CUT` on both sides of each added token."""
        if self._strip_left:
            text = tf.strings.regex_replace(text, f" ({self._strip_left})", r"\1")
        if self._strip_right:
            text = tf.strings.regex_replace(text, f"({self._strip_right}) ", r"\1")
        return tf.strings.regex_replace(text, self._added, rf"{CUT}\0{CUT}")

    def split_between(self, text: tf.Tensor) -> tf.RaggedTensor:
        raise NotImplementedError

    def decode(self, ids: tf.Tensor, unknown_text: tf.Tensor | str = "") -> tf.Tensor:
        tokens = tf.where(tf.equal(ids, self.special.unknown), unknown_text, self.tokens(ids))
        paddings = [[0, 0]] * (len(ids.shape) - 1) + [[1, 0]]
        return self.join(tf.pad(tokens, paddings, constant_values=self._opening))

    def can_spell(self, text: tf.Tensor) -> tf.Tensor:
        ids = self.encode(text)
        return counted(ids, ids.values == self.special.unknown) == 0

    def decode_copying_unknowns(
        self, tokens: tf.RaggedTensor, source_ids: tf.Tensor, output_ids: tf.Tensor
    ) -> tf.Tensor:
        """Text `[B, K]` for `output_ids` `[B, K, T]`. `tokens` and `source_ids` are the source's.

        T5 has no "ş", so it reads and writes "Beşiktaş" as `Be <unk> ik t a <unk>`. Each output
        `<unk>` takes the text of the source's that has the same neighbours, or else the same rank.
        """
        unknown = self.special.unknown
        same = tf.cast(tf.equal(output_ids[..., None], source_ids[:, None, None]), tf.int32)
        same = tf.pad(same, [[0, 0], [0, 0], [1, 1], [1, 1]])  # [B, K, T + 2, S + 2]
        same_before, same_after = same[:, :, :-2, :-2], same[:, :, 2:, 2:]
        output_ranks, source_ranks = (
            tf.cumsum(tf.cast(tf.equal(ids, unknown), tf.int32), axis=-1)
            for ids in (output_ids, source_ids)
        )
        same_rank = tf.cast(output_ranks[..., None] == source_ranks[:, None, None], tf.int32)
        # In `<unk> nderung` it is a letter of that word, and no other text of the source.
        in_word = following(matches(self.tokens(output_ids), r"\pL.*"))[..., None]
        possible = tf.equal(source_ids, unknown)[:, None, None] & (~in_word | (same_after > 0))
        fits = tf.where(possible, 2 * (same_before + same_after) + same_rank, -1)
        texts = tf.gather(padded(tokens), tf.argmax(fits, axis=3), batch_dims=1)
        return self.decode(output_ids, tf.where(tf.reduce_any(possible, axis=3), texts, ""))


def one_line(text: tf.Tensor, *, keep_typographic: bool = False) -> tf.Tensor:
    """Valid UTF-8, with single spaces between words and none around them.

    `keep_typographic` keeps no-break and other Unicode spaces between words, as BART reads them.
    """
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
    text = tf.strings.regex_replace(text, rf"^[{_SPACES}\pZ]+|[{_SPACES}\pZ]+$", "")
    typographic = "" if keep_typographic else r"\pZ"
    return tf.strings.regex_replace(text, rf"[{_SPACES}{typographic}]+", " ")


def _any_of(tokens: Iterable[AddedToken]) -> str:
    """A pattern that prefers the longest."""
    return "|".join(map(re.escape, sorted((x.content for x in tokens), key=len, reverse=True)))
