import pytest
import tensorflow as tf

from tf_debleu.inference import passages
from tf_debleu.text.sentences import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Li paid 3.50 at St. Mary's.| Mr. J. K. Roe did not.",
        "See example.org/a.b, e.g. the No. 5 page.| Why?!| So do I.| Yes",
        'She said "Go."| "Now?" he asked.',
        "It was art.| Well... maybe. 🙂",
        "the soup was cold .| we left !",
        "Er kam am 3. Mai, z.B. mit Prof. Kern.| Gut.",
        "« Tu viens ? »| Oui !| M. Roy aussi.",
        "वह आया।| डॉ. राम गए॥| ठीक",
        "هل أتى؟| نعم.| وہ آیا۔| جی",
        "雨だ。|「寒い。」と言った！|はい",
        "비가 온다.| 춥다.",
        "",
    ],
)
def test_a_line_is_cut_at_its_sentence_ends_and_nowhere_else(marked):
    (found,) = split_sentences(tf.constant([marked.replace("|", "")])).to_list()
    assert b"|".join(found).decode() == marked


@pytest.mark.parametrize(
    "marked",
    [
        "It holds approx. 7 kg.| See Fig. 2 and Sec. 4.| Good.",
        "Add 1 tbsp. of oil and 2 lbs. of rice.| Stir.",
        "Acme Ltd. paid est. $40.| The show was wonderful.| 40 people came.",
        "the soup was cold.| we left.",
    ],
)
def test_capitals_show_which_full_stops_belong_to_abbreviations(marked):
    text = tf.constant([marked.replace("|", "")])
    assert b"|".join(split_sentences(text, trusts_capitals=True).to_list()[0]).decode() == marked


def test_a_long_sentence_is_cut_between_words_unless_one_is_too_long():
    rows = [[*"▁a▁3.5▁b"], [], ["▁x", *"xxxxxx"], [" a", " b", " c", " d", " ."]]
    cut, owners = passages.cut_to_length(tf.ragged.constant(rows), 4)
    texts = [b"".join(tokens).decode() for tokens in cut.to_list()]
    assert texts == ["▁a", "▁3.5", "▁b", "▁xxxx", "xxx", " a b c", " d ."]
    assert owners.numpy().tolist() == [0, 0, 0, 2, 2, 3, 3]


@pytest.mark.parametrize(("beam", "length", "most"), [(100, 2, 10), (5, 1000, 6), (100, 1000, 1)])
def test_a_batch_is_bounded_however_many_passages_there_are(beam, length, most):
    def decode(tokens, numbers, _):
        return tf.stack([numbers, tf.fill(tf.shape(numbers), tokens.nrows(tf.int32))], axis=1)

    tokens = tf.RaggedTensor.from_row_lengths(["a"] * 23 * length, [length] * 23)
    found = passages.in_batches(decode, tf.int32, tokens, tf.range(23), tf.constant(beam)).numpy()
    assert found[:, 0].tolist() == [*range(23)] and found[:, 1].max() == most
