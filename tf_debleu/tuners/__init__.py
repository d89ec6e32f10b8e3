"""Fine-tuning a user's own decoder through Keras's `fit`."""
