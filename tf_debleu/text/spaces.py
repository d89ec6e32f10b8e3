"""No-break spaces. Corpus readers and tokenizers keep them, as French spelling needs them."""

NO_BREAK_SPACES = "\u00a0\u202f"
