"""Strings to strings, in Python and as a SavedModel."""
