"""The train step, the loop over phases, and checkpoints."""
