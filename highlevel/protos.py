"""TensorFlow's messages, declared in a few lines each, and the checksum that its files use."""

import re
from types import SimpleNamespace
from typing import Any

_FIELD = re.compile(r"(repeated |oneof \w+ )?(?:map<(\w+), (\w+)>|(\w+)) (\w+) = (\d+)")

# The types by their numbers, from 1. A name that comes again stands for a quantized type.
DTYPES = """float32 float64 int32 uint8 int16 int8 string complex64 int64 bool int8 uint8 int32
    bfloat16 int16 uint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2
    float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2
    float4_e2m1fn""".split()  # noqa: SIM905


def declare(**messages: str) -> Any:
    """Return a namespace with a protocol buffer class for each of `messages`.

    Each is its fields as in a `.proto` file, except that every member of a `oneof` names it.

    >>> Point = declare(Point="repeated float at = 1; oneof label string name = 2").Point
    >>> Point.FromString(Point(at=[0.5], name="p").SerializeToString()).name
    'p'
    """
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(
        name="all.proto", package="tensorflow", syntax="proto3"
    )
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field in filter(None, map(str.strip, fields.split(";"))):
            _add_field(message, field)
    pool = descriptor_pool.DescriptorPool()  # One of our own, so that TensorFlow's cannot clash.
    pool.Add(file)
    find = lambda name: pool.FindMessageTypeByName(f"tensorflow.{name}")
    return SimpleNamespace(**{n: message_factory.GetMessageClass(find(n)) for n in messages})


def _add_field(message: Any, declaration: str) -> None:
    parts = _FIELD.fullmatch(declaration)
    assert parts, declaration
    prefix, key, value, kind, name, number = parts.groups(default="")
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if key or prefix == "repeated " else field.LABEL_OPTIONAL
    if key:
        entry = message.nested_type.add(name=(kind := f"{name.title().replace('_', '')}Entry"))
        entry.options.map_entry = True
        _add_field(entry, f"{key} key = 1")
        _add_field(entry, f"{value} value = 2")
    if prefix.startswith("oneof"):
        if (group := prefix.split()[1]) not in [other.name for other in message.oneof_decl]:
            message.oneof_decl.add(name=group)
        field.oneof_index = [other.name for other in message.oneof_decl].index(group)
    if kind.islower():
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    else:
        field.type, field.type_name = field.TYPE_MESSAGE, kind


def masked_crc(data: Any) -> int:
    """Return the CRC-32C of `data`, scrambled as TensorFlow stores it.

    >>> hex(masked_crc(b"123456789"))
    '0xc78ab0e5'
    """
    import google_crc32c

    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
