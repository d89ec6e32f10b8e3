"""What a run can be told, checked without TensorFlow."""
