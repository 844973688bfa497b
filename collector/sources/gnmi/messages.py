"""gNMI's responses, read without making a Python object of each update.

Two facts of the protobuf encoding allow it: a message field can be read as bytes, and messages that are joined end
to end read as one whose repeated fields hold all their values. A path then costs one dictionary look-up, not a walk.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from gnmi_pb import gnmi_ext_pb2, gnmi_pb2  # type: ignore[import-untyped]
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, duration_pb2, message_factory
from google.protobuf.message import DecodeError

SUBSCRIBE_METHOD = "/gnmi.gNMI/Subscribe"
UINT_TAG = gnmi_pb2.TypedValue(uint_val=0).SerializeToString()[:1]
_AS_BYTES = {"Notification": ("prefix", "delete", "update"), "Update": ("path", "val")}
_AS_REPEATED = {"Update": ("path", "val"), "TypedValue": ("uint_val",)}


def _lean_classes(*names: str) -> list[Any]:
    """The published messages, changed in a pool of their own."""
    pool = descriptor_pool.DescriptorPool()
    for module in (any_pb2, descriptor_pb2, duration_pb2, gnmi_ext_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto.FromString(gnmi_pb2.DESCRIPTOR.serialized_pb)
    for message in file.message_type:
        for field in list(message.field):
            if field.name in _AS_BYTES.get(message.name, ()):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
            if field.name in _AS_REPEATED.get(message.name, ()):
                field.label = field.LABEL_REPEATED
                field.ClearField("oneof_index")
            elif message.name == "TypedValue":
                message.field.remove(field)
                message.ClearField("oneof_decl")
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"gnmi.{name}")) for name in names]


LeanResponse, _Updates, _Counts = _lean_classes("SubscribeResponse", "Update", "TypedValue")


class Notification(NamedTuple):
    """Paths and values are still encoded."""

    timestamp: int
    prefix: bytes
    deletes: Sequence[bytes]
    atomic: bool
    paths: list[bytes]
    values: list[bytes]

    @classmethod
    def of(cls, response: Any) -> "Notification":
        lean = response.update
        updates = lean.update[:]
        joined = _Updates.FromString(b"".join(updates))
        paths, values = joined.path[:], joined.val[:]
        if not len(paths) == len(values) == len(updates):  # an update leaves out its path or its value
            apart = [_Updates.FromString(update) for update in updates]
            paths, values = [b"".join(each.path) for each in apart], [b"".join(each.val) for each in apart]
        return cls(lean.timestamp, lean.prefix, lean.delete, lean.atomic, paths, values)


def plain_counts(values: list[bytes]) -> list[int]:
    """Of values that start with `UINT_TAG`."""
    counts: list[int] = _Counts.FromString(b"".join(values)).uint_val[:]
    if len(counts) != len(values):
        raise DecodeError("a value holds several numbers")
    return counts


def plain_value(encoded: bytes) -> object:
    """A TypedValue as a number, text, bytes, list or JSON tree. None where it cannot be read."""
    return _plain(gnmi_pb2.TypedValue.FromString(encoded))


def _plain(typed: gnmi_pb2.TypedValue) -> object:
    match field := typed.WhichOneof("value"):
        case "json_val" | "json_ietf_val":
            return _json(getattr(typed, field))
        case "decimal_val":
            digits, precision = typed.decimal_val.digits, typed.decimal_val.precision
            return f"{digits}e-{precision}" if precision else digits
        case "leaflist_val":
            return [_plain(element) for element in typed.leaflist_val.element]
        case None | "any_val" | "proto_bytes":
            return None
    return getattr(typed, field)


def _json(encoded: bytes) -> object:
    try:
        return json.loads(encoded)
    except (ValueError, RecursionError):
        return None
