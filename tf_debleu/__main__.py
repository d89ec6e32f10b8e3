"""`python -m tf_debleu NAME` is `tf-debleu NAME`."""

from tf_debleu.commands import main

if __name__ == "__main__":
    main(prefix="python -m tf_debleu ")
