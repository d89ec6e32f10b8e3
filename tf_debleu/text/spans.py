"""Finding the spans that no model may change: placeholders, tags, addresses, code and layout."""

from collections.abc import Collection
from typing import NamedTuple, Self

import tensorflow as tf

from tf_debleu.text.patterns import (
    CLUSTERED,
    IDEOGRAPHIC,
    LETTER,
    SPACE,
    WIDE_MARKS,
    contains,
    find_all,
    matches,
    split_around,
    stripped,
    valid_text,
)
from tf_debleu.text.rows import rows_of, selected


class Role:
    """What a token does in its sentence."""

    PLAIN = 0  # not a span
    WORD = 1  # stands where a word would, as a placeholder or an address does
    OPENER = 2  # begins a stretch of words, as <b> does
    CLOSER = 3
    SIGN = 4  # can be left out of a sentence, as an emoji can
    LAYOUT = 5  # separates texts, as a line break does


class Kind(NamedTuple):
    name: str  # among `config.text.SPAN_KINDS`, unless it is always protected
    role: int
    pattern: str


# RE2 cannot look ahead, so `_flagged` first puts these noncharacters beside what is a span only
# in its context, such as Markdown's stars. No token keeps them, so other modules may use them too.
OPENED, CLOSED = "\ufdd0", "\ufdd1"
_INVISIBLE = "\u00ad\u2060\ufeff"  # the soft hyphen, and the word joiners
_EDGE = rf"[^\s*_~{OPENED}{CLOSED}]"
_TARGET = r"\]\((?:[^()\n]|\([^()\n]*\))*\)"
_PAIRS = (
    rf"(!?\[)([^\[\]\n]*)({_TARGET})",
    r"(\*{2,3})([^\s*](?:[^\n]*?[^\s*])??)(\*{2,3})\B",
    rf"\B(\*)({_EDGE}(?:[^*\n]*{_EDGE})?)(\*)\B",
    rf"\b(__)({_EDGE}[^_\n]* [^_\n]*{_EDGE})(__)\b",
    rf"\b(_)({_EDGE}(?:[^_\n]*{_EDGE})?)(_)\b",
    rf"(~~)({_EDGE}(?:[^~\n]*{_EDGE})?)(~~)",
)
_EMPHASIS = r"\*{1,3}|__?|~~"

_IN_PATH = rf"[^\s\pZ\pC<>()\"“”«»`{IDEOGRAPHIC}{CLUSTERED}{WIDE_MARKS}]"
# A URL's path. Trailing punctuation and an unmatched closing bracket belong to the sentence.
_PATH = rf"(?:{_IN_PATH}|\([\w-]*\))*(?:{LETTER}|[/=#}}-]|\([\w-]*\)s?)"
_LABEL = r"[A-Za-z0-9-]+\."
_HOST = f"(?:{_LABEL})+"
_LINK = rf"(?:(?i:[a-z]{{2,8}}://|www\.|mailto:)|{_HOST}[a-z]{{2,6}}/){_PATH}"
_LONG_LABEL = r"[A-Za-z0-9-]*[A-Za-z][A-Za-z0-9-]+\."
_COUNTRIES = (
    "ai|ar|au|bg|br|ca|ch|cl|cn|co|cz|de|dk|ee|es|eu|fi|fr|gr|hk|hr|hu|ie|il|ir|jp|kr|lt|lu|lv|mx"
    "|nl|nz|pl|pt|ro|ru|se|sg|si|sk|th|tr|tv|tw|ua|uk|vn|za"
)
# An ending that is also a word needs two labels before it, since "good.it was" only lacks a space.
_DOMAIN = (
    rf"(?:{_LABEL})*(?:{_LABEL}{_LONG_LABEL}(?:at|be|in|is|it|me|no|us|app|dev|info)"
    rf"|{_LONG_LABEL}(?:{_COUNTRIES})|{_LABEL}(?:com|org|net|edu|gov|io|biz))\b/?"
)
_EMAIL = rf"(?:{LETTER}|[.+%-])*{LETTER}@(?:(?:{LETTER}|-)+\.)+[A-Za-z]{{2,}}"
# An emoji includes its skin tone and any emoji joined to it. A flag is two regional indicators.
_PICTURE = r"[\x{2190}-\x{2bff}\x{1f000}-\x{1faff}][\pM\x{1f3fb}-\x{1f3ff}\x{e0020}-\x{e007f}]*"
_EMOJI = rf"[\x{{1f1e6}}-\x{{1f1ff}}]{{2}}|{_PICTURE}(?:\x{{200d}}{_PICTURE})*"

_WIDTH = r"[-+#0']*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|z)?"
# A placeholder that takes its value by its position among the others.
POSITIONAL = rf"%{_WIDTH}[sdfiux@]|\{{(?:[:!][^{{}}]*)?\}}"
# With Apple's, Ruby's, Qt's and strftime's. "50%off" and "100%ig" hold none.
_PRINTF = (
    rf"%(?:\d+\$)?#@\w+@|%<\w+>{_WIDTH}[sdfgiux]\b|\B%<\w+>{_WIDTH}[sdf]|%L(?:\d\d?|n)\b"
    rf"|%(?:\([\w.-]+\)|\d+\$){_WIDTH}[A-Za-z@]|%[A-Z_]{{2,}}%|%%|%{_WIDTH}(?:[sd]\b|@)"
    rf"|\B%{_WIDTH}(?:[A-Za-z]\b|[sdf])|%\d{{1,2}}\b"
)
# As in Python, ICU, Jinja, Mustache and Ruby.
_BRACES = r"[$%#]?\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*\})*\})*\}|<%[^\n]*?%>|\[\[ ?[\w.:-]+ ?\]\]"
_VARIABLE = r"\$\([A-Za-z_][\w.:-]*\)|\B\$(?:t\([\w.:-]+\)|[A-Za-z_]\w+\$?)|\B:[a-z]\w+|\b__\w+__\b"
# What shows that the "$1" before it begins a price.
_REST_OF_PRICE = r"[.,]\d|\pZ\d{3}\b|[\pZ-](?i:(?:m|b|tr)illi|(?:thousand|bn|mio|mrd)\b)"
_QUOTE_ENTITY = r"&#(?:0*3[49]|821[67]|822[01]|(?i:x0*2[27]|x201[89cd]));"
_ENTITY = r"&(?:amp|nbsp|[lg]t|[mn]dash|hellip|copy|reg|trade|#\d{1,7}|#(?i:x[\da-f]{1,6}));"
_BRANCH = r"\s*(?:=\d+|\w+)\s*\{"
# The syntax around the branches of ICU's plural and select. Each branch is a text of its own.
_ICU_START = rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?{_BRANCH}"
_ICU = rf"{_ICU_START}|\}}{_BRANCH}|\}}\s*\}}"
_ATTRIBUTES = r"""(?:\s+[^\s<>="'/,]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+))?)*\s*"""
_BLOCKS = (
    "p|br|hr|div|h[1-6]|[uod]l|li|d[dt]|table|t[rdh]|thead|tbody|blockquote|title|html|head|body"
    "|section|article|header|footer|nav|option"
)
_BB_CODE = "(?:[bius]|url|color|size|quote)"
_NAMES = (
    r"\B(?:~|\.\.?)/[\w./-]*[\w/]|\B/\w[\w.-]*/[\w./-]*[\w/]|\b[A-Z]:\\[\w.\\-]*[\w\\]",
    rf"\B--[a-z][\w-]*\w|\b[A-Za-z_][\w.]*\(\)|[A-Za-z]{LETTER}*_\w*[A-Za-z0-9](?:\.[a-z]\w*)*",
    r"\b\w[\w.-]*\.(?:txt|pdf|csv|json|xml|ya?ml|html?|py|js|exe|zip|png|jpe?g|docx?|xlsx?)\b",
)


def _elements(*names: str) -> str:
    return "|".join(f"<{name}{_ATTRIBUTES}>(?s:.*?)</{name}>" for name in names)


def _or_in_brackets(pattern: str) -> str:
    """A model that is not shown an address should not be shown its empty brackets."""
    return rf"[(<](?:{pattern})[)>]|{pattern}"


# Where two kinds begin at the same place, the earlier one counts.
_AT_LINE_START = (
    Kind("code", Role.LAYOUT, r"```[^`\n]*(?:\n(?s:.*?)```|(?m:$))"),
    Kind("heading", Role.LAYOUT, r"(?:> ?)*#{1,6} +|(?:> ?)*> +(?:[-*+] +|\d{1,3}\. +)?"),
    Kind("bullet", Role.LAYOUT, r"[-*+•] +(?:\[[ xX]\] +)?"),
    Kind("numbering", Role.LAYOUT, r"\d{1,3}[.)] +"),
)
_ANYWHERE = (
    Kind("space", Role.LAYOUT, rf"[\r\n]+|{SPACE}+$"),
    Kind("heading", Role.LAYOUT, rf"\|{OPENED}"),  # a table's
    Kind("code", Role.LAYOUT, _elements("script", "style", "pre") + "|<!--(?s:.*?)-->"),
    Kind("braces", Role.LAYOUT, _ICU),
    Kind("printf", Role.LAYOUT, r"(?:\\[nrt])+"),
    Kind("tag", Role.LAYOUT, rf"</?(?i:{_BLOCKS}){_ATTRIBUTES}/?>"),
    Kind("code", Role.WORD, r"`[^`\s](?:[^`\n]*[^`\s])?`|" + _elements("code", "kbd")),
    Kind("email", Role.WORD, _or_in_brackets(_EMAIL)),
    Kind("link", Role.WORD, _or_in_brackets(_LINK)),
    Kind("domain", Role.WORD, _or_in_brackets(_DOMAIN)),
    Kind("printf", Role.WORD, _PRINTF),
    Kind("braces", Role.WORD, f"{_BRACES}|#{OPENED}"),  # with ICU's sign for the count
    Kind("variable", Role.WORD, _VARIABLE),
    # A kind of its own, so that pairs in which "$1" is a price unprotect nothing else.
    Kind("dollar", Role.WORD, rf"\${OPENED}\d"),
    Kind("tag", Role.WORD, rf"<\w[\w:-]*{_ATTRIBUTES}/>|<(?:img|input){_ATTRIBUTES}>"),
    Kind("tag", Role.OPENER, rf"<\w[\w:-]*{_ATTRIBUTES}>|\[{_BB_CODE}(?:=[^\]]*)?\]"),
    Kind("tag", Role.CLOSER, rf"</[\w:-]+>|\[/{_BB_CODE}\]"),
    Kind("emphasis", Role.OPENER, f"(?:{_EMPHASIS}){OPENED}"),
    Kind("emphasis", Role.CLOSER, f"{CLOSED}(?:{_EMPHASIS})"),
    Kind("anchor", Role.OPENER, rf"!?\[{OPENED}"),
    Kind("anchor", Role.CLOSER, CLOSED + _TARGET),
    # Entities for quotation marks are left to the model, since they stand inside words.
    Kind("", Role.PLAIN, _QUOTE_ENTITY),
    Kind("entity", Role.WORD, _ENTITY),
    Kind("handle", Role.WORD, rf"\B[@#]{LETTER}+"),
    Kind("name", Role.WORD, "|".join(_NAMES)),
    Kind("emoji", Role.SIGN, _EMOJI),
)
KINDS = (Kind("", Role.PLAIN, ""), *_AT_LINE_START, *_ANYWHERE)

_GAP = r"[\t\f\pZ]*"
_SPAN = (
    f"(?m:^){_GAP}(?:{'|'.join(kind.pattern for kind in _AT_LINE_START)})"
    f"|{_GAP}(?:{'|'.join(kind.pattern for kind in _ANYWHERE)})"
)
INLINE_SPAN = "|".join(kind.pattern for kind in _ANYWHERE if kind.role != Role.LAYOUT)
_WORD = rf"\p{{Sc}}?{LETTER}+(?:[.,:]\pN+)*[\p{{Sc}}%]?"
_PLAIN_TOKEN = rf"{SPACE}*(?:{_WORD}|[^\s\pZ]\pM*)"


class Tokens(NamedTuple):
    """The spans, words and punctuation of some texts. Each token has the space before it."""

    values: tf.Tensor  # string [T]
    kinds: tf.Tensor  # int32 [T], indices of `KINDS`
    rows: tf.Tensor  # int64 [T], ascending: the text of each token
    count: tf.Tensor  # int64, of the texts

    def roles(self, unprotected: tuple[str, ...] = ()) -> tf.Tensor:
        """Each token's `Role`. The kinds that are `unprotected` count as plain text.

        So does a span that holds such an address, as a tag may, or it would bring that back.
        """
        table = [Role.PLAIN if kind.name in unprotected else kind.role for kind in KINDS]
        roles = tf.gather(table, self.kinds)
        return tf.where(holds_address(self.values, unprotected), Role.PLAIN, roles)

    def keys(self) -> tf.Tensor:
        """The tokens without their space and case, for comparing."""
        return tf.strings.lower(stripped(self.values), "utf-8")

    def begin_row(self) -> tf.Tensor:
        return self.rows != tf.pad(self.rows, [[1, 0]], constant_values=-1)[:-1]

    def joined(self, values: tf.Tensor) -> tf.Tensor:
        """The texts that `values`, one in place of each token, make."""
        return tf.strings.unsorted_segment_join(values, self.rows, self.count)

    def total(self, amounts: tf.Tensor) -> tf.Tensor:
        """For each text, the sum of its tokens' `amounts`, which may be flags."""
        return tf.math.unsorted_segment_sum(tf.cast(amounts, tf.int64), self.rows, self.count)

    def taken(self, rows: tf.Tensor) -> tuple[Self, tf.Tensor]:
        """The texts `rows`, which may repeat, and the index here of each of their tokens."""
        starts, ends = (tf.searchsorted(self.rows, rows, side) for side in ("left", "right"))
        splits, places = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1)
        new_rows = rows_of(tf.RaggedTensor.from_row_splits(places, splits, validate=False))
        values, kinds = tf.gather(self.values, places), tf.gather(self.kinds, places)
        return type(self)(values, kinds, new_rows, tf.size(rows, tf.int64)), places


# A graph calls this several times, and a function of its own is traced only once.
@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def tokenized(text: tf.Tensor) -> Tokens:
    """Joined, the tokens give each of the texts `[B]` back, but for its soft hyphens."""
    parts, is_span = split_around(_flagged(text), _SPAN, lambda rest: find_all(rest, _PLAIN_TOKEN))
    (spans,) = selected(is_span, parts.values)
    fits = [matches(spans, f"{_GAP}(?:{kind.pattern})") for kind in KINDS[1:]]
    kinds = tf.pad(1 + tf.argmax(tf.cast(fits, tf.int32), 0, tf.int32), [[1, 0]])
    flags = tf.cast(is_span, tf.int32)
    values = tf.strings.regex_replace(parts.values, f"[{OPENED}{CLOSED}]", "")
    kinds = tf.gather(kinds, tf.cumsum(flags) * flags)
    return Tokens(values, kinds, rows_of(parts), tf.size(text, tf.int64))


def holds_address(text: tf.Tensor, kinds: Collection[str]) -> tf.Tensor:
    """Whether each text has an address of one of `kinds` anywhere, even inside code or a tag."""
    found = tf.zeros_like(text, tf.bool)
    for name, pattern in (("email", _EMAIL), ("link", _LINK)):
        if name in kinds:
            found |= contains(text, pattern)
    for name, pattern in (("domain", _DOMAIN), ("handle", rf"(?:^|[^\w%#])@{LETTER}")):
        if name in kinds:  # One that is part of a longer address goes by that address's kind.
            found |= contains(tf.strings.regex_replace(text, f"{_EMAIL}|{_LINK}", " "), pattern)
    return found


def may_hold_spans(text: tf.Tensor) -> tf.Tensor:
    """`[B]`: false only if `tokenized` has nothing to find or remove. It is far quicker."""
    return contains(text, rf"{_SPAN}|[*_~|{_INVISIBLE}]|\]\(|\$1\b")


def _flagged(text: tf.Tensor) -> tf.Tensor:
    text = tf.strings.regex_replace(valid_text(text), f"[{_INVISIBLE}{OPENED}{CLOSED}]", "")
    for pair in _PAIRS:
        text = tf.strings.regex_replace(text, pair, rf"\1{OPENED}\2{CLOSED}\3")
    for sign, context in ((r"\|", r"(?m:^) *\|[^\n]*\|"), (r"(?:[{(]|[^#>\s] +)#\B", _ICU_START)):
        flagged = tf.strings.regex_replace(text, sign, rf"\0{OPENED}")
        text = tf.where(contains(text, context), flagged, text)
    # Placeholders count from $1, so in a text without that one, "$5" is a price.
    flagged = tf.strings.regex_replace(text, r"\B\$(\d)\b", rf"${OPENED}\1")
    flagged = tf.strings.regex_replace(flagged, rf"\${OPENED}(\d(?:{_REST_OF_PRICE}))", r"$\1")
    return tf.where(contains(flagged, rf"\${OPENED}1"), flagged, text)
