"""The run folder: its config, its files, and opening those of older formats."""
