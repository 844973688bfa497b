"""gNMI's responses, read with each path left as bytes: a path then costs one dictionary look-up, not a walk."""

import json
from typing import Any

from gnmi_pb import gnmi_ext_pb2, gnmi_pb2  # type: ignore[import-untyped]
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, duration_pb2, message_factory

SUBSCRIBE_METHOD = "/gnmi.gNMI/Subscribe"
_LEFT_AS_BYTES = {("Notification", "prefix"), ("Notification", "delete"), ("Update", "path")}


def _lean_response() -> Any:
    """A message and a bytes field are the same on the wire, so only the published descriptor has to change."""
    pool = descriptor_pool.DescriptorPool()
    for module in (any_pb2, descriptor_pb2, duration_pb2, gnmi_ext_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto.FromString(gnmi_pb2.DESCRIPTOR.serialized_pb)
    for message in file.message_type:
        for field in message.field:
            if (message.name, field.name) in _LEFT_AS_BYTES:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("gnmi.SubscribeResponse"))


LeanResponse = _lean_response()


def plain_value(typed: Any) -> object:
    """A TypedValue as a number, text, bytes, list or JSON tree. None where it cannot be read."""
    match field := typed.WhichOneof("value"):
        case "json_val" | "json_ietf_val":
            return _json(getattr(typed, field))
        case "decimal_val":
            digits, precision = typed.decimal_val.digits, typed.decimal_val.precision
            return f"{digits}e-{precision}" if precision else digits
        case "leaflist_val":
            return [plain_value(element) for element in typed.leaflist_val.element]
        case None | "any_val" | "proto_bytes":
            return None
    return getattr(typed, field)


def _json(encoded: bytes) -> object:
    try:
        return json.loads(encoded)
    except (ValueError, RecursionError):
        return None
