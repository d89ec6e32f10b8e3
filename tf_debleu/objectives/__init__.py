"""Loss terms: each picks a feed, decodes, and calls a loss. None touches an optimizer."""
