"""The built-in translator: a pre-norm Transformer (Vaswani et al. 2017)."""

from typing import Self, cast

from tf_debleu.models.spec import StackSpec, TransformerSpec
from tf_debleu.models.text_model import Assets
from tf_debleu.models.transformer import Transformer
from tf_debleu.models.weight_names import NameTable, attention_rows
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.settings import TranslationSettings

# A run's checkpoints store the weights under these names.
_LAYERS = {
    "encoder.embeddings": "source_embedding/table",
    "decoder.embeddings": "target_embedding/table",
    **attention_rows(
        "encoder.{n}.self_attention",
        "encoder_{n}/self_attention_layer/*",
        "query key value attention_output",
    ),
    "encoder.{n}.self_attention.norm": "encoder_{n}/self_attention_layer_norm",
    "encoder.{n}.feed_forward.norm": "encoder_{n}/feedforward_layer_norm",
    "encoder.{n}.feed_forward.hidden": "encoder_{n}/feedforward_intermediate_dense",
    "encoder.{n}.feed_forward.output": "encoder_{n}/feedforward_output_dense",
    "decoder.{n}.self_attention.query": "decoder_{n}/decoder_{n}_past/decoder_{n}_past_query",
    "decoder.{n}.self_attention.key": "decoder_{n}/decoder_{n}_past_key",
    "decoder.{n}.self_attention.value": "decoder_{n}/decoder_{n}_past_value",
    "decoder.{n}.self_attention.output": "decoder_{n}/decoder_{n}_past/decoder_{n}_past_merge",
    "decoder.{n}.cross_attention.query": "decoder_{n}/decoder_{n}_source/decoder_{n}_source_query",
    "decoder.{n}.cross_attention.key": "decoder_{n}_source_key",
    "decoder.{n}.cross_attention.value": "decoder_{n}_source_value",
    "decoder.{n}.cross_attention.output": "decoder_{n}/decoder_{n}_source/decoder_{n}_source_merge",
    "decoder.{n}.self_attention.norm": "decoder_{n}/past_norm",
    "decoder.{n}.cross_attention.norm": "decoder_{n}/source_norm",
    "decoder.{n}.feed_forward.norm": "decoder_{n}/feed_norm",
    "decoder.{n}.feed_forward.hidden": "decoder_{n}/widen",
    "decoder.{n}.feed_forward.output": "decoder_{n}/narrow",
    "{side}.final_norm": "{side}_norm",
}


class TransformerTranslator(Transformer):
    NAMES = NameTable(_LAYERS, {f".{s}": f"/{s}" for s in ("kernel", "bias", "gamma", "beta")})

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        settings = cast(TranslationSettings, config.settings)
        source, target = assets.piece_tokenizers()
        width = settings.embedding_size
        sizes = settings.layers, settings.heads, width // settings.heads, settings.hidden_size
        spec = TransformerSpec(
            width,
            # One dropout for a whole block is faster than one for each sublayer.
            encoder=StackSpec(source.vocabulary.size, *sizes, dropout_after="block"),
            decoder=StackSpec(
                target.vocabulary.size, *sizes, attention_bias=False, own_dropout_streams=True
            ),
            positions="sinusoidal",
            shared_embeddings=False,
            embedding_scale=width**0.5,
        )
        return cls(spec, (source, target), settings.dropout)
