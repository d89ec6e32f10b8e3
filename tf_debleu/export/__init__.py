"""A pretrained run in the form that other libraries read."""
