"""A Hugging Face export in `transformers` and in CTranslate2, in an environment of their own.

python serve_export.py FOLDER    reads its model/ and batches.json, and writes answers.json
"""

import json
import sys
import time
from pathlib import Path

import ctranslate2
import transformers


def main(folder: Path) -> None:
    batches, name = json.loads((folder / "batches.json").read_text()), str(folder / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    prefix, search = getattr(model.config, "prefix", None) or "", model.generation_config
    converter = ctranslate2.converters.TransformersConverter(name)
    converted = converter.convert(str(folder / "converted"), quantization="int8")
    engine = ctranslate2.Translator(converted, compute_type="int8", intra_threads=1)
    # CTranslate2 reads no generation_config.json. The first mBART starts from its language token.
    first = search.forced_bos_token_id
    if type(tokenizer).__name__ == "MBartTokenizer":
        first = search.decoder_start_token_id
    lead = [] if first is None else [tokenizer.convert_ids_to_tokens(first)]

    def in_transformers(lines: list[str], beam: int, limit: int) -> list[str]:
        inputs = tokenizer(lines, padding=True, return_tensors="pt")
        ids = model.generate(**inputs, num_beams=beam, max_length=limit)
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    def in_ctranslate2(lines: list[str], beam: int, limit: int) -> list[str]:
        results = engine.translate_batch(
            [*map(tokenizer.convert_ids_to_tokens, tokenizer(lines).input_ids)],
            [lead] * len(lines) if lead else None,
            beam_size=beam,
            length_penalty=1.0 if search.length_penalty is None else search.length_penalty,
            max_decoding_length=limit,
            disable_unk=True,
        )
        ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    def translate(function, batches: list[list[str]], beam: int) -> list[str]:
        outputs = []
        for batch in batches:
            limit = 2 * max(map(len, tokenizer(batch).input_ids)) + 11 + len(lead)  # as ours is
            outputs += function([prefix + line for line in batch], beam, limit)
        return outputs

    answers = {}
    for label, function in {
        "transformers": in_transformers,
        "CTranslate2 int8": in_ctranslate2,
    }.items():
        translate(function, [batches[0][:2]], search.num_beams)
        began = time.process_time()
        outputs = translate(function, batches, search.num_beams)
        answers[label] = {"outputs": outputs, "seconds": time.process_time() - began}
        answers[label]["greedy"] = translate(function, batches, 1)
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
