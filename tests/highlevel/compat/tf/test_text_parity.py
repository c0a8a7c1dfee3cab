"""`tf.strings`, `tf.ragged` and `tf.lookup` against real TensorFlow."""

import numpy as np
import pytest
from support.tf_parity import assert_same, covers, each, parity_test

from highlevel.compat import tf as ours

TEXTS = [["  Ça va, Bob?\t", ""], ["a,,b  c\n", "日本語 TEXT\x00"]]
BROKEN = [b"a\xffb\x01", "é€😀".encode()]
RANDOM = np.array([np.random.default_rng(n).bytes(n) for n in [*range(270), 1000, 4097]], object)
PAGE = "It's <br /> «naïve»: 3.50$, ٣ a_b [x-y]\\ baaac\v\n"
PATTERNS = {
    "[[:punct:]]": "",
    "[^[:alpha:][:space:]]+": "_",
    "[[:^lower:]]": ".",
    r"\p{P}": r" \0 ",
    r"[\pL\d]+": "w",
    r"\P{Ll}": "",
    r"(\w+)'(\w)": r"\2\\\1",
    r"\W|\s$": "-",
    r"\s": "",
    r"\bve\b|\x{ab}": "!",
    "a*": "X",
    "c.$": "end",
    r"\Q[x-y]\\E": "",
    "(?i)NAÏVE": "",
    r"[!\"\#\$%\&'\(\)\*\+,\-\./:;<=>\?@\[\\\]\^_`\{\|\}\~]": "",
    "[][&&]": "",
    "(?P<n>x)|(y)": r"<\2>",
}


def rows(tf):
    return tf.ragged.constant([[3, 1, 4], [], [5, 9], [2]])


def nested(tf):
    return tf.ragged.constant([[[1, 2], [3]], [], [[4], [], [5, 6, 7]]])


def words(tf):
    return tf.strings.split(["to be or not", "", "so"])


def table(tf, keys, values, dtype=None):
    return tf.lookup.KeyValueTensorInitializer(keys, values, dtype, tf.int64)


def replaced(pattern, rewrite):
    return lambda tf: [
        tf.strings.regex_replace(PAGE, pattern, rewrite, all) for all in (True, False)
    ]


test_strings_match = parity_test(
    {
        **each(
            "strings.lower strings.upper strings.strip strings.length strings.split "
            "strings.bytes_split strings.reduce_join",
            lambda f, tf: [f(TEXTS), f(TEXTS[1]), f("A b"), f(words(tf))],
        ),
        **each(
            "strings.lower strings.upper: unicode", lambda f, tf: f([PAGE, "Ça Straße"], "utf-8")
        ),
        "strings.length: characters": lambda tf: tf.strings.length(TEXTS, "UTF8_CHAR"),
        "strings.split: options": lambda tf: [
            tf.strings.split(TEXTS, *options) for options in [(",",), (", ", 1), (None, 1), ("",)]
        ],
        "strings.substr": lambda tf: [
            tf.strings.substr(["héllo", "wörld"], *where)
            for where in [(1, 2), (-3, 9), ([0, 6], [2, 1]), (1, -1), (1, 2, "UTF8_CHAR")]
        ],
        **{f"strings.regex_replace: {key}": replaced(key, new) for key, new in PATTERNS.items()},
        "strings.regex_full_match": lambda tf: tf.strings.regex_full_match(TEXTS, ".*b.*"),
        "strings.join": lambda tf: [
            tf.strings.join([TEXTS, "!", TEXTS], "-"),
            tf.strings.join(["<", words(tf), words(tf)]),
            tf.strings.join(tf.constant(["a", "b"]), " "),
        ],
        "strings.reduce_join: axes": lambda tf: [
            tf.strings.reduce_join(words(tf), -1, separator=" "),
            *[tf.strings.reduce_join(TEXTS, a, True, "|") for a in (0, -1, [0, 1], [1, 0], None)],
        ],
        "strings.ngrams": lambda tf: [
            tf.strings.ngrams(words(tf), [1, 3]),
            tf.strings.ngrams(TEXTS, 2, "_"),
            tf.strings.ngrams(TEXTS[0], 3, pad_values=("<", ">")),
            tf.strings.ngrams(words(tf)[::2], 3, pad_values="#", padding_width=1),
            tf.strings.ngrams(words(tf), 3, preserve_short_sequences=True),
        ],
        "strings.to_number": lambda tf: [
            tf.strings.to_number([" 1.5", "-2e3", "inf", "nan"]),
            tf.strings.to_number([["-7", "+8"]], tf.int64),
        ],
        **each(
            "as_string strings.as_string",
            lambda f, tf: [
                f([1.5, 1e10, -1e-7]),
                f([[True, False]]),
                f([7, -7], width=4, fill="0"),
                f(1234.5, 2, scientific=True),
                f(1234.5, shortest=True),
                f(rows(tf)),
            ],
        ),
        "strings.format": lambda tf: tf.strings.format(
            "{} {}: {}, {}",
            (
                tf.range(10),
                tf.reshape(tf.range(16.0) / 3, (8, 2)),
                tf.constant("a"),
                tf.ones([2] * 3),
            ),
        ),
        "strings.to_hash_bucket_fast": lambda tf: tf.strings.to_hash_bucket_fast(RANDOM, 2**63 - 1),
        "strings.to_hash_bucket_strong": lambda tf: tf.strings.to_hash_bucket_strong(
            RANDOM, 2**63 - 1, [133, 2**62 + 7]
        ),
        **each(
            "strings.unicode_decode strings.unicode_split",
            lambda f, tf: [f(TEXTS, "UTF-8"), f("é!", "UTF-8"), f(BROKEN, "UTF-8", "ignore")],
        ),
        "strings.unicode_decode: broken": lambda tf: tf.strings.unicode_decode(
            BROKEN, "UTF-8", "replace", 63, True
        ),
        "strings.unicode_encode": lambda tf: [
            tf.strings.unicode_encode([[233, 0xD800], [65, 0x1F600]], "UTF-8"),
            tf.strings.unicode_encode(nested(tf), "UTF-16-BE"),
        ],
        "strings.unicode_transcode": lambda tf: tf.strings.unicode_transcode(
            BROKEN, "UTF-8", "UTF-32-BE"
        ),
    },
    compiled=True,
)

ALL = slice(None)
KEYS = [0, -1, slice(1, 3), slice(None, None, -2), (2, 1), (ALL, slice(-2, None)), (..., slice(1))]
KEYS += [(ALL, slice(None, None, -1)), (ALL, None), None]

test_ragged_tensors_match = parity_test(
    {
        "ragged.constant": lambda tf: [
            nested(tf),
            tf.ragged.constant([["a"], []]),
            tf.ragged.constant([[[1, 2]], [[3, 4], [5, 6]]], tf.float32, ragged_rank=1).values,
            tf.ragged.constant([np.arange(2.0, dtype="float32"), np.ones(1, "float32")]),
        ],
        "ragged.range": lambda tf: [tf.ragged.range([2, 0, 3]), tf.ragged.range([5.0, 1], 0, -1.5)],
        "ragged.stack": lambda tf: [
            tf.ragged.stack([tf.range(2), tf.range(3)]),
            tf.ragged.stack([rows(tf), tf.eye(2, dtype=tf.int32)]),
        ],
        "ragged.boolean_mask": lambda tf: [
            tf.ragged.boolean_mask(rows(tf), [True, False, False, True]),
            tf.ragged.boolean_mask(nested(tf), nested(tf) > 2),
            tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]]),
        ],
        "ragged.map_flat_values": lambda tf: tf.ragged.map_flat_values(tf.add, nested(tf), 1),
        "RaggedTensor: makers": lambda tf: [
            tf.RaggedTensor.from_row_splits([1, 2, 3], [0, 0, 3]),
            tf.RaggedTensor.from_row_lengths(rows(tf), [1, 3]),
            tf.RaggedTensor.from_value_rowids([1, 2, 3], [0, 2, 2], 4),
            tf.RaggedTensor.from_tensor([[1, 0, 2, 0], [0, 0, 0, 0]], padding=0),
            tf.RaggedTensor.from_tensor([[1, 2], [3, 4]], [1, 5]),
        ],
        "RaggedTensor: parts": lambda tf: [
            [x.row_splits, x.row_lengths(), x.value_rowids(), x.nrows(), x.bounding_shape()]
            + [x.flat_values, x.merge_dims(0, 1), x.merge_dims(1, -1), x.merge_dims(0, -1)]
            for x in (rows(tf), nested(tf), tf.strings.split(TEXTS))
        ],
        "RaggedTensor: padding": lambda tf: [
            words(tf).to_tensor(),
            rows(tf).to_tensor(-1, shape=[5, 2]),
            nested(tf).to_tensor(shape=[None, 4, 2]),
        ],
        "RaggedTensor: indexing": lambda tf: [x[k] for x in (rows(tf), nested(tf)) for k in KEYS],
        "RaggedTensor: operators": lambda tf: [2 * rows(tf) - rows(tf), words(tf) == "be"],
        "lookup.StaticHashTable lookup.KeyValueTensorInitializer": lambda tf: [
            (t := tf.lookup.StaticHashTable(table(tf, ["to", "so"], [5, 6]), -1))[words(tf)],
            t.lookup(tf.constant("so")),
            t.size(),
        ],
        "lookup.StaticVocabularyTable": lambda tf: [
            (t := tf.lookup.StaticVocabularyTable(table(tf, ["be"], [0]), 9)).lookup(words(tf)),
            t.size(),
            tf.lookup.StaticVocabularyTable(table(tf, [4], [0], tf.int64), 99).lookup(
                tf.range(-2, 6, dtype=tf.int64)
            ),
        ],
    },
    compiled=True,
)


@covers("lookup.TextFileInitializer lookup.TextFileIndex")
def test_tables_from_files_match(tf, tmp_path):
    (path := tmp_path / "table.txt").write_bytes(b"a b\t0.5\r\nc\t2\n")

    def run(tf):
        index, read = tf.lookup.TextFileIndex, tf.lookup.TextFileInitializer
        lines = read(str(path), tf.int64, index.LINE_NUMBER, tf.string, index.WHOLE_LINE)
        columns = read(str(path), tf.string, 0, tf.float32, 1)
        return [
            tf.lookup.StaticHashTable(lines, "?").lookup(tf.range(3, dtype=tf.int64)),
            tf.lookup.StaticHashTable(columns, 0.0).lookup(tf.constant(["c", "a b", "a"])),
        ]

    assert_same(run(ours), run(tf))


def test_strings_and_tables_are_parts_of_a_deferred_graph():
    with ours.Graph().as_default(), ours.compat.v1.Session() as session:
        texts = ours.compat.v1.placeholder(ours.string, [None])
        numbers = ours.lookup.StaticHashTable(table(ours, ours.constant(["b"]), [7]), -1)
        padded = numbers.lookup(ours.strings.split(ours.strings.lower(texts)).to_tensor())
        assert session.run(padded, {texts: ["a B", "b"]}).tolist() == [[-1, 7], [7, -1]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda tf: tf.strings.lower([1]), "Expected text"),
        (lambda tf: tf.strings.lower(["a", float("nan")]), "holds nan"),
        (lambda tf: tf.strings.to_number("1_0"), "not a number"),
        (lambda tf: tf.strings.to_number("3000000000", tf.int32), "not a number of type int32"),
        (lambda tf: tf.strings.substr("ab", 3, 1), "outside"),
        (lambda tf: tf.strings.regex_replace("a", "(", ""), "not a valid pattern"),
        (lambda tf: tf.strings.regex_replace("a", "a", r"\1"), "not a group"),
        (lambda tf: tf.strings.unicode_decode(b"\xff", "UTF-8", "strict"), "can't decode"),
        (lambda tf: tf.ragged.constant([[1], 2]), "equally deep"),
        (lambda tf: tf.RaggedTensor.from_row_lengths([1, 2], [1, 2]), "each of the 2 values"),
        (lambda tf: rows(tf) + rows(tf)[::-1], "do not fit"),
        (lambda tf: rows(tf) + np.ones(6, "int32"), "broadcasts only"),
        (lambda tf: rows(tf)[:, 0], "Use a slice"),
        (lambda tf: tf.keras.layers.Embedding(10, 1)(rows(tf)), "to_tensor"),
        (lambda tf: table(tf, ["a", "a"], [1, 2]), "two values"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(ours)
