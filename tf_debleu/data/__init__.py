"""Batches of ids."""
