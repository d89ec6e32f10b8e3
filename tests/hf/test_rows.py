"""What the trainer makes of each kind of row."""

import datasets
import pytest
import transformers as hf

from tests.hf import tiny
from tests.hf.tiny import X, ids
from tf_debleu import InputError
from tf_debleu.hf.batches import Batcher, last_answer
from tf_debleu.hf.rows import RowEncoder


def chat(*turns):
    return [dict(zip(("role", "content"), turn.split(" ", 1), strict=True)) for turn in turns]


def batch_of(folder, rows, kind="llama", template=tiny.TEMPLATE, **ours):
    ours = {"processing_class": tiny.tokenizer(template)} | ours
    trainer = tiny.trainer(folder, tiny.model(kind, max_position_embeddings=40), rows, ours)
    batch = next(iter(trainer.get_eval_dataloader(rows)))
    return {name: values.tolist() for name, values in batch.items()}


MESSAGES = chat("system e", "user a", "assistant b c", "user d", "assistant e")
CHAT = "system e </s> line user a </s> line assistant b c </s> line user d </s> line assistant e </s> line"  # noqa: E501
LAST = "_ " * 18 + "e </s> _"
IF_LAST = "{% if loop.last and not add_generation_prompt %}"


@pytest.mark.parametrize("as_dataset", [list, datasets.Dataset.from_list])
@pytest.mark.parametrize(
    ("row", "kind", "inputs", "labels"),
    [
        ({"prompt": "a b", "completion": " c d"}, "llama", "a b c d </s>", "_ _ c d </s>"),
        ({"prompt": "a b", "completion": "c d"}, "t5", "a b", "c d </s>"),
        ({"messages": MESSAGES}, "llama", CHAT, "_ " * 9 + "b c </s> _ _ _ _ _ _ e </s> _"),
        ({"prompt": MESSAGES[:4], "completion": MESSAGES[4:]}, "llama", CHAT, LAST),
        ({"messages": MESSAGES}, "t5", "e a b c d", "e </s>"),
        ({"input_ids": ids("a b c"), "completion_mask": [0, 1, 1]}, "llama", "a b c", "_ b c"),
        ({"input_ids": ids("a b c d"), "seq_lengths": [2, 2]}, "llama", "a b c d", "_ b _ d"),
        ({"input_ids": ids("a b c"), "attention_mask": [1, 1, 0]}, "llama", "a b c", "a b _"),
    ],
)
def test_only_the_answers_are_labelled(tmp_path, as_dataset, row, kind, inputs, labels):
    batch = batch_of(tmp_path, as_dataset([row | {"note": "unused"}]), kind)
    assert (batch["input_ids"], batch["labels"]) == ([ids(inputs)], [ids(labels)])


def test_a_template_may_write_the_last_answer_otherwise(tmp_path):
    thinks = "{% if loop.last and m.role == 'assistant' %}d d {% endif %}{{ m.content }}"
    template = tiny.TEMPLATE.replace("{{ m.content }}", thinks)
    (labels,) = batch_of(tmp_path, [{"messages": MESSAGES}], template=template)["labels"]
    assert labels == ids("_ " * 9 + "b c </s> _ _ _ _ _ _ d d e </s> _")


@pytest.mark.parametrize(
    ("ending", "labels"),
    [
        ("</s> line " + IF_LAST + "</s> {% endif %}", "b c </s> _ _ _ _ _ _ e </s> _ _"),
        (IF_LAST + "</s> {% else %}line {% endif %}", "b c line _ _ _ _ e </s>"),
    ],
    ids=["a second end token", "an end token for the last turn alone"],
)
def test_a_turn_stops_at_its_own_end(tmp_path, ending, labels):
    template = tiny.TEMPLATE.replace("</s> line ", ending)
    (found,) = batch_of(tmp_path, [{"messages": MESSAGES}], template=template)["labels"]
    assert found[-len(ids(labels)) :] == ids(labels) and set(found[: -len(ids(labels))]) == {X}


def test_a_turn_that_would_run_into_the_next_is_refused(tmp_path):
    ending = IF_LAST + "d d </s> {% else %}line {% endif %}"
    template = tiny.TEMPLATE.replace("</s> line ", ending)
    with pytest.raises(InputError, match="rewrites earlier turns"):
        batch_of(tmp_path, [{"messages": MESSAGES}], template=template)


@pytest.mark.parametrize(
    ("labels", "answer"),
    [
        ("_ a b </s> _ c d", "c d"),
        ("_ a b </s> line", "a b </s>"),
        ("_ a b </s> line </s> _", "a b </s>"),
        ("a </s> b c </s>", "b c </s>"),
        ("_ _", ""),
    ],
)
def test_the_last_answer_may_be_cut_off_but_is_not_what_a_template_adds(labels, answer):
    assert ids(labels)[slice(*last_answer(ids(labels), [tiny.EOS]))] == ids(answer)


@pytest.mark.parametrize("packing", [{"seq_lengths": [2, 2]}, {"position_ids": [0, 1, 0, 1]}])
def test_packed_texts_get_no_mask_through_which_to_see_one_another(tmp_path, packing):
    row = {"input_ids": ids("a b c d"), "attention_mask": [1] * 4}
    batch = batch_of(tmp_path, [row | packing])
    assert batch.keys() == {"input_ids", "labels", "position_ids"}
    assert batch["labels"] == [ids("_ b _ d")]


def test_a_padded_row_with_its_own_positions_keeps_its_mask(tmp_path):
    row = {"input_ids": ids("<pad> a b"), "position_ids": [0, 0, 1], "attention_mask": [0, 1, 1]}
    assert batch_of(tmp_path, [row | {"num_values": 2}])["attention_mask"] == [[0, 1, 1]]


def test_rows_with_other_images_are_not_references_for_one_another():
    rows = [{"input_ids": [6, x], "labels": [X, x], "pixel_values": [x]} for x in (7, 8)]
    encoder = RowEncoder.of(tiny.model(), None)
    batcher = Batcher(encoder, hf.default_data_collator, 8)
    batcher.read(rows)
    assert "references" not in batcher(rows)
    with pytest.raises(InputError, match="an image or a sound"):
        Batcher(encoder, None, 8).read(rows)
    with pytest.raises(InputError, match="Every label is -100"):
        batcher.read([row | {"labels": [X, X]} for row in rows])


def test_references_come_from_a_column_and_from_rows_with_the_same_prompt(tmp_path):
    pairs = [("a", " b"), ("a", " c d"), ("a", " b"), ("e", " e")]
    rows = [{"prompt": prompt, "completion": completion} for prompt, completion in pairs]
    rows[3]["references"] = [" d"]
    others = [[ids(text)] for text in ("c d </s>", "b </s> _", "c d </s>", "d </s> _")]
    for collator in (None, hf.DataCollatorForSeq2Seq(tiny.tokenizer())):
        assert batch_of(tmp_path, rows, data_collator=collator)["references"] == others
    assert "references" not in batch_of(tmp_path, rows[:3], max_references=1)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"text": "a"}, {}, "Row 1 .* no input_ids, no messages"),
        ({"prompt": "a", "completion": None}, {}, "Row 1 .* fill them in"),
        ({"prompt": "a", "completion": ["b", "c"]}, {}, "column called references"),
        ({"prompt": "a " * 41, "completion": "b"}, {"kind": "bart"}, "41 tokens.* takes 40"),
        ({"prompt": "a", "completion": " b"}, {"processing_class": None}, "processing_class"),
        ({"messages": chat("user a")}, {}, "an assistant's message"),
        ({"messages": MESSAGES}, {"template": None}, "no chat_template"),
        ({"input_ids": [6, 7], "labels": [7]}, {}, "differ in length"),
        ({"input_ids": [6, 7], "labels": [X, X]}, {}, "Every label is -100"),
        ({"input_ids": [6], "labels": [X]}, {"data_collator": list}, "Every label is -100"),
    ],
)
def test_a_bad_row_is_refused_before_training(tmp_path, row, options, message):
    with pytest.raises(InputError, match=message):
        batch_of(tmp_path, [{"input_ids": [6], "labels": [X]}, row], **options)
