import unicodedata

import tensorflow as tf

from tf_debleu.corpora.names import safe_name
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.style_names import StyleNames
from tf_debleu.tasks.style_vae.settings import VAESettings

LABELS = ["น้ำ", "İyi", "ΚΑΛΌΣ", "좋음", "ﾎﾟｼﾞ", "Ｇｏｏｄ", "Très\u00a0bien", "n/a", "ज़्यादा", "جيّد"]


def test_an_export_takes_each_label_as_it_was_typed_or_stored():
    labels = {safe_name(label): number for number, label in enumerate(LABELS)}
    names = StyleNames(RunConfig(settings=VAESettings(), style_labels=labels))
    for typed in (LABELS, [*labels], [f" {unicodedata.normalize('NFD', x)} " for x in LABELS]):
        assert names.labels(tf.constant(typed)).numpy().tolist() == [*labels.values()]
    assert names.labels(tf.constant(["", "น", b"\xff"])).numpy().tolist() == [-1] * 3
