"""An untouched T5, converted to CTranslate2 and run in float32."""

import ctranslate2
import transformers
from turns import Turns, length_limit


def main(turns: Turns) -> None:
    name, prefix = turns.settings["model"].removeprefix("hf://"), turns.settings["prefix"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    folder = ctranslate2.converters.TransformersConverter(name).convert(str(turns.folder / "model"))
    engine = ctranslate2.Translator(
        folder, compute_type="float32", intra_threads=turns.job["threads"]
    )

    def translate(lines: list[str], beam: int) -> list[str]:
        results = engine.translate_batch(
            [[*tokenizer.tokenize(f"{prefix} {line}"), "</s>"] for line in lines],
            beam_size=beam,
            max_decoding_length=length_limit([*map(tokenizer.tokenize, lines)]),
        )
        return [tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in results]

    turns.wait(translate)


if __name__ == "__main__":
    main(Turns())
