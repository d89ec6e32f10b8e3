"""The settings that tasks share, and the plan of a run. Nothing here imports TensorFlow."""
