"""The same as `tf-debleu export`."""

from tf_debleu.commands import run_as_module

if __name__ == "__main__":
    run_as_module("export")
