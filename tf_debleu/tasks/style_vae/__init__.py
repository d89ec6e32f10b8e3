"""Style transfer from scratch, with the paper's controllable VAE."""
