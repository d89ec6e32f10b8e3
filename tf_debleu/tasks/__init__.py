"""Whole jobs: data, model, phases and evaluation put together."""
