"""OpenNMT-tf's Transformer, converted to CTranslate2 and run in float32."""

import ctranslate2
from turns import Turns, join_pieces, length_limit


def main(turns: Turns) -> None:
    engine = ctranslate2.Translator(
        str(turns.folder / "ctranslate2"),
        compute_type="float32",
        intra_threads=turns.job["threads"],
    )

    def translate(sources: list[list[str]], beam: int) -> list[str]:
        results = engine.translate_batch(
            [[*pieces, "</s>"] for pieces in sources],
            beam_size=beam,
            max_decoding_length=length_limit(sources),
        )
        return [join_pieces(result.hypotheses[0]) for result in results]

    turns.wait(translate)


if __name__ == "__main__":
    main(Turns())
