import os

# Tests compile tiny models and run them twice, so optimising the machine code only costs time.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
