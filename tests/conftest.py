import gc
import os
import sys

import pytest

# Each of pytest's workers has a core, and tiny models gain nothing from a second.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A command's outputs are compared with this process's, and other kernels may break a tie otherwise.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Tracing makes millions of objects, and the collector would keep going through them.
gc.set_threshold(100_000, 50, 100)
# Tests compile tiny models and run them twice, so optimising the machine code only costs time.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
if os.environ.get("KERAS_BACKEND") == "jax":
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
    os.environ["XLA_FLAGS"] += " --xla_cpu_parallel_codegen_split_count=1"
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"  # To shard a batch over.


@pytest.fixture(autouse=True, scope="module")
def spare_needless_work():
    if "tensorflow" in sys.modules:
        # TensorFlow keeps every graph that has a custom gradient: gigabytes, over all modules.
        registry = sys.modules["tensorflow.python.framework.ops"]._gradient_registry._registry
        for name in [name for name in registry if name.startswith("CustomGradient-")]:
            del registry[name]
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    # Most graphs here run too few times to repay Grappler. Commands in new processes keep it.
    if tf := sys.modules.get("tensorflow"):
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
