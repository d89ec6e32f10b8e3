#!/usr/bin/env bash
# On a machine with a GPU: the losses' and the trainer's tests, then time and memory beside
# cross-entropy. It needs `pip install --requirement .ci/backends.txt "jax[cuda12]"`.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD XLA_PYTHON_CLIENT_PREALLOCATE=false
# The tests compare with float32 oracles, which TF32's products would miss.
exact=(env NVIDIA_TF32_OVERRIDE=0 JAX_DEFAULT_MATMUL_PRECISION=highest)

python -c 'import torch; print(torch.cuda.get_device_name(), torch.__version__)'
python -c 'import jax; print(jax.devices("gpu"), jax.__version__)'

# A failure does not stop the rest, since the machine may not be had again.
status=0
for backend in torch jax; do
  KERAS_BACKEND=$backend "${exact[@]}" python -m pytest --numprocesses=8 --quiet \
    tests/losses tests/metrics/test_keras_bleu.py || status=1
done
"${exact[@]}" python -m pytest --numprocesses=8 --quiet tests/hf || status=1

for backend in torch jax; do
  KERAS_BACKEND=$backend python benchmarks/loss_speed.py || status=1
  KERAS_BACKEND=$backend python benchmarks/long_prompts.py --words=49152 --rounds=20 || status=1
done
python benchmarks/no_logits.py --rounds=20 --compile || status=1
python benchmarks/no_logits.py --rounds=20 --compile --bfloat16 || status=1
exit "$status"
