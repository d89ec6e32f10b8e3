"""Small types and helpers that losses, layers and decoding all use."""
