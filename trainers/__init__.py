"""Commands, each run as `python -m trainers.<name>`."""
