"""`tf.io`: files, records, and the ops that decode what is in them."""

from highlevel.compat.tf._front import absent
from highlevel.compat.tf.image import (
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    is_jpeg,
)
from highlevel.compat.tf.io import gfile
from highlevel.compat.tf.io._files import matching_files, read_file, write_file
from highlevel.compat.tf.io._parsing import (
    decode_base64,
    decode_csv,
    decode_raw,
    encode_base64,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    serialize_tensor,
)
from highlevel.data.examples import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    VarLenFeature,
)
from highlevel.data.records import TFRecordOptions, TFRecordWriter

# fmt: off
__all__ = [
    "FixedLenFeature", "FixedLenSequenceFeature", "RaggedFeature", "TFRecordOptions",
    "TFRecordWriter", "VarLenFeature", "decode_base64", "decode_bmp", "decode_csv", "decode_gif",
    "decode_image", "decode_jpeg", "decode_png", "decode_raw", "encode_base64", "encode_jpeg",
    "encode_png", "gfile", "is_jpeg", "matching_files", "parse_example", "parse_single_example",
    "parse_single_sequence_example", "parse_tensor", "read_file", "serialize_tensor", "write_file",
]
# fmt: on
__getattr__ = absent(__name__)
