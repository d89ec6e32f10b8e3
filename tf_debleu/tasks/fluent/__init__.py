"""Style transfer from a pretrained model: `--preset=fluent`."""
