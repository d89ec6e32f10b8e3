"""Strings to ids and back, in core TensorFlow ops so that an export needs no add-on."""
