"""Translation, and any other task that has pairs of texts."""
