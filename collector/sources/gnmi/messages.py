"""gNMI's responses, read without making a Python object of each message or update.

Two facts of the protobuf encoding allow it: a message field can be read as bytes, and messages that are joined end
to end read as one whose repeated fields hold all their values. A path then costs one dictionary look-up, not a walk.
Whole responses are joined too, each followed by a mark that shows in every list where its share ends.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from gnmi_pb import gnmi_ext_pb2, gnmi_pb2  # type: ignore[import-untyped]
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, duration_pb2, message_factory
from google.protobuf.message import DecodeError

SUBSCRIBE_METHOD = "/gnmi.gNMI/Subscribe"
UINT_TAG = gnmi_pb2.TypedValue(uint_val=0).SerializeToString()[:1]
# The tag of `json_val` or `json_ietf_val`, the length, and a number below 2**64 with or without quotes.
_JSON_COUNT = re.compile(rb'[\x52\x5a].("?)(0|[1-9][0-9]{0,18})\1', re.DOTALL)
_AS_BYTES = {"Notification": ("prefix", "delete", "update"), "Update": ("path", "val")}
_AS_REPEATED = {
    "SubscribeResponse": ("sync_response",),
    "Notification": ("timestamp", "prefix", "atomic"),
    "Update": ("path", "val"),
    "TypedValue": ("uint_val",),
}
END = b"\0"  # no message is encoded so
_END_TIME = -(2**63)
_Item = TypeVar("_Item")


def _lean_classes(*names: str) -> list[Any]:
    """The published messages, changed in a pool of their own."""
    pool = descriptor_pool.DescriptorPool()
    for module in (any_pb2, descriptor_pb2, duration_pb2, gnmi_ext_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto.FromString(gnmi_pb2.DESCRIPTOR.serialized_pb)
    for message in file.message_type:
        if message.name in _AS_REPEATED:
            message.ClearField("oneof_decl")
        for field in list(message.field):
            if message.name in _AS_REPEATED:
                field.ClearField("oneof_index")
            if field.name in _AS_BYTES.get(message.name, ()):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
            if field.name in _AS_REPEATED.get(message.name, ()):
                field.label = field.LABEL_REPEATED
            elif message.name == "TypedValue":
                message.field.remove(field)
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"gnmi.{name}")) for name in names]


_Responses, _Updates, _Counts = _lean_classes("SubscribeResponse", "Update", "TypedValue")
_END_UPDATE = _Updates(path=[END], val=[END]).SerializeToString()
_MARK = _Responses(update={"timestamp": [_END_TIME], "prefix": [END], "update": [_END_UPDATE]}).SerializeToString()


class ResponseBatch(NamedTuple):
    """Any number of responses that only update leaves, or one of any kind. Paths and values are still encoded."""

    messages: list[bytes]
    timestamps: list[int]  # one for each message, as are the prefixes
    prefixes: list[bytes]
    paths: list[bytes]  # each message's, and then `END`
    values: list[bytes]
    deletes: Sequence[bytes]
    atomic: bool
    syncs: bool
    error: str | None

    @property
    def updates(self) -> int:
        return len(self.paths) - len(self.messages)

    @property
    def notifies(self) -> bool:
        return bool(self.timestamps[0] or self.updates or self.deletes or self.atomic)


def decode(messages: list[bytes]) -> Iterator[ResponseBatch]:
    joined = _Responses.FromString(_MARK.join(messages) + _MARK)
    lean, count, failed = joined.update, len(messages), joined.HasField("error")
    if count > 1 and (lean.delete or any(lean.atomic) or joined.sync_response or failed):
        yield from decode_halves(messages)
        return
    timestamps, prefixes = _one_each(lean.timestamp[:], _END_TIME, 0), _one_each(lean.prefix[:], END, b"")
    paths, values = _paths_and_values(lean.update[:])
    if not len(timestamps) == len(prefixes) == paths.count(END) == count:
        raise DecodeError("a message is cut short, or holds a mark")
    if count > 1 and not all(timestamps):  # some may be no notifications
        yield from decode_halves(messages)
        return
    atomic, syncs, error = any(lean.atomic), any(joined.sync_response), joined.error.message if failed else None
    yield ResponseBatch(messages, timestamps, prefixes, paths, values, lean.delete, atomic, syncs, error)


def decode_halves(messages: list[bytes]) -> Iterator[ResponseBatch]:
    middle = len(messages) // 2
    yield from decode(messages[:middle])
    yield from decode(messages[middle:])


def _one_each(marked: list[_Item], end: _Item, default: _Item) -> list[_Item]:
    """The value before each `end`. A message may leave a field out."""
    values, value = [], default
    for item in marked:
        if item == end:
            values.append(value)
            value = default
        else:
            value = item
    return values


def _paths_and_values(updates: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    joined = _Updates.FromString(b"".join(updates))
    paths, values = joined.path[:], joined.val[:]
    if len(paths) == len(values) == len(updates):
        return paths, values
    apart = [_Updates.FromString(update) for update in updates]  # an update leaves out its path or its value
    return [b"".join(each.path) for each in apart], [b"".join(each.val) for each in apart]


def plain_counts(values: list[bytes]) -> list[int]:
    """Of values that start with `UINT_TAG`."""
    counts: list[int] = _Counts.FromString(b"".join(values)).uint_val[:]
    if len(counts) != len(values):
        raise DecodeError("a value holds several numbers")
    return counts


def json_count(encoded: bytes) -> int | None:
    """A short cut past `plain_value`, for the usual form of a counter in JSON."""
    found = _JSON_COUNT.fullmatch(encoded)
    return int(found[2]) if found and encoded[1] == len(encoded) - 2 else None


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
