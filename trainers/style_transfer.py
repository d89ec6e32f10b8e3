"""The same as `tf-debleu style_transfer`."""

from tf_debleu.commands import run_as_module

if __name__ == "__main__":
    run_as_module("style_transfer")
