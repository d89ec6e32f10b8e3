"""Whole jobs: training, loading and scoring. Input is checked before TensorFlow is imported."""
