"""The spaces that readers and tokenizers both keep, since many languages spell with them."""

NO_BREAK_SPACES = "\u00a0\u202f"
